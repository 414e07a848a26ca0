import type { Run } from '../../client';
import type { DataflowRun } from '../../client/dataflow';
import type { AuditEntry, ExecutionStep } from '../../dataflow';
import type { DataflowRunView, PipelineRunView, TraceStep } from '../api';
import { diagramOf } from './diagram';

export async function pipelineView(run: Run): Promise<PipelineRunView> {
  const report = await run.report();
  const nodes = Object.entries(report.nodes).map(([name, { output, ...node }]) => [name, node] as const);
  // A worker may take the run up between the two reads, and the page needs a report for each node that it draws.
  const outline = nodes.length ? await run.outline() : undefined;
  return {
    kind: 'pipeline',
    report: { ...report, output: null, nodes: Object.fromEntries(nodes) },
    temporalUrl: run.temporalUrl,
    diagram: outline && diagramOf(outline),
    historyDetail: outline?.historyDetail,
  };
}

export async function dataflowView(run: DataflowRun): Promise<DataflowRunView> {
  const { message, trace, ...report } = await run.report();
  const view = { kind: 'dataflow', report, temporalUrl: run.temporalUrl } as const;
  if (!message) return { ...view, steps: [], trace: 'none' };

  const { audit_trail: audit, ...rest } = message;
  const audited = new Map(audit.map((entry) => [placeOf(entry), entry]));
  const traced = new Set(trace?.steps.map(placeOf));
  // A trace ends before the task that stopped the run.
  const untraced = trace
    ? audit.slice(-1).filter((entry) => hasFailed(entry) && !traced.has(placeOf(entry)))
    : audit;
  const steps = [...(trace?.steps ?? []), ...untraced].map((step) =>
    stepOf(step, audited.get(placeOf(step))),
  );
  const extent = trace?.truncated ? 'truncated' : 'whole';
  return { ...view, steps, trace: trace ? extent : 'none', message: rest };
}

function hasFailed({ status }: AuditEntry): boolean {
  return status >= 400;
}

function placeOf(step: ExecutionStep | AuditEntry): string {
  return JSON.stringify([step.workflow_id, step.task_id, step.loop_counter, step.element_index]);
}

/** A trace has no statuses, and changes only on request. The audit trail supplies what it lacks. */
function stepOf(step: ExecutionStep | AuditEntry, entry: AuditEntry | undefined): TraceStep {
  const { result, duration_us: micros } = step as Partial<ExecutionStep>;
  const ending = entry && hasFailed(entry) ? 'failed' : 'completed';
  return {
    workflow: step.workflow_id,
    task: step.task_id,
    status: result === 'skipped' ? 'skipped' : ending,
    durationMs: micros === undefined ? undefined : micros / 1000,
    loopCounter: step.loop_counter,
    elementIndex: step.element_index,
    changes: step.changes ?? entry?.changes,
  };
}
