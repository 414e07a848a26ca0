import type { Failure } from '../platform/values/errors';
import type { RetryPolicy } from './plan';

/** The wait before the next attempt, or undefined if `attempts` were all that this failure gets. */
export function retryDelay(
  policy: RetryPolicy | undefined,
  failure: Failure | undefined,
  attempts: number,
  random: () => number,
): number | undefined {
  if (!policy || !failure?.transient || attempts >= policy.maxAttempts) return undefined;
  if (!(failure.code === 'TIMEOUT' ? policy.onTimeout : policy.onFail)) return undefined;
  const backoff = policy.initialDelayMs && policy.initialDelayMs * policy.multiplier ** (attempts - 1);
  const jittered = backoff * (1 + policy.jitterFactor * (2 * random() - 1));
  return Math.ceil(Math.max(Math.min(jittered, policy.maxDelayMs), failure.retryAfterMs ?? 0));
}
