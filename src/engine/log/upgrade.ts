// Where the steps that earlier releases stored become today's.

import { UNKNOWN_OUTCOME } from '../../platform/values/errors';
import { gotNoAnswer } from '../decide';
import type { LoopNode, Plan, PlanNode } from '../plan';
import type { NodeRun, Step, Outcome, Steps } from '../run';

/** What version 2 had in the place of `state`, `run` and a digest. Version 1 kept no steps. */
export interface StepV2 {
  done?: NodeRun;
  isUnanswered?: true;
  /** Its `request`: one hash of its whole config. */
  hash?: string;
  /** It kept its key unless this was set, and the hash differed too. */
  isCorrected?: true;
}

/** Gives a copy. */
export function upgradeStep(stored: Step & StepV2): Step & StepV2 {
  if (!stored.done && !stored.isUnanswered && typeof stored.request !== 'string') return { ...stored };
  const { done, isUnanswered, request, ...step } = stored;
  const state = done ? 'done' : isUnanswered && 'sent';
  return { ...step, hash: request as string | undefined, state, run: done, kind: 'write' };
}

/** Version 2 told a duplicate only by its reason. A `skip` node may give the same, but then a node has run. */
export function upgradeOutcome<Stored extends Outcome>(outcome: Stored): Stored {
  const kept = outcome.skipped && /^duplicate of item (\d+)$/.exec(outcome.skipped)?.[1];
  if (kept && outcome.runs.every(({ status }) => status === 'skipped')) outcome.duplicateOf ??= Number(kept);
  return outcome;
}

/** Whether an item succeeded under a release that kept no results of its steps, so that it cannot be replayed. */
export function cannotReplay(
  { body }: LoopNode,
  { runs, steps }: Pick<Outcome, 'runs'> & { steps?: Steps },
): boolean {
  const hasResult = (step: (Step & StepV2) | undefined): boolean =>
    Boolean(step?.run ?? step?.done ?? step?.items);
  return body.some(
    ({ name, callsOut }, at) => callsOut && runs[at].status === 'completed' && !hasResult(steps?.[name]),
  );
}

/** Before version 3, a workflow kept a node's run, and of its step little or nothing. `origin` is for the top level. */
export function addStepFromRun(
  { version }: Plan,
  steps: Steps,
  node: PlanNode,
  run: NodeRun,
  origin?: string,
): void {
  const step = version < 3 && stepFromRun(node, run, origin);
  if (step) steps[node.name] = { ...step, ...steps[node.name] };
}

function stepFromRun(node: PlanNode, run: NodeRun, origin?: string): Step | undefined {
  if (!node.callsOut || node.kind === 'loop') return undefined;
  const kind = node.callKind ?? 'write';
  if (run.status === 'completed') return { state: 'done', kind, run, origin };
  if (run.error?.code === UNKNOWN_OUTCOME) return { state: 'unknown', kind, origin };
  const isUnanswered = run.status === 'interrupted' || (run.error && gotNoAnswer(run.error, node.repeat));
  return isUnanswered ? { state: 'sent', kind, origin } : undefined;
}
