import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  TimeoutFailure,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  type ActivityOptions,
} from '@temporalio/workflow';
import type { Activities } from '../activities';
import type { RetryPolicy } from '../engine/plan';
import { summaryOf } from '../protocol/ids';
import { LOSSES_BEFORE_SUSPICION, type FailureDetails, type Tries } from '../protocol/tries';

/** A worker that has been silent for this long is taken to be lost. */
const LOST_AFTER_MS = 8000;
/** Attempts on top of the user's, for Temporal to spend on lost workers. */
const SPARE_ATTEMPTS = LOSSES_BEFORE_SUSPICION + 1;
/** A lost worker's work must start again soon, whatever back-off the user has set for failures. */
const LONGEST_DELAY_AFTER_LOSS_MS = 1000;

/** Users' timeouts are kept inside activities, so that a Temporal timeout always means a lost worker. */
const OPTIONS = {
  startToCloseTimeout: '3650 days',

  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
} satisfies ActivityOptions;

export function local(summary: string): Activities {
  return proxyLocalActivities<Activities>({ startToCloseTimeout: '25m', summary: summaryOf(summary) });
}

/** `atOnce` is how many such activities the workflow runs. The more there are, the less often each can heartbeat. */
export function remote(summary: string, retry: ActivityOptions['retry'], atOnce = 1): Activities {
  const heartbeatTimeout = Math.max(LOST_AFTER_MS, atOnce * 40);
  return proxyActivities<Activities>({ ...OPTIONS, heartbeatTimeout, summary: summaryOf(summary), retry });
}

/**
 * The Temporal policy for an error mode or a node's settings. The activity gives each delay itself, as
 * `nextRetryDelay`, since Temporal has no jitter, and it ends the retries when its own attempts are spent.
 */
function temporalPolicy(policy: RetryPolicy | undefined): ActivityOptions['retry'] {
  const { maxAttempts = 1, initialDelayMs = 100, multiplier = 1 } = policy ?? {};
  return {
    maximumAttempts: Math.min(maxAttempts + SPARE_ATTEMPTS, 2 ** 31 - 1),
    initialInterval: Math.min(Math.max(1, Math.round(initialDelayMs)), LONGEST_DELAY_AFTER_LOSS_MS),
    backoffCoefficient: Math.max(1, multiplier),
    maximumInterval: LONGEST_DELAY_AFTER_LOSS_MS,
  };
}

/**
 * Runs an activity that uses `guard`, to its result. It is scheduled anew for as long as only workers are
 * to blame. Undefined means that it was cancelled.
 */
export async function guarded<Result>(
  {
    summary,
    policy,
    made = 0,
    atOnce,
  }: { summary: string; policy?: RetryPolicy; made?: number; atOnce?: number },
  call: (activities: Activities, tries: Tries) => Promise<Result>,
): Promise<Result | undefined> {
  for (let tries: Tries = { made, lost: 0 }; !CancellationScope.current().consideredCancelled;) {
    try {
      return await call(remote(summary, temporalPolicy(policy), atOnce), tries);
    } catch (error) {
      if (isCancellation(error)) return undefined;
      const cause = error instanceof ActivityFailure ? error.cause : undefined;
      if (cause instanceof TimeoutFailure) {
        const last = (cause.lastHeartbeatDetails as Tries | undefined) ?? tries;
        tries = { ...last, lost: Math.max(last.lost + 1, tries.lost + SPARE_ATTEMPTS) };
        continue;
      }
      const details = detailsOf<FailureDetails<Result>>(error);
      if (!details) throw error;
      if ('result' in details) return details.result;
      tries = details.tries;
    }
  }
}

/** The details of the failure that ended an activity or a child workflow. */
export function detailsOf<Details>(error: unknown): Details | undefined {
  const { cause } = error as Error;
  return cause instanceof ApplicationFailure ? (cause.details?.[0] as Details | undefined) : undefined;
}
