import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowExecutionDescription, WorkflowHandle } from '@temporalio/client';
import { PAUSED_MEMO } from '../protocol/control';
import { RUN_TYPES } from '../protocol/pipeline';

/** A pause may take this long, so none is overdue at a workflow that is younger. */
const PAUSE_TAKES_MS = 2000;
const LOOK_EVERY_MS = 50;
/** A run whose workflow tasks keep failing must not hold its activities for ever. */
const LONGEST_WAIT_MS = 15_000;

export function isPaused({ memo }: WorkflowExecutionDescription): boolean {
  return memo?.[PAUSED_MEMO] === true;
}

/**
 * Describes a workflow once it has any pause that its run was given while no worker was alive. A new worker gets the
 * activities that were waiting at once, and the pause still has to pass through a task of each workflow above them.
 */
export async function describeCaughtUp(handle: WorkflowHandle): Promise<WorkflowExecutionDescription> {
  const first = await handle.describe();
  if (Date.now() - first.startTime.getTime() < PAUSE_TAKES_MS) return first;
  const runs = await runsOf(handle, first);
  if (!runs.length) return first;

  for (const giveUpAt = Date.now() + LONGEST_WAIT_MS; ; await sleep(LOOK_EVERY_MS)) {
    const mayCome = await mayPause(runs);
    const latest = await handle.describe();
    if (!mayCome || isPaused(latest) || Date.now() >= giveUpAt) return latest;
  }
}

/** The runs whose pause reaches a workflow, outermost first. */
async function runsOf(
  handle: WorkflowHandle,
  workflow: WorkflowExecutionDescription,
): Promise<WorkflowHandle[]> {
  const runs = RUN_TYPES.includes(workflow.type) ? [handle] : [];
  for (let child = workflow; child.parentExecution?.workflowId;) {
    const above = handle.client.getHandle(child.parentExecution.workflowId);
    // A user's own workflow may be the parent, and in another namespace.
    const parent = await above.describe().catch(() => undefined);
    if (!parent || !RUN_TYPES.includes(parent.type)) break;
    runs.unshift(above);
    child = parent;
  }
  return runs;
}

/** Whether one of them is paused, or has signals yet to handle. */
async function mayPause(runs: WorkflowHandle[]): Promise<boolean> {
  for (const handle of runs) {
    const run = await handle.describe();
    if (run.raw.pendingWorkflowTask || isPaused(run)) return true;
  }
  return false;
}
