import { formatDuration } from '../../platform/values/duration';
import type { Failure } from '../../platform/values/errors';
import { firstErrorReason, type FoldState } from './fold';
import type { LoopPolicy } from '../plan';
import type { NodeStatus } from '../run';

/** A timeout or a Stop. `afterMs` is the limit, or for a Stop the whole seconds elapsed. */
export interface Interruption {
  cause: 'loopTimeout' | 'pipelineTimeout' | 'stop';
  afterMs: number;
}

export interface Verdict {
  status: NodeStatus;
  error?: Failure;
  partial: boolean;
  stopReason?: string;
  /** `partialResultsOnError: false` applies. */
  dropsResults?: boolean;
}

const CAUSES: Record<Interruption['cause'], string> = {
  loopTimeout: 'the For-Each timeout was reached',
  pipelineTimeout: 'the pipeline timeout was reached',
  stop: 'the run was stopped',
};

export function stopAfter(elapsedMs: number): Interruption {
  return { cause: 'stop', afterMs: Math.floor(elapsedMs / 1000) * 1000 };
}

/** It is never transient: another attempt would run the finished items again. */
export function interruptionFailure({ cause, afterMs }: Interruption): Failure {
  const message = `Stopped after ${formatDuration(afterMs)}: ${CAUSES[cause]}.`;
  return { code: cause === 'stop' ? 'STOPPED' : 'TIMEOUT', message };
}

/** How a loop ended, from its final fold. */
export function verdictOf(
  policy: LoopPolicy,
  fold: FoldState,
  total: number,
  interruption?: Interruption,
  leftOut = 0,
  /** The indexes of the items around the loop. */
  outer: number[] = [],
): Verdict {
  const { stop, successCount, errorCount, skippedCount = 0 } = fold;
  const ran = successCount + errorCount + skippedCount;
  const partial = ran < total;

  if (stop) {
    const ending = {
      partial,
      ...(partial && { stopReason: stop.reason, dropsResults: !policy.partialResultsOnError }),
    };
    if (!policy.stopOnFirst) return { ...ending, status: 'completed_with_errors' };
    const reason = firstErrorReason([...outer, stop.index]);
    return {
      ...ending,
      status: 'failed',
      error: { ...stop.cause, message: `${reason}: ${stop.cause.message}` },
    };
  }
  if (!partial) return { status: errorCount ? 'completed_with_errors' : 'completed', partial };
  if (!interruption && ran + leftOut === total) {
    return {
      status: 'completed_with_errors',
      partial,
      stopReason: `only the chosen items were retried, and ${leftOut} have not run`,
    };
  }
  if (!interruption) throw new Error(`A loop ended with ${total - ran} of ${total} items unaccounted for`);

  const { code, message } = interruptionFailure(interruption);
  const stopReason = `${message} ${ran} of ${total} items ran, ${total - ran} did not.`;
  return { status: 'failed', error: { code, message: stopReason }, partial, stopReason };
}
