export { compile, type Compilation } from './compile';
export { describeNodeTypes, pipelineJsonSchema, type NodeTypeDescription } from './describe';
export { formatFinding, summarizeFindings, type Finding, type FindingCode } from './findings';
export type { PipelineDocument, PipelineNode } from './schema';
export { limitsFrom, loopLimitsSchema, sourceConfigSchema } from './structural-types';
export { parseText } from './text';
