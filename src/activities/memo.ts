import type { Context } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { PAUSED_MEMO } from '../protocol/pipeline';

// Signals do not reach activities, so they learn of a pause from their workflow's memo.

const FRESH_FOR_MS = 300;

/** Empty once the workflow has closed, and undefined if the server does not answer. */
export async function readMemo({ client, info }: Context): Promise<Record<string, unknown> | undefined> {
  const { workflowId, runId } = info.workflowExecution!;
  try {
    const { status, memo = {} } = await client.workflow.getHandle(workflowId, runId).describe();
    return status.name === 'RUNNING' ? memo : {};
  } catch (error) {
    return error instanceof WorkflowNotFoundError ? {} : undefined;
  }
}

/** By workflow run, so that its activities ask once between them. */
const known = new LRUCache<string, { paused: boolean; askAt: number }>({ max: 10_000 });

/** Whether the activity's workflow is paused, as last seen. Asking is what keeps the answer fresh. */
export function isPaused(context: Context): boolean {
  const { runId } = context.info.workflowExecution!;
  if (!known.has(runId)) known.set(runId, { paused: false, askAt: performance.now() + FRESH_FOR_MS });
  const state = known.get(runId)!;
  if (performance.now() >= state.askAt) {
    state.askAt = Infinity;
    void readMemo(context).then((memo) => {
      if (memo) state.paused = memo[PAUSED_MEMO] === true;
      state.askAt = performance.now() + FRESH_FOR_MS;
    });
  }
  return state.paused;
}
