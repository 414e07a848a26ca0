import { parseWithPositions } from '../../language/pipeline/text';
import type { Finding } from '../../language/pipeline';
import type { Json } from '../../platform/values/value';
import { load, type Provisions } from './load';
import type { Program } from './program';

export type { OperatorFamily } from '../../language/expressions/logic';
export type { Handler, HandlerContext } from './call';
export { readConnectors, type Connectors, type ConnectorsConfig } from './integrations/connectors';
export { isDataflow, type Provisions } from './load';
export type { AuditEntry, Change, ErrorInfo, ExecutionStep, ExecutionTrace, Message } from './message';
export { parseSettings, type GivenSettings, type TraceOptions } from './settings';

export interface DataflowCompilation {
  findings: Finding[];
  /** These two are absent if the workflows are refused. */
  document?: Json;
  program?: Program;
}

/** Loads workflows from a document or from its text, where findings get a line and a column. */
export function compileDataflow(source: Json, provisions?: Provisions): DataflowCompilation {
  const { value, findings, locate } =
    typeof source === 'string'
      ? parseWithPositions(source)
      : { value: source, findings: [], locate: undefined };
  if (value === undefined) return { findings };
  const { program, issues } = load(value, provisions);
  const all = [...findings, ...issues.map(({ path, ...issue }) => ({ ...issue, ...locate?.({ path }) }))];
  all.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  return program && !findings.length ? { findings: all, document: value, program } : { findings: all };
}
