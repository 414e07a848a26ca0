export { runItem } from './item';
export { runLoop } from './loop';
export { runPipeline } from './pipeline';
