import {
  ApplicationFailure,
  CancelledFailure,
  TemporalFailure,
  TerminatedFailure,
  TimeoutFailure,
  type RetryPolicy as TemporalPolicy,
} from '@temporalio/common';
import { timeoutFailure } from '../engine/graph';
import type { RetryPolicy } from '../engine/plan';
import { NOT_REGISTERED, type Attempts } from '../protocol/foreign';
import type { Failure } from '../platform/values/errors';

const LONGEST_MESSAGE = 1000;
const LONGEST_CODE = 100;
const MOST_ATTEMPTS = 2 ** 31 - 1;
const TIMED_OUT = 'TemporalTimeout:StartToClose';

/** The second is Go's. Temporal's SDKs leave these retryable, though no attempt will mend a misspelt name. */
const NOT_REGISTERED_TYPES = [NOT_REGISTERED, 'ActivityNotRegisteredError'];
const SAYS_NOT_REGISTERED = /not registered|unable to find activityType/i;

/**
 * What Temporal can do of a policy, once so many attempts have been made. It cannot retry timeouts alone, or
 * tell a missing activity from a user's own `NotFoundError`: those retries are left to the caller.
 */
export function temporalPolicyFor(policy: RetryPolicy | undefined, made: number): TemporalPolicy {
  if (!policy?.onFail) return { maximumAttempts: 1 };
  const { maxAttempts, initialDelayMs, maxDelayMs, multiplier, onTimeout } = policy;
  const longest = Math.max(1, Math.round(maxDelayMs));
  return {
    maximumAttempts: Math.min(Math.max(1, maxAttempts - made), MOST_ATTEMPTS),
    // Temporal takes zero to mean its default.
    initialInterval: Math.max(
      1,
      Math.min(Math.round(initialDelayMs && initialDelayMs * multiplier ** made), longest),
    ),
    maximumInterval: longest,
    backoffCoefficient: multiplier,
    nonRetryableErrorTypes: [...NOT_REGISTERED_TYPES, ...(onTimeout ? [] : [TIMED_OUT])],
  };
}

/** Whether Temporal may have sent a call again after a timeout. Where it has kept no failure, that goes by the time. */
export function mayHaveTimedOut(
  { count, hasLastTimedOut }: Attempts,
  { initialInterval, maximumInterval, backoffCoefficient, nonRetryableErrorTypes }: TemporalPolicy,
  spareMs: number,
): boolean {
  if (hasLastTimedOut) return true;
  const untold = count - (hasLastTimedOut === undefined ? 1 : 2);
  if (!untold || nonRetryableErrorTypes!.includes(TIMED_OUT)) return false;
  // Temporal shortens each wait by up to a fifth.
  for (let wait = 0; wait < count - 1 && spareMs >= 0; wait++)
    spareMs -= 0.8 * Math.min(Number(initialInterval) * backoffCoefficient! ** wait, Number(maximumInterval));
  return spareMs >= 0;
}

/** The node's error, for what the call of a user's activity or child threw. */
export function foreignFailure(error: unknown, timeoutMs: number | undefined): Failure {
  if (!(error instanceof TemporalFailure)) throw error;
  const cause = error.cause ?? error;
  const message =
    cause.message.length > LONGEST_MESSAGE ? `${cause.message.slice(0, LONGEST_MESSAGE)}…` : cause.message;
  if (cause instanceof ApplicationFailure) {
    const code = (cause.type || 'FAILED').slice(0, LONGEST_CODE);
    if (NOT_REGISTERED_TYPES.includes(code) && SAYS_NOT_REGISTERED.test(message))
      return { code, message, noEffect: true };
    return cause.nonRetryable ? { code, message } : { code, message, transient: true };
  }
  if (cause instanceof TimeoutFailure)
    return timeoutMs === undefined
      ? { code: 'TIMEOUT', message, transient: true }
      : timeoutFailure(timeoutMs);
  if (cause instanceof TerminatedFailure)
    return { code: 'TERMINATED', message: 'it was terminated in Temporal' };
  if (cause instanceof CancelledFailure) return { code: 'STOPPED', message: 'it was cancelled in Temporal' };
  // A workflow that lets the failure of its own activity or child through fails with the cause of that.
  if (cause !== error && cause.cause instanceof TemporalFailure) return foreignFailure(cause, undefined);
  return { code: /exceeds (size )?limit/i.test(message) ? 'LIMIT' : 'FAILED', message };
}
