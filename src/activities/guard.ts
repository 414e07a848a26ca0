import { WorkflowNotFoundError } from '@temporalio/client';
import { Context } from '@temporalio/activity';
import { CancelledFailure } from '@temporalio/common';
import { Holds, type Start } from '../engine/loop/admission';
import type { RetryPolicy } from '../engine/plan';
import { retryDelay } from '../engine/retry';
import type { Item, Steps } from '../engine/run';
import { LOSSES_BEFORE_SUSPICION, MOST_IDLE_LOSSES, WORKER_LOST } from '../engine/loop/suspicion';
import { copyOfSteps } from '../engine/log/records';
import type { NodeTask } from '../protocol/loop';
import { TRIES_SIGNAL, type FailureDetails, type Tries } from '../protocol/tries';
import { Interrupt } from '../engine/item/interrupt';
import type { Job } from '../engine/item/job';
import { awaitTurn, isHeld, type RunContext } from '../engine/item/context';
import type { Failure } from '../platform/values/errors';
import { engineFailure, expectedFailure } from './failures';
import { callFromActivity } from './foreign-call';
import { Heartbeat } from './heartbeat';
import { isolate } from './isolation';
import { packSteps } from './pack-run';
import { Steering } from './steering';
import { StepLog } from '../engine/item/step-log';
import { effectsIn } from '../engine/steps';
import { SecretGate } from './secret-gate';
import { persistently } from '../platform/system/outage';

const HANDED_OVER: Failure = {
  code: 'WORKER_STOPPED',
  message: 'The worker let go of it, and it will start again',
};
const ABANDONED: Failure = { code: 'TERMINATED', message: 'its loop was ended from outside' };

export interface Attempt<Result> {
  result: Result;
  /** The activity is shown as failed, with this cause. */
  failure?: Failure;
  /** The failure that the retry policy goes by. */
  fatal?: Failure;
}

export interface Work<Result> {
  inItem: boolean;
  /** What its first attempt is, to a pause and a `Retry-After`. Any later one is a retry. Without it, nothing holds it. */
  start?: Start;
  /** Temporal makes the retries, at the times that this policy gives. */
  policy?: RetryPolicy;
  /** Waits for its place under a rate limit. */
  before?(context: RunContext): Promise<void>;
  /** Undefined if it was interrupted. */
  attempt(context: RunContext & { log: StepLog }, tries: Tries): Promise<Attempt<Result> | undefined>;
  /** The result if it keeps killing its worker. */
  lost(failure: Failure, tries: Tries): Attempt<Result>;
}

/**
 * Runs the body of an activity. It heartbeats, passes on cancellation, waits while its loop is held, and keeps lost
 * workers apart from the work's own failures, so that neither a crash nor a wait uses up an attempt. It carries the
 * record of the item's steps from one attempt to the next, and into the result.
 */
