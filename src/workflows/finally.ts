import { runGraph } from '../engine/graph';
import type { PlanNode } from '../engine/plan';
import { FINALLY_MS, runVariable, withFinally, type Report } from '../engine/report';
import type { NodeRun, Scope } from '../engine/run';
import type { ValueObject } from '../platform/values/value';
import type { Compiled } from '../protocol/pipeline';
import { atTime, type Control } from './control';
import { causeOf } from './failures';
import { TemporalHost } from './host';

/** No Stop reaches it, and no retry takes over its steps. */
class FinallyHost extends TemporalHost {
  constructor(
    job: string,
    control: Control,
    private readonly ended: ValueObject,
  ) {
    super(job, control, { log: {} });
  }

  override run(node: PlanNode, scope: Scope): Promise<NodeRun> {
    return super
      .run(node, { ...scope, run: this.ended })
      .catch((error: unknown): NodeRun => ({ status: 'failed', error: causeOf(error) }));
  }
}

/** Runs the document's `finally`, which sees the `outputs` of the run, and gives the report with its nodes. */
export async function runFinally(
  { job, outline }: Compiled,
  control: Control,
  report: Report,
  outputs: Scope['outputs'],
): Promise<Report> {
  control.release();
  const host = new FinallyHost(job, control, runVariable(report));
  atTime(Date.now() + FINALLY_MS, () => host.interrupt());
  return withFinally(report, outline, await runGraph(outline.finally!, { outputs }, host));
}
