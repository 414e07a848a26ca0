import { setTimeout as sleep } from 'node:timers/promises';
import { temporal as proto } from '@temporalio/proto';
import { RUN_TYPES } from '../protocol/pipeline';
import { sweep, keysIn } from '../store/sweep';
import { FanfoldError } from '../values/errors';
import { NOT_FOUND, describe, statusCodeOf } from './history/describe';
import { EventReader } from './history/events';
import type { Deployment } from './deployment';
import type { PruneOptions, PruneResult } from './types';

const DEFAULT_AGE_MS = 10 * 60_000;
/** Allows for the clocks of Temporal and of the store to differ. */
const CLOCK_SKEW_MS = 60_000;
/** Temporal lists a workflow a moment after it has started. */
const LISTING_LAG_MS = 2000;

/**
 * Deletes the stored values that nothing in Temporal leads to. Any text in a history that looks like a key
 * counts as one, so no change in what histories hold can make it delete too much.
 */
export async function prune(
  deployment: Deployment,
  { olderThanMs = DEFAULT_AGE_MS, takeOver, dryRun }: PruneOptions,
): Promise<PruneResult> {
  if (!(olderThanMs >= 0)) throw new FanfoldError('USAGE', `The age must be 0 or more, not ${olderThanMs}.`);
  const { temporal, store } = deployment;
  const { namespace } = temporal.options;
  const roots = new Set<string>();
  const note = (message: Uint8Array): void =>
    keysIn(Buffer.from(message).toString('latin1')).forEach((key) => roots.add(key));
  const queues = new Set<string>();
  let before = Date.now() - olderThanMs;
  if (olderThanMs < LISTING_LAG_MS) await sleep(LISTING_LAG_MS - olderThanMs);

  // A closed loop or item has told its parent all that it had, unless the run was terminated.
  const query = `WorkflowType NOT IN ('runLoop', 'runItem') OR ExecutionStatus IN ('Running', 'Terminated')`;
  for await (const { workflowId, runId, type, taskQueue, closeTime } of temporal.workflow.list({ query })) {
    const description = await describe(temporal, workflowId, runId);
    if (!description) continue;
    queues.add(taskQueue);
    // An open run may have stored values that it has not told Temporal of yet.
    if (!closeTime && RUN_TYPES.includes(type)) {
      const { firstRunId, startTime } = description.workflowExecutionInfo!;
      const first = firstRunId ? await describe(temporal, workflowId, firstRunId) : undefined;
      const since = first?.workflowExecutionInfo?.startTime ?? startTime;
      before = Math.min(before, Number(since!.seconds) * 1000 - CLOCK_SKEW_MS);
    }
    note(proto.api.workflowservice.v1.DescribeWorkflowExecutionResponse.encode(description).finish());
    const events = await new EventReader(temporal, workflowId, runId).next(description);
    note(proto.api.history.v1.History.encode({ events }).finish());
  }
  for await (const { scheduleId } of temporal.schedule.list()) {
    try {
      const { schedule } = await temporal.workflowService.describeSchedule({ namespace, scheduleId });
      note(proto.api.schedule.v1.Schedule.encode(schedule!).finish());
    } catch (error) {
      // One that was just deleted is still listed.
      if (statusCodeOf(error) !== NOT_FOUND) throw error;
    }
  }

  const { namespaceInfo } = await temporal.workflowService.describeNamespace({ namespace });
  const swept = await sweep(store.objects.driver, roots, {
    before,
    namespaceId: namespaceInfo!.id!,
    takeOver,
    dryRun,
  });
  if (!dryRun) await deployment.workers?.forgetExcept(queues);
  return swept;
}
