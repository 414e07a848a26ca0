import { FanfoldError } from '../../../platform/values/errors';

export function refusal(id: string, reason: string): FanfoldError {
  return new FanfoldError('NOT_RETRYABLE', `Cannot retry "${id}": ${reason}`);
}
