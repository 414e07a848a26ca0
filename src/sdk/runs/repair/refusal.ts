import { FanfoldError, UNKNOWN_OUTCOME } from '../../../platform/values/errors';

export const ONLY_UNKNOWN = `What is left has the code ${UNKNOWN_OUTCOME}.`;

export function refusal(id: string, reason: string): FanfoldError {
  return new FanfoldError('NOT_RETRYABLE', `Cannot retry "${id}": ${reason}`);
}
