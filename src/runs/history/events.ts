import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import type { FailureDetails } from '../../protocol/tries';

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;
export type Description = temporal.api.workflowservice.v1.IDescribeWorkflowExecutionResponse;

/** An update usually brings a few events, and a first reading thousands. */
const PAGE_SIZES = { first: 1000, later: 20 };

/** Reads one execution's history in steps, each time only what is new. */
export class EventReader {
  private lastId = 0;

  constructor(
    private readonly temporal: Client,
    readonly workflowId: string,
    readonly runId: string,
  ) {}

  /** The events since the last call, in order. `description` spares a request when there are none. */
  async next(description: Description): Promise<HistoryEvent[]> {
    if (Number(description.workflowExecutionInfo!.historyLength) <= this.lastId) return [];
    const events: HistoryEvent[] = [];
    // Temporal cannot start a reading in the middle, but it can read from the end.
    for (let nextPageToken: Uint8Array | undefined; ;) {
      const page = await this.temporal.workflowService.getWorkflowExecutionHistoryReverse({
        namespace: this.temporal.options.namespace,
        execution: { workflowId: this.workflowId, runId: this.runId },
        maximumPageSize: this.lastId ? PAGE_SIZES.later : PAGE_SIZES.first,
        nextPageToken,
      });
      const read = page.history?.events ?? [];
      const fresh = read.filter(({ eventId }) => Number(eventId) > this.lastId);
      for (const event of fresh) events.push(event);
      nextPageToken = page.nextPageToken;
      if (fresh.length < read.length || !nextPageToken?.length) break;
    }
    this.lastId = Number(events[0]?.eventId ?? this.lastId);
    return events.reverse();
  }
}

/** The first of some payloads. */
export function decode<T>(payloads: { payloads?: Payload[] | null } | null | undefined): T | undefined {
  const payload = payloads?.payloads?.[0];
  return payload && defaultPayloadConverter.fromPayload<T>(payload);
}

/** The argument of the activity or child workflow that an event starts. */
export function argumentOf<T>(event: HistoryEvent): T | undefined {
  return decode<T>(
    (event.activityTaskScheduledEventAttributes ?? event.startChildWorkflowExecutionInitiatedEventAttributes)
      ?.input,
  );
}

/** The result that an event holds, of an activity or a child. One that failed has it among its details. */
export function resultOf<Result extends { kind: string }>(event: HistoryEvent): Result | undefined {
  const { failure } =
    event.activityTaskFailedEventAttributes ??
    event.activityTaskTimedOutEventAttributes ??
    event.childWorkflowExecutionFailedEventAttributes ??
    {};
  const found = decode<Result | FailureDetails<Result> | null>(
    event.markerRecordedEventAttributes?.details?.result ??
      event.activityTaskCompletedEventAttributes?.result ??
      event.childWorkflowExecutionCompletedEventAttributes?.result ??
      failure?.applicationFailureInfo?.details ??
      failure?.timeoutFailureInfo?.lastHeartbeatDetails,
  );
  if (typeof found !== 'object' || !found) return undefined;
  return 'kind' in found ? found : 'result' in found ? found.result : undefined;
}
