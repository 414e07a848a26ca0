import { Context } from '@temporalio/activity';
import type { RetryPolicy } from '../engine/plan';
import { retryDelay } from '../engine/retry';
import { LOSSES_BEFORE_SUSPICION, MOST_IDLE_LOSSES, WORKER_LOST, type Tries } from '../protocol/tries';
import type { Failure } from '../values/errors';
import type { Surroundings } from '../runtime/call';
import { Interrupt } from '../runtime/interrupt';
import type { Job } from '../runtime/job';
import { expectedFailure } from './failures';
import { Heartbeat } from './heartbeat';
import { isolate } from './isolation';
import { isPaused } from './memo';

const HANDED_OVER: Failure = {
  code: 'WORKER_STOPPED',
  message: 'The worker let go of it, and it will start again',
};

export interface Attempt<Result> {
  result: Result;
  /** The activity is shown as failed, with this cause. */
  failure?: Failure;
  /** The failure that the retry policy goes by. */
  fatal?: Failure;
}

export interface Work<Result> {
  inItem: boolean;
  /** Temporal makes the retries, at the times that this policy gives. */
  policy?: RetryPolicy;
  /** Undefined if it was interrupted. */
  attempt(around: Surroundings, tries: Tries): Promise<Attempt<Result> | undefined>;
  /** The result if it keeps killing its worker. */
  lost(failure: Failure, tries: Tries): Attempt<Result>;
}

/**
 * Runs the body of an activity. It heartbeats, passes on cancellation, and keeps lost workers apart from
 * the work's own failures, so that a crash neither fails the work nor uses up one of its attempts.
 */
export async function guard<Result>(job: Job, carried: Tries, work: Work<Result>): Promise<Result> {
  const context = Context.current();
  const { attempt, heartbeatDetails } = context.info;
  const { alone: wasAlone, ...last } = (heartbeatDetails as Tries | undefined) ?? carried;
  const tries = { ...last, lost: carried.lost + attempt - 1 - (last.made - carried.made) };
  if (wasAlone || (!work.inItem && tries.lost >= MOST_IDLE_LOSSES))
    return report(work.lost(WORKER_LOST, tries));

  const interrupt = new Interrupt();
  context.cancellationSignal.addEventListener('abort', () => interrupt.fire());
  if (context.cancellationSignal.aborted) interrupt.fire();
  const heartbeat = new Heartbeat<Tries>(context, tries);
  const save = async (change: Partial<Tries>): Promise<void> => {
    if ((await heartbeat.record({ ...heartbeat.details, ...change })) !== 'recorded') interrupt.fire();
  };
  const bookmark = {
    get key(): string | undefined {
      return heartbeat.details.saved;
    },
    save: (saved: string) => save({ saved }),
  };

  const alone = work.inItem && tries.lost >= LOSSES_BEFORE_SUSPICION;
  const leave = work.inItem ? await isolate(job, alone, interrupt) : undefined;
  const startedAt = Date.now();
  let done: Attempt<Result> | undefined;
  try {
    if (alone && !interrupt.fired) await save({ alone });
    if (!interrupt.fired)
      done = await work.attempt({ job, interrupt, bookmark, isPaused: () => isPaused(context) }, tries);
  } finally {
    heartbeat.stop();
    leave?.();
  }

  if (!done) {
    if (context.cancellationDetails?.cancelRequested) return context.cancelled;
    throw expectedFailure(HANDED_OVER, { tries: { ...tries, saved: bookmark.key } });
  }
  const delay = retryDelay(work.policy, done.fatal, tries.made + 1, Math.random);
  if (delay === undefined) return report(done);
  const next: Tries = {
    made: tries.made + 1,
    lost: tries.lost,
    since: tries.since ?? startedAt,
    saved: bookmark.key,
  };
  heartbeat.note(next);
  throw expectedFailure(done.fatal!, { tries: next }, delay);
}

function report<Result>({ result, failure }: Attempt<Result>): Result {
  if (failure) throw expectedFailure(failure, { result });
  return result;
}
