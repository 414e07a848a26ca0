import { ApplicationFailure, TemporalFailure } from '@temporalio/workflow';
import type { Failure } from '../platform/values/errors';

/** Ends a workflow as Failed, in such a way that Temporal's UI shows the cause. */
export function workflowFailure({ code, message }: Failure, ...details: unknown[]): ApplicationFailure {
  return Object.assign(ApplicationFailure.nonRetryable(message, code, ...details), { stack: '' });
}

/**
 * Why an activity or a child could not do its work, as when the store is gone. Any other error is a fault
 * in workflow code. That is thrown on, to fail only the workflow task, so that a deployment can mend it.
 */
export function causeOf(error: unknown): Failure {
  if (!(error instanceof TemporalFailure)) throw error;
  let cause: TemporalFailure = error;
  while (cause.cause instanceof TemporalFailure) cause = cause.cause;
  return { code: (cause instanceof ApplicationFailure && cause.type) || 'FAILED', message: cause.message };
}