export async function guard<Result extends object>(
  job: Job,
  task: NodeTask,
  carried: Tries,
  work: Work<Result>,
): Promise<Result> {
  const activity = Context.current();
  const { store, shutdown } = job.services;
  const { heartbeatDetails, workflowExecution } = activity.info;
  const { alone: wasAlone, ...tries } = (heartbeatDetails as Tries | undefined) ?? carried;
  if (wasAlone || (!work.inItem && tries.lost >= MOST_IDLE_LOSSES))
    return report(work.lost(WORKER_LOST, tries), tries.steps);

  const interrupt = new Interrupt();
  activity.cancellationSignal.addEventListener('abort', () => interrupt.fire());
  if (activity.cancellationSignal.aborted) interrupt.fire();
  const heartbeat = new Heartbeat<Tries>(activity, tries);
  const save = async (change: Partial<Tries>): Promise<void> => {
    if ((await heartbeat.record({ ...heartbeat.details, ...change })) !== 'recorded') interrupt.fire();
  };
  const bookmark = {
    get key(): string | undefined {
      return heartbeat.details.saved;
    },
    save: (saved: string) => save({ saved, lost: 0 }),
  };
  const packed = (): Promise<Steps | undefined> => packSteps(store, log.item.steps, job.inlineBytes('loop'));
  let saving = Promise.resolve();
  const log = new StepLog<Pick<Item, 'steps'>>(
    {},
    {
      save: () => (saving = saving.then(async () => save({ steps: await packed() }))),
    },
  );

  const steering =
    work.start && Steering.of(activity, task.job, task.outermost ?? workflowExecution!.workflowId);
  const holds = steering?.holds ?? new Holds();
  // Only a loop takes in what its workers know of their servers.
  const loop = task.outermost && job.mindsServers ? steering : undefined;
  const context: RunContext & { log: StepLog } = {
    job,
    interrupt,
    holds: task.outermost ? holds : new Holds(),
    compareNotes: loop && (() => loop.compareNotes(job.servers)),
    bookmark,
    log,
    callForeign: callFromActivity,
  };
  const cleanUp = [() => heartbeat.stop()];
  if (steering) cleanUp.push(steering.listen({ onRead: () => steering.isClosed && interrupt.fire() }));
  // Outside loops a `Retry-After` speaks for its own node alone, which shares only the pause.
  const share = (): void =>
    task.outermost ? void steering?.tellHold() : context.holds.update({ paused: holds.paused });
  cleanUp.push(holds.listen(share));
  share();
  if (loop) cleanUp.push(loop.listen({ servers: job.servers }));
  if (!task.outermost) {
    context.holds.update(tries.hold ?? {});
    const showHold = (): void => {
      const { until, by } = context.holds;
      if (until > (heartbeat.details.hold?.until ?? 0)) void save({ hold: { until, by } });
    };
    cleanUp.push(context.holds.listen(showHold));
  }

  const alone = work.inItem && tries.lost >= LOSSES_BEFORE_SUSPICION;
  let startedAt: number | undefined;
  let done: Attempt<Result> | undefined;
  let steps: Steps | undefined;
  try {
    log.item.steps = copyOfSteps(await store.unpack(tries.steps));
    // What only waits has no reason to hold up a worker that is shutting down.
    let isWaiting = (): boolean => true;
    const letGo = (): void => void (isWaiting() && interrupt.fire());
    shutdown.addEventListener('abort', letGo);
    cleanUp.push(() => shutdown.removeEventListener('abort', letGo));
    const gate = SecretGate.of(job);
    if (gate.isShut(work)) await gate.wait().then(letGo);
    else await work.before?.(context);
    await steering?.refresh();
    if (work.start) await awaitTurn(context, tries.made ? 'retry' : work.start);
    isWaiting = () => isHeld(context);
    if (loop) job.servers.hear(loop.healths);

    if (work.inItem) cleanUp.push(await isolate(job, alone, interrupt));
    if (alone && !interrupt.fired) await save({ alone });
    if (!interrupt.fired && !steering?.isClosed) {
      startedAt = Date.now();
      done = await work.attempt(context, tries);
    }
    // The next suspect may kill this worker before Temporal has this one's result.
    if (alone) await save({ alone: undefined });
    await log.complete();
    steps = await packed();
    const isRetried =
      done?.fatal && retryDelay(work.policy, done.fatal, tries.made + 1, Math.random) !== undefined;
    if (isRetried && effectsIn(steps) !== effectsIn(tries.steps)) {
      const workflow = activity.client.workflow.getHandle(
        workflowExecution!.workflowId,
        workflowExecution!.runId,
      );
      await persistently(() =>
        workflow.signal(TRIES_SIGNAL, { ...tries, made: tries.made + 1, steps }),
      ).catch((error: unknown) => {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      });
    }
    if (task.outermost) await steering?.tellHold();
    await loop?.tellHealths(job.servers);
  } catch (error) {
    throw engineFailure(error, (text) => job.services.secrets.hideText(text), { last: heartbeat.details });
  } finally {
    for (const step of cleanUp) step();
  }

  const { saved, lost, hold } = heartbeat.details;
  if (!done) {
    const details: FailureDetails<Result> = { tries: { ...tries, lost, saved, hold, steps } };
    if (steering?.isClosed) throw expectedFailure(ABANDONED, { last: details.tries });
    if (!activity.cancellationDetails?.cancelRequested) throw expectedFailure(HANDED_OVER, details);
    if (!startedAt && !tries.made && !tries.lost) details.tries.isUntouched = true;
    throw new CancelledFailure('CANCELLED', [details]);
  }
  const delay = retryDelay(work.policy, done.fatal, tries.made + 1, Math.random);
  if (delay === undefined) return report(done, steps);
  const next: Tries = {
    id: tries.id,
    made: tries.made + 1,
    lost,
    since: tries.since ?? startedAt,
    saved,
    hold,
    steps,
  };
  heartbeat.note(next);
  throw expectedFailure(done.fatal!, { tries: next }, delay);
}

function report<Result extends object>(
  { result, failure }: Attempt<Result>,
  steps: Steps | undefined,
): Result {
  const whole = steps ? { ...result, steps } : result;
  if (failure) throw expectedFailure(failure, { result: whole });
  return whole;
}
