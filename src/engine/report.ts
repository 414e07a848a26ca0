import type { Value, ValueObject } from '../platform/values/value';
import type { FoldState } from './loop/fold';
import { failuresOf } from './outcome';
import { allNodes, outputName, type Dispatch, type Outline, type PlanNode } from './plan';
import { SKIPPED, type ItemCounts, type NodeRun, type NodeStatus } from './run';
import { reasonFor } from './shortfall';
import { statusOf } from './loop/tally';
import { interruptionFailure, type Interruption } from './loop/verdict';
import type { DryCounts } from './dry-counts';

/** How long the nodes after an interrupted loop get, in all. */
export const GRACE_MS = 60_000;

/** How long the nodes of `finally` get, in all. */
export const FINALLY_MS = 60_000;

export type RunStatus = 'running' | 'completed' | 'completed_with_errors' | 'failed' | 'cancelled';

export interface NodeReport<Output = Value> {
  /** `pending` and `running` appear only while the run is open. */
  status: NodeStatus | 'pending' | 'running';
  output?: Output;
  error?: string;
  code?: string;
  /** Why it was skipped, if it is a write that was held back because of a loop before it. */
  reason?: string;
  /** How a For-Each's items were mapped to Temporal. */
  dispatch?: Dispatch;
  /** For an outermost For-Each. */
  items?: ItemCounts;
  /** For a For-Each with a budget: the sum of its items' costs. */
  spent?: number;
  /** For a node in a loop: the number of items that it ran for, and failed for. */
  count?: number;
  failedCount?: number;
  /** It is a write that was sent again although it may have taken effect, or it holds one. */
  resent?: true;
  /** It got no answer, and a retry was told to take it as done. */
  settled?: true;
  /** A retry took it over from the run that it repairs. */
  reused?: true;
  durationMs?: number;
  /** Outside loops: what it sent, if it failed or the history is full. */
  request?: Record<string, Output>;
  dryRun?: DryCounts;
}

export interface Report<Output = Value> {
  id: string;
  pipeline: string;
  status: RunStatus;
  output: Output | null;
  error?: string;
  code?: string;
  nodes: Record<string, NodeReport<Output>>;
  /** Absent if there are none. */
  warnings?: RunWarning[];
  /** For a pipeline with state, once the run has ended. */
  stateCommitted?: boolean;
}

/** Something that a node did as it was asked, but that may not be what the user meant. */
export interface RunWarning {
  node: string;
  message: string;
}

/** The reports of a top-level node and of the nodes inside it. */
export function nodeReports(node: PlanNode, run: NodeRun): Record<string, NodeReport> {
  const {
    output,
    error,
    durationMs,
    dispatch,
    items,
    spent,
    inner,
    exports,
    resent,
    settled,
    shared,
    reused = shared,
  } = run;
  const status = run.status === 'interrupted' ? 'failed' : run.status;
  const reports: Record<string, NodeReport> = {
    [node.name]: {
      status,
      error: error?.message,
      code: error?.code,
      reason: run.heldBack && reasonFor(run.heldBack),
      dispatch,
      items,
      spent,
      durationMs,
      resent,
      settled,
      reused,
      dryRun: run.dryRun,
    },
  };
  if (node.kind === 'loop') reports[node.end] = { status: output ? 'completed' : 'skipped' };
  reports[outputName(node)].output = output?.result ?? null;
  if (node.kind === 'step') return reports;

  for (const inside of allNodes(node.body)) {
    for (const name of new Set([inside.name, outputName(inside)])) {
      const tally = inner?.[name];
      reports[name] = { ...statusOf(tally), count: tally?.ran ?? 0, failedCount: tally?.failed ?? 0 };
      if (tally?.dryRun) reports[name].dryRun = tally.dryRun;
      if (tally?.heldBack && name === inside.name) reports[name].reason = reasonFor(tally.heldBack);
      if (tally?.dispatch) reports[name].dispatch = tally.dispatch;
      if (exports?.[name]) reports[name].output = exports[name].result;
    }
  }
  return reports;
}

