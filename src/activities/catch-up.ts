import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { PAUSED_MEMO } from '../protocol/control';
import { RUN_TYPES } from '../protocol/pipeline';

/** A pause may take this long, so none is overdue at a workflow that is younger. */
const PAUSE_TAKES_MS = 2000;
const LOOK_EVERY_MS = 50;
/** A run whose workflow tasks keep failing must not hold its activities for ever. */
const LONGEST_WAIT_MS = 15_000;

const isPaused = ({ memo }: WorkflowExecutionDescription): boolean => memo?.[PAUSED_MEMO] === true;

/**
 * Resolves once a workflow has any pause that its run was given while no worker was alive. A new worker gets the
 * activities that were waiting at once, and the pause still has to pass through a task of each workflow above them.
 * True if its description may have changed meanwhile.
 */
export async function catchUp(client: Client, workflow: WorkflowExecutionDescription): Promise<boolean> {
  if (Date.now() - workflow.startTime.getTime() < PAUSE_TAKES_MS) return false;
  const describe = (id: string): Promise<WorkflowExecutionDescription> =>
    client.workflow.getHandle(id).describe();

  const runs = RUN_TYPES.includes(workflow.type) ? [workflow.workflowId] : [];
  for (let child = workflow; child.parentExecution?.workflowId;) {
    // A user's own workflow may be the parent, and in another namespace.
    const parent = await describe(child.parentExecution.workflowId).catch(() => undefined);
    if (!parent || !RUN_TYPES.includes(parent.type)) break;
    runs.unshift(parent.workflowId);
    child = parent;
  }

  async function isBehind(): Promise<boolean> {
    for (const id of runs) {
      const run = await describe(id);
      if (run.raw.pendingWorkflowTask || isPaused(run)) return !isPaused(await describe(workflow.workflowId));
    }
    return false;
  }
  const giveUpAt = Date.now() + LONGEST_WAIT_MS;
  while (Date.now() < giveUpAt && (await isBehind())) await sleep(LOOK_EVERY_MS);
  return runs.length > 0;
}
