import { Context } from '@temporalio/activity';
import { WorkflowFailedError } from '@temporalio/client';
import { readCall } from '../engine/foreign-call';
import type { StepNode } from '../engine/plan';
import { INTERRUPTED, type NodeRun } from '../engine/run';
import { callOptions, type Answer } from '../protocol/foreign';
import { childId } from '../protocol/ids';
import type { RunContext } from '../engine/item/context';
import { messageOf } from '../platform/values/errors';
import { persistently } from '../platform/system/outage';

/**
 * Calls a user's own activity or workflow from inside an activity, as in an undo. It takes a workflow that has no
 * parent. That is named by the step's key, so that after a crash the call under way is found again.
 */
export async function callFromActivity(
  { job, interrupt }: RunContext,
  node: StepNode,
  text: string,
): Promise<NodeRun> {
  const { store } = job.services;
  const activity = Context.current();
  const id = [node.name, readCall(text).idempotencyKey].reduce(childId, job.manifest.id);
  const options = callOptions(node, await store.pack(text, job.inlineBytes('loop')), id);
  if (interrupt.fired) return INTERRUPTED;
  const handle = await persistently(() =>
    activity.client.workflow.start<(given: unknown) => Promise<Answer>>('runCall', {
      workflowId: childId(id, 'call'),
      taskQueue: activity.info.taskQueue,
      args: [options],
      memo: job.services.vouchFor?.(childId(id, 'call'), options),
      workflowIdConflictPolicy: 'USE_EXISTING',
    }),
  );

  let unlisten: (() => void) | undefined;
  const left = new Promise<Answer>((resolve) => {
    const onInterrupt = (): void => {
      // A worker that lets go of its activity leaves the call to the next.
      const isLetGo = activity.cancellationSignal.aborted && !activity.cancellationDetails?.cancelRequested;
      if (isLetGo) resolve({ run: INTERRUPTED });
      else persistently(() => handle.cancel()).catch(() => {});
    };
    if (interrupt.fired) onInterrupt();
    else unlisten = interrupt.listen(onInterrupt);
  });
  try {
    const { run } = await Promise.race([persistently(() => handle.result()), left]);
    if (run.status !== 'interrupted' || interrupt.fired) return await store.unpack<NodeRun>(run);
    return { status: 'failed', error: { code: 'STOPPED', message: 'it was cancelled in Temporal' } };
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    return {
      status: 'failed',
      error: { code: 'FAILED', message: `its call was ended: ${messageOf(error.cause)}` },
    };
  } finally {
    unlisten?.();
  }
}