/** The report of a run that has ended. `runs` are the top-level nodes', by position. */
export function reportOf(id: string, outline: Outline, runs: NodeRun[], interruption?: Interruption): Report {
  const stopped = interruption && interruptionFailure(interruption);
  const ended = runs.map((run): NodeRun =>
    run.status === 'interrupted'
      ? { status: 'failed', error: stopped ?? { code: 'STOPPED', message: 'It was cancelled in Temporal.' } }
      : run,
  );
  const nodes: Report['nodes'] = Object.fromEntries(
    outline.names.map((name) => [name, { status: 'skipped' }]),
  );
  outline.graph.forEach((node, position) =>
    Object.assign(nodes, nodeReports(node, ended[position] ?? SKIPPED)),
  );

  const { error, fatal } = failuresOf(outline.graph, ended);
  const wasCut = runs.some((run) => run.status === 'interrupted');
  // The pipeline's timeout is tolerated only if all that it cut short is loops that may fail.
  const isTolerated =
    interruption?.cause === 'pipelineTimeout' &&
    error !== undefined &&
    !wasCut &&
    runs.every((run) => run.status !== 'skipped' || run.leads);
  const failure = fatal ?? (isTolerated ? undefined : (stopped ?? (wasCut ? error : undefined)));
  const handled = new Set(
    [...allNodes(outline.graph)]
      .flatMap((node) => (node.handled ? [...allNodes([node])] : []))
      .map(({ name }) => name),
  );
  const hasErrors = Object.entries(nodes).some(
    ([name, { status }]) => status !== 'completed' && status !== 'skipped' && !handled.has(name),
  );
  let status: RunStatus = hasErrors ? 'completed_with_errors' : 'completed';
  if (failure) status = interruption?.cause === 'stop' ? 'cancelled' : 'failed';

  const output = nodes[outline.output]?.output ?? null;
  const warnings = outline.graph.flatMap(({ name }, position) =>
    Object.entries({ [name]: runs[position], ...runs[position]?.inner }).flatMap(
      ([node, { warnings = [] } = {}]) => warnings.map((message) => ({ node, message })),
    ),
  );
  return {
    id,
    pipeline: outline.name,
    status,
    output,
    error: failure?.message,
    code: failure?.code,
    nodes,
    ...(warnings.length > 0 && { warnings }),
  };
}

/** `$run`. */
export function runVariable(report: Report): ValueObject {
  const { id, status, error = null, code = null } = report;
  const { total = 0, succeeded = 0, failed = 0, resent } = itemsIn(report) ?? {};
  return { id, status, error, code, items: { total, succeeded, failed, ...(resent && { resent }) } };
}

/** Adds the runs of `finally`, which can make a run look worse, and never better. */
export function withFinally(report: Report, outline: Outline, runs: NodeRun[]): Report {
  const late = { code: 'TIMEOUT', message: `finally has only ${FINALLY_MS / 1000} s, and those were up` };
  const ended = runs.map((run): NodeRun =>
    run.status === 'interrupted' ? { status: 'failed', error: late } : run,
  );
  const last = reportOf(report.id, { ...outline, graph: outline.finally!, names: [] }, ended);
  const warnings = [...(report.warnings ?? []), ...(last.warnings ?? [])];
  return {
    ...report,
    status:
      report.status === 'completed' && last.status !== 'completed' ? 'completed_with_errors' : report.status,
    nodes: { ...report.nodes, ...last.nodes },
    ...(warnings.length > 0 && { warnings }),
  };
}

export function itemCounts(total: number, fold: FoldState, more: Partial<ItemCounts> = {}): ItemCounts {
  const { successCount: succeeded, errorCount: failed, skippedCount: skipped, resentCount: resent } = fold;
  return sumOf([{ total, succeeded, failed, skipped, resent, ...more }]);
}

/** The counts of a run's outermost loops together. Undefined if none has begun. */
export function itemsIn({ nodes }: Pick<Report<unknown>, 'nodes'>): ItemCounts | undefined {
  const counts = Object.values(nodes).flatMap(({ items }) => items ?? []);
  return counts.length ? sumOf(counts) : undefined;
}

/** Only the first three counts are there when they are 0. */
function sumOf(counts: ItemCounts[]): ItemCounts {
  const sum: ItemCounts = { total: 0, succeeded: 0, failed: 0 };
  for (const [field, count] of counts.flatMap(Object.entries) as [keyof ItemCounts, number?][])
    if (count) sum[field] = (sum[field] ?? 0) + count;
  return sum;
}
