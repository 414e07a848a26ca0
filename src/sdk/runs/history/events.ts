import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload, type SerializationContext } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { requirePlain } from '../../../platform/codecs/decode';
import { decodeInPlace } from '../../../platform/codecs/messages';
import { FOREIGN_ACTIVITY_ID, FOREIGN_MEMO } from '../../../protocol/foreign';
import type { FailureDetails } from '../../../protocol/tries';

/** An event whose payloads and failures have been through the codecs. */
export interface HistoryEvent extends temporal.api.history.v1.IHistoryEvent {
  /** It is about a user's own activity or workflow, so its payloads mean nothing to Fanfold. */
  isForeign?: boolean;
}
export type Description = temporal.api.workflowservice.v1.IDescribeWorkflowExecutionResponse;

/** An update usually brings a few events, and a first reading thousands. */
const PAGE_SIZES = { first: 1000, later: 20 };

/** An activity or a child workflow. */
interface Callee {
  isForeign: boolean;
  context: SerializationContext;
}

/** Reads one execution's history in steps, each time only what is new. */
export class EventReader {
  private lastId = 0;
  /** By the id of the event that started each. */
  private readonly callees = new Map<number, Callee>();

  constructor(
    private readonly temporal: Client,
    readonly workflowId: string,
    readonly runId: string,
  ) {}

  /**
   * The events since the last call, in order. `description` spares a request when there are none.
   * Unless `lenient`, it is a `CODEC` error if the client cannot decode them.
   */
  async next(description: Description, { lenient = false } = {}): Promise<HistoryEvent[]> {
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
    for (const event of events.reverse()) await this.decode(event, lenient);
    this.lastId = Number(events.at(-1)?.eventId ?? this.lastId);
    return events;
  }

  private async decode(event: HistoryEvent, lenient: boolean): Promise<void> {
    const { workflowId, temporal } = this;
    const { namespace } = temporal.options;
    const started = calleeStartedBy(event, namespace, workflowId);
    if (started) this.callees.set(Number(event.eventId), started);
    const callee = started ?? this.callees.get(startOf(event));
    if (callee?.isForeign) event.isForeign = true;
    await decodeInPlace(temporal, event, {
      what: `The history of "${workflowId}"`,
      context: callee?.context ?? { type: 'workflow', namespace, workflowId },
      lenient: lenient || event.isForeign,
    });
  }
}

function calleeStartedBy(event: HistoryEvent, namespace: string, workflowId: string): Callee | undefined {
  const { activityId } = event.activityTaskScheduledEventAttributes ?? {};
  const [marker] = event.markerRecordedEventAttributes?.details?.data?.payloads ?? [];
  const child = event.startChildWorkflowExecutionInitiatedEventAttributes;
  if (activityId) {
    return {
      isForeign: activityId.startsWith(FOREIGN_ACTIVITY_ID),
      context: { type: 'activity', namespace, workflowId, activityId, isLocal: false },
    };
  }
  if (marker && event.markerRecordedEventAttributes!.markerName === 'core_local_activity') {
    const { activity_id: activityId } = defaultPayloadConverter.fromPayload<{ activity_id: string }>(marker);
    return {
      isForeign: false,
      context: { type: 'activity', namespace, workflowId, activityId, isLocal: true },
    };
  }
  if (!child) return undefined;
  return {
    isForeign: FOREIGN_MEMO in (child.memo?.fields ?? {}),
    context: { type: 'workflow', namespace, workflowId: child.workflowId! },
  };
}

/** The id of the event that started the activity or child which this event is about. */
export function startOf(event: HistoryEvent): number {
  const attributes = Object.entries(event).find(([field]) => field.endsWith('EventAttributes'))?.[1] as
    { scheduledEventId?: unknown; initiatedEventId?: unknown } | undefined;
  return Number(attributes?.scheduledEventId ?? attributes?.initiatedEventId);
}

export function decode<T>(
  payloads: { payloads?: Payload[] | null } | null | undefined,
  position = 0,
): T | undefined {
  const payload = payloads?.payloads?.[position];
  return payload && defaultPayloadConverter.fromPayload<T>(requirePlain(payload, "The run's state"));
}

/** The argument of the activity or child workflow that an event starts, if that is one of Fanfold's. */
export function argumentOf<T>(event: HistoryEvent): T | undefined {
  if (event.isForeign) return undefined;
  return decode<T>(
    (event.activityTaskScheduledEventAttributes ?? event.startChildWorkflowExecutionInitiatedEventAttributes)
      ?.input,
  );
}

/**
 * The result that an event holds, of one of Fanfold's activities or children. Its `kind` says what it is, and
 * what has none is not for readers. One that failed has it among its details.
 */
export function resultOf<Result extends { kind: string }>(event: HistoryEvent): Result | undefined {
  if (event.isForeign) return undefined;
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
  return [found, (found as { result?: unknown } | null | undefined)?.result].find(isTagged<Result>);
}

function isTagged<Result>(value: unknown): value is Result {
  return typeof (value as { kind?: unknown } | null | undefined)?.kind === 'string';
}
