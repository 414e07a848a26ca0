import { Context } from '@temporalio/activity';
import { isGrpcServiceError, type Client } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';
import { LRUCache } from 'lru-cache';
import { decodeInPlace } from '../platform/codecs/messages';
import { FOREIGN_ACTIVITY_ID, type Attempts, type ChildStart } from '../protocol/foreign';

type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

/** How the SDKs for TypeScript, Go, Java, Python and .NET say that a worker lacks a workflow type. */
const SAYS_UNKNOWN =
  /no such function is exported|unable to find workflow type|unknown workflow type|is not registered on this worker/i;

const ONE_ATTEMPT: Attempts = { count: 1 };

/** Local activities that find in histories what Temporal does not tell a workflow of its calls. */
export function lookUpActivities() {
  const attempts = new LRUCache<string, AttemptReader>({ max: 64 });
  return {
    countActivityAttempts(activityId: string): Promise<Attempts> {
      const { client, info } = Context.current();
      const execution = info.workflowExecution!;
      if (!attempts.has(execution.runId)) attempts.set(execution.runId, new AttemptReader(client, execution));
      return orIfAway(attempts.get(execution.runId)!.count(activityId), ONE_ATTEMPT);
    },

    async countChildAttempts(workflowId: string): Promise<Attempts> {
      const [first] = await orIfAway(firstEvents(Context.current().client, workflowId), []);
      const { attempt, continuedFailure } = first?.workflowExecutionStartedEventAttributes ?? {};
      return attemptsOf(attempt, continuedFailure);
    },

    /** It asks a child whose type no worker seems to have to cancel. Only a message says so, which is no ground to terminate it. */
    checkChild(workflowId: string): Promise<ChildStart> {
      return orIfAway(checkChild(Context.current().client, workflowId), 'waiting');
    },
  };
}

function attemptsOf(
  attempt: number | null | undefined,
  last: temporal.api.failure.v1.IFailure | null | undefined,
): Attempts {
  return {
    count: attempt || 1,
    hasLastTimedOut: attempt! > 1 ? Boolean(last?.timeoutFailureInfo) : undefined,
  };
}

/** These questions are not worth failing a call that may have had its effect. */
function orIfAway<T>(answer: Promise<T>, fallback: T): Promise<T> {
  return answer.catch((error: unknown) =>
    isGrpcServiceError(error) ? fallback : Promise.reject(error as Error),
  );
}

async function firstEvents(
  { workflowService, options }: Client,
  workflowId: string,
): Promise<HistoryEvent[]> {
  const request = { namespace: options.namespace, execution: { workflowId }, maximumPageSize: 20 };
  return (await workflowService.getWorkflowExecutionHistory(request)).history?.events ?? [];
}

async function checkChild(client: Client, workflowId: string): Promise<ChildStart> {
  const events = await firstEvents(client, workflowId);
  if (events.some((event) => event.workflowTaskCompletedEventAttributes)) return 'begun';
  const failure = events.findLast((event) => event.workflowTaskFailedEventAttributes)
    ?.workflowTaskFailedEventAttributes?.failure;
  if (!failure) return 'waiting';
  const { namespace } = client.options;
  await decodeInPlace(client, failure, {
    what: workflowId,
    context: { type: 'workflow', namespace, workflowId },
    lenient: true,
  });
  if (!SAYS_UNKNOWN.test(failure.message ?? '')) return 'waiting';

  const { workflowType, taskQueue } = events[0].workflowExecutionStartedEventAttributes!;
  const unknown = `the workflow type "${workflowType!.name}" is not registered on the worker of the task queue "${taskQueue!.name}"`;
  await client.workflowService.requestCancelWorkflowExecution({
    namespace,
    workflowExecution: { workflowId },
    reason: unknown,
  });
  return { unknown };
}

/** Finds in a workflow's history which attempt of each of a user's activities was its last. */
class AttemptReader {
  private lastId = 0;
  private readonly activityIds = new Map<number, string>();
  private readonly attempts = new Map<string, Attempts>();
  private latest: Promise<void> = Promise.resolve();
  private next?: Promise<void>;

  constructor(
    private readonly client: Client,
    private readonly execution: { workflowId: string; runId: string },
  ) {}

  /** Those who ask during one reading share the next. */
  async count(activityId: string): Promise<Attempts> {
    const readOn = (): Promise<void> => {
      this.next = undefined;
      return this.readOn();
    };
    await (this.next ??= this.latest = this.latest.then(readOn, readOn));
    return this.attempts.get(activityId) ?? ONE_ATTEMPT;
  }

  private async readOn(): Promise<void> {
    const { workflowService, options } = this.client;
    const fresh: HistoryEvent[] = [];
    for (let nextPageToken: Uint8Array | undefined; ;) {
      const request = {
        namespace: options.namespace,
        execution: this.execution,
        maximumPageSize: 20,
        nextPageToken,
      };
      const page = await workflowService.getWorkflowExecutionHistoryReverse(request);
      const events = page.history?.events ?? [];
      fresh.push(...events.filter(({ eventId }) => Number(eventId) > this.lastId));
      nextPageToken = page.nextPageToken;
      if (Number(events.at(-1)?.eventId) <= this.lastId || !nextPageToken?.length) break;
    }
    for (const event of fresh.reverse()) {
      this.lastId = Number(event.eventId);
      const { activityId } = event.activityTaskScheduledEventAttributes ?? {};
      if (activityId?.startsWith(FOREIGN_ACTIVITY_ID)) this.activityIds.set(this.lastId, activityId);
      const started = event.activityTaskStartedEventAttributes;
      const startedId = started && this.activityIds.get(Number(started.scheduledEventId));
      if (startedId) this.attempts.set(startedId, attemptsOf(started.attempt, started.lastFailure));
    }
  }
}
