import type { Failure } from '../platform/values/errors';
import type { RetryPolicy } from './plan';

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
