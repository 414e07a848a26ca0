import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  TimeoutFailure,
  defineSignal,
  isCancellation,
  setHandler,
  patched,
  proxyActivities,
  proxyLocalActivities,
  type ActivityOptions,
} from '@temporalio/workflow';
import type { Activities } from '../activities';
import type { RetryPolicy } from '../engine/plan';
import { summaryOf } from '../protocol/ids';
import { TRIES_SIGNAL, type FailureDetails, type Tries } from '../protocol/tries';

/** A run takes this from the worker that compiles it, and each workflow hands it to its children. */
export const timing = { lostAfterMs: 8000 };

/** As a type of error that Temporal is not to retry: it is no attempt, and the workflow has more to do about it. */
export const LOST_WORKER = 'TemporalTimeout:Heartbeat';
/** How many pings make each round of a flush. A worker has ten polls open. */
const PINGS = [4, 24, 24];

export function local(summary: string): Activities {
  return proxyLocalActivities<Activities>({ startToCloseTimeout: '25m', summary: summaryOf(summary) });
}

/**
 * Users' timeouts are kept inside activities, so a Temporal timeout always means a lost worker.
 * `atOnce` is how many such activities the workflow runs: the more there are,
 * the less often each can heartbeat.
 */
export function remote(
  summary: string,
  { atOnce = 1, ...options }: ActivityOptions & { atOnce?: number },
): Activities {
  return proxyActivities<Activities>({
    startToCloseTimeout: '3650 days',
    heartbeatTimeout: Math.max(timing.lostAfterMs, atOnce * 40),
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    summary: summaryOf(summary),
    ...options,
  });
}

/**
 * The Temporal policy for an error mode or a node's settings. The activity gives each delay itself, as
 * `nextRetryDelay`, since Temporal has no jitter, and it ends the retries when its own attempts are spent.
 */
function temporalPolicy(policy: RetryPolicy | undefined): ActivityOptions['retry'] {
  const { maxAttempts = 1, initialDelayMs = 1, maxDelayMs = 1, multiplier = 1 } = policy ?? {};
  const initialInterval = Math.max(1, Math.round(Math.min(initialDelayMs, maxDelayMs)));
  return {
    maximumAttempts: Math.min(maxAttempts, 2 ** 31 - 1),
    initialInterval,
    nonRetryableErrorTypes: [LOST_WORKER],
    backoffCoefficient: Math.max(1, multiplier),
    maximumInterval: Math.max(initialInterval, Math.round(maxDelayMs)),
  };
}

let flushing: Promise<void> | undefined;

/**
 * A frozen worker's polls stay open for a minute, and each swallows a task, which is missed only at its heartbeat
 * timeout. So after a loss they are fed tasks that are missed within a second.
 */
export function flushDeadPolls(): Promise<void> {
  const { ping } = proxyActivities<Activities>({
    scheduleToCloseTimeout: '1s',
    retry: { maximumAttempts: 1 },
    allowEagerDispatch: false,
  });
  async function flush(): Promise<void> {
    for (const length of PINGS) {
      const answers = await Promise.allSettled(Array.from({ length }, () => ping()));
      if (answers.every(({ status }) => status === 'fulfilled')) break;
    }
    flushing = undefined;
  }
  return (flushing ??= CancellationScope.nonCancellable(flush));
}

export interface Guarded {
  summary: string;
  policy?: RetryPolicy;
  atOnce?: number;
  /** What it starts from. If it is cancelled, this says how far it came. */
  tries?: Tries;
}

/** The activities that Temporal may retry, by the `id` of their tries. */
const underWay = new Map<number, Guarded>();
let lastId = 0;

/**
 * Runs an activity that uses `guard`, to its result. It is scheduled anew for as long as only workers are
 * to blame. Undefined means that it was cancelled.
 */
export async function guarded<Result>(
  options: Guarded,
  call: (activities: Activities, tries: Tries) => Promise<Result>,
): Promise<Result | undefined> {
  const { policy } = options;
  const id = ++lastId;
  options.tries = { made: 0, lost: 0, ...options.tries, id };
  if (policy) {
    if (!underWay.size)
      setHandler(
        defineSignal<[Tries]>(TRIES_SIGNAL),
        (tries) => void Object.assign(underWay.get(tries.id!) ?? {}, { tries }),
      );
    underWay.set(id, options);
  }
  try {
    return await schedule(options as Required<Guarded>, call);
  } finally {
    underWay.delete(id);
  }
}

async function schedule<Result>(
  options: Required<Guarded>,
  call: (activities: Activities, tries: Tries) => Promise<Result>,
): Promise<Result | undefined> {
  const { summary, policy, atOnce } = options;
  while (!CancellationScope.current().consideredCancelled) {
    try {
      return await call(remote(summary, { retry: temporalPolicy(policy), atOnce }), options.tries);
    } catch (error) {
      const details = detailsOf<FailureDetails<Result>>(error);
      if (details && 'result' in details) return details.result;
      if (details && 'last' in details) throw error;
      if (details) options.tries = details.tries;
      if (isCancellation(error)) return undefined;
      if (details) continue;
      const cause = error instanceof ActivityFailure ? error.cause : undefined;
      if (!(cause instanceof TimeoutFailure)) throw error;
      const last: Tries = (cause.lastHeartbeatDetails as Tries | undefined) ?? options.tries;
      options.tries = { ...last, lost: last.lost + 1 };
      if (!CancellationScope.current().consideredCancelled && patched('flush-dead-polls'))
        await flushDeadPolls();
    }
  }
}

/** The details of the failure or the cancellation that ended an activity or a child workflow. */
export function detailsOf<Details>(error: unknown): Details | undefined {
  const { cause } = error as Error;
  const [details] =
    cause instanceof ApplicationFailure || cause instanceof CancelledFailure ? (cause.details ?? []) : [];
  return typeof details === 'object' && details ? (details as Details) : undefined;
}
