export { accumulate } from './accumulator';
export { runDataflow } from './dataflow';
export { runItem } from './item';
export { runLoop } from './loop';
export { runPipeline } from './pipeline';
