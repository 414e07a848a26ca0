export { runDataflow } from './dataflow';
export { runItem } from './item';
export { accumulate, keep } from './keeper';
export { runLane } from './lane';
export { runLoop } from './loop';
export { runPipeline } from './pipeline';
export { runCall } from './foreign';
