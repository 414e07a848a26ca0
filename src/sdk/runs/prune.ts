import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { temporal as proto } from '@temporalio/proto';
import { decodeInPlace } from '../../platform/codecs/messages';
import { RUN_TYPES, WORKFLOW_TYPES } from '../../protocol/pipeline';
import { sweep, keysIn } from '../../platform/store/sweep';
import { FanfoldError } from '../../platform/values/errors';
import { describe } from './history/describe';
import { EventReader } from './history/events';
import { executions } from './listing';
import type { Deployment } from './deployment';
import { statusCodeOf, NOT_FOUND } from '../../platform/system/outage';
import { ONCE_FOLDER } from '../../engine/item/memory/once-store';

export interface PruneOptions {
  /** Younger values are kept, since a run that is just starting may not have named them yet. Default: 10 minutes. */
  olderThanMs?: number;
  /** Prunes a store that other namespaces have used too, and so deletes what only their runs need. */
  takeOver?: boolean;
  /** Counts, and deletes nothing. */
  dryRun?: boolean;
}

export interface PruneResult {
  deleted: number;
  deletedBytes: number;
  kept: number;
}

const DEFAULT_AGE_MS = 10 * 60_000;
/** Allows for the clocks of Temporal and of the store to differ. */
const CLOCK_SKEW_MS = 60_000;
/** Temporal lists a workflow a moment after it has started. */
const LISTING_LAG_MS = 2000;

/**
 * Deletes the stored values that nothing in Temporal leads to. Any text in a history that looks like a key
 * counts as one, so no change in what histories hold can make it delete too much. It deletes nothing
 * unless it can decode all that is Fanfold's. Other workflows in the namespace may have codecs of their own.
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
  for await (const info of executions(deployment, query)) {
    const { closeTime } = info;
    const [workflowId, runId, type] = [info.execution!.workflowId!, info.execution!.runId!, info.type!.name!];
    const lenient = !WORKFLOW_TYPES.includes(type);
    const description = await describe(temporal, workflowId, runId, { lenient });
    if (!description) continue;
    queues.add(info.taskQueue!);
    // An open run may have stored values that it has not told Temporal of yet.
    if (!closeTime && RUN_TYPES.includes(type)) {
      const { firstRunId, startTime } = description.workflowExecutionInfo!;
      const first = firstRunId ? await describe(temporal, workflowId, firstRunId) : undefined;
      const since = first?.workflowExecutionInfo?.startTime ?? startTime;
      before = Math.min(before, Number(since!.seconds) * 1000 - CLOCK_SKEW_MS);
    }
    note(proto.api.workflowservice.v1.DescribeWorkflowExecutionResponse.encode(description).finish());
    const events = await new EventReader(temporal, workflowId, runId).next(description, { lenient });
    note(proto.api.history.v1.History.encode({ events }).finish());
  }
  for await (const schedule of schedules(temporal))
    note(proto.api.schedule.v1.Schedule.encode(schedule).finish());

  // The results that `once` keeps may refer to stored lists and bytes.
  const shelf = store.objects.onShelf(store.objects.driver.shelf!);
  for await (const name of shelf.list(ONCE_FOLDER)) note((await shelf.get(name)) ?? new Uint8Array());

  const { namespaceInfo } = await temporal.workflowService.describeNamespace({ namespace });
  const swept = await sweep(store.objects, roots, {
    before,
    namespaceId: namespaceInfo!.id!,
    takeOver,
    dryRun,
  });
  if (!dryRun) await deployment.workers?.forgetExcept(queues);
  return swept;
}

/** Every schedule in the namespace, decoded. The SDK's own listing fails at a memo that it cannot decode. */
async function* schedules(temporal: Client): AsyncIterable<proto.api.schedule.v1.ISchedule> {
  const { namespace } = temporal.options;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.workflowService.listSchedules({ namespace, nextPageToken });
    for (const { scheduleId } of page.schedules) {
      try {
        const { schedule } = await temporal.workflowService.describeSchedule({ namespace, scheduleId });
        const { workflowType, workflowId } = schedule!.action?.startWorkflow ?? {};
        await decodeInPlace(temporal, schedule!, {
          what: `The schedule "${scheduleId}"`,
          context: { type: 'workflow', namespace, workflowId: workflowId ?? '' },
          lenient: !WORKFLOW_TYPES.includes(workflowType?.name ?? ''),
        });
        yield schedule!;
      } catch (error) {
        // One that was just deleted is still listed.
        if (statusCodeOf(error) !== NOT_FOUND) throw error;
      }
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}
