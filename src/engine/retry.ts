import type { Failure } from '../platform/values/errors';
import type { RetryPolicy } from './plan';

/** The caller has sent too much. Some servers say so with a 403 that will pass, and a plugin by saying when to come back. */
export function isLimit({ status, transient, retryAfterMs }: Failure): boolean {
  if (status === 403) return transient === true;
  return status === undefined ? retryAfterMs !== undefined : status === 429;
}

export function isDown({ code, status }: Failure): boolean {
  return code === 'CONNECTION' || status === 502 || status === 503 || status === 504;
}

/** How long a failure asks all requests to wait. With other statuses, a `Retry-After` speaks for one request. */
export function holdIn(failure: Failure): number {
  return isLimit(failure) || failure.status === 503 ? (failure.retryAfterMs ?? 0) : 0;
}

/** Whether a policy makes another attempt after such a failure, as long as it has any left. */
export function isRetried({ onFail, onTimeout }: RetryPolicy, { transient, code }: Failure): boolean {
  return transient === true && (code === 'TIMEOUT' ? onTimeout : onFail);
}

/** The wait before the next attempt, or undefined if `attempts` were all that this failure gets. */
export function retryDelay(
  policy: RetryPolicy | undefined,
  failure: Failure | undefined,
  attempts: number,
  random: () => number,
): number | undefined {
  if (!policy || !failure || attempts >= policy.maxAttempts || !isRetried(policy, failure)) return undefined;
  const backoff = policy.initialDelayMs && policy.initialDelayMs * policy.multiplier ** (attempts - 1);
  const jittered = backoff * (1 + policy.jitterFactor * (2 * random() - 1));
  return Math.ceil(Math.max(Math.min(jittered, policy.maxDelayMs), failure.retryAfterMs ?? 0));
}
