import type { Client } from '@temporalio/client';
import { decodeInPlace } from '../../../platform/codecs/messages';
import { NOT_FOUND, isOutage, persistently, statusCodeOf } from '../../../platform/system/outage';
import type { Description } from './events';

/** How long a server may be away, as in a restart, before a reader gives up. */
const PATIENCE_MS = 120_000;

export function throughOutage<T>(request: () => Promise<T>): Promise<T> {
  return persistently(request, { waitsOut: (error, waitedMs) => isOutage(error) && waitedMs < PATIENCE_MS });
}

/**
 * Of the latest execution with this id, unless `runId` names one. Undefined if there is none. Its payloads have
 * been through the codecs. By default what cannot be decoded is left, since a run can be found without its codec.
 */
export async function describe(
  temporal: Client,
  workflowId: string,
  runId?: string,
  { lenient = true } = {},
): Promise<Description | undefined> {
  const { namespace } = temporal.options;
  let description: Description;
  try {
    description = await temporal.workflowService.describeWorkflowExecution({
      namespace,
      execution: { workflowId, runId },
    });
  } catch (error) {
    if (statusCodeOf(error) === NOT_FOUND) return undefined;
    throw error;
  }
  const { pendingActivities, ...rest } = description;
  const what = `The state of "${workflowId}"`;
  await decodeInPlace(temporal, rest, {
    what,
    context: { type: 'workflow', namespace, workflowId },
    lenient,
  });
  for (const activity of pendingActivities ?? []) {
    const activityId = activity.activityId!;
    const context = { type: 'activity', namespace, workflowId, activityId, isLocal: false } as const;
    await decodeInPlace(temporal, activity, { what, context, lenient });
  }
  return description;
}
