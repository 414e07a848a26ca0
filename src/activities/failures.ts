import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import type { FailureDetails } from '../protocol/tries';
import { toFailure, type Failure } from '../platform/values/errors';

// The one place where errors become Temporal failures.

/** A node's or an item's failure, which Temporal's UI shows as its cause. With `retryInMs` it is retried. */
export function expectedFailure<Result>(
  failure: Failure,
  details: FailureDetails<Result> | undefined,
  retryInMs?: number,
): ApplicationFailure {
  const error = ApplicationFailure.create({
    message: failure.message,
    type: failure.code,
    details: details && [details],
    nonRetryable: retryInMs === undefined,
    // Temporal takes zero to mean "as the policy says".
    nextRetryDelay: retryInMs === undefined ? undefined : Math.max(1, retryInMs),
    category: ApplicationFailureCategory.BENIGN,
  });
  error.stack = '';
  return error;
}

/** Anything else that an activity throws. The store has done its own retrying, and a fault would only recur. */
export function engineFailure(
  error: unknown,
  hide: (text: string) => string,
  ...details: unknown[]
): unknown {
  if (error instanceof ApplicationFailure) return error;
  const { code, message } = toFailure(error);
  const failure = ApplicationFailure.create({
    message: hide(message),
    type: code,
    nonRetryable: true,
    details,
  });
  failure.stack = hide((error as Error | undefined)?.stack ?? '');
  return failure;
}
