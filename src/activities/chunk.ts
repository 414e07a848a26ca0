import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Source } from '../engine/checkpoint';
import { failedOutcome } from '../engine/outcome';
import type { LoopNode } from '../engine/plan';
import type { Item, Outcome, Scope } from '../engine/run';
import { DRAINING_MEMO, type ChunkInput, type Progress } from '../protocol/loop';
import { WORKER_LOST } from '../protocol/tries';
import { andThen, type Awaitable } from '../values/value';
import { DirectHost } from '../runtime/host';
import { Interrupt } from '../runtime/interrupt';
import { DirectLoop } from '../runtime/loop';
import type { Job } from '../runtime/job';
import { engineFailure } from './failures';
import { Heartbeat } from './heartbeat';
import { isolate } from './isolation';
import { isPaused, readMemo } from './memo';

const POLL_WHILE_DRAINING_MS = 200;
/** At a chunk's end the other slots wait for its slowest item, so it lasts at least this many times as long as one. */
const CHUNK_TO_SLOWEST_ITEM = 20;

/**
 * Runs many items in one activity, and checkpoints them into Temporal as heartbeat details. It always
 * returns its progress, even when it is cancelled: only a lost worker leaves it to the details.
 */
export async function runChunk(job: Job, { node, opened, caution }: ChunkInput): Promise<Progress> {
  const { store, shutdown, chunkMs, secrets } = job.services;
  const context = Context.current();
  const loop = job.node<LoopNode>(node);
  const { checkpoint } = opened;
  const heartbeat = new Heartbeat<Progress>(context, {
    kind: 'progress',
    checkpoint,
    inFlight: 0,
    reached: checkpoint.fold.next,
  });
  const interrupt = new Interrupt();
  const site = { job, interrupt, isPaused: () => isPaused(context) };
  const host = new DirectHost(site);
  const startedAt = Date.now();
  const hasEffects = loop.body.some(({ callsOut }) => callsOut);
  let items: DirectLoop | undefined;
  let slowestMs = 0;
  let alone: number | undefined;
  let cancelled = false;
  let ended = false;

  async function onCancel(): Promise<void> {
    if (cancelled) return;
    cancelled = true;
    items?.clock.notify();
    while (!ended && (await isDraining(context))) await sleep(POLL_WHILE_DRAINING_MS);
    interrupt.fire();
  }

  let publishing = Promise.resolve();
  function publish(change: Partial<Progress>): Promise<void> {
    return (publishing = publishing.then(async () => {
      const answer = await heartbeat.record({ ...heartbeat.details, ...change, alone });
      if (answer === 'cancelled') void onCancel();
      if (answer === 'replaced') interrupt.fire();
    }));
  }

  async function attemptAlone(scope: Scope, made: number): Promise<Outcome | undefined> {
    const leave = await isolate(job, true, interrupt);
    try {
      alone = scope.item!.index;
      await publish({});
      return await host.attemptItem(loop, scope, made);
    } finally {
      alone = undefined;
      leave();
    }
  }

  function attempt(scope: Scope, made: number): Awaitable<Outcome | undefined> {
    const { index } = scope.item!;
    if (index === caution?.guilty) return failedOutcome(loop.body, index, made + 1, WORKER_LOST);
    if (caution?.suspect && index < caution.below) return attemptAlone(scope, made);
    return andThen(host.attemptItem(loop, scope, made), (outcome) => {
      slowestMs = Math.max(slowestMs, outcome?.durationMs ?? 0);
      return outcome;
    });
  }

  /** This is the bound on what a crash repeats. */
  function window({ index }: Item): number | undefined {
    if (caution?.suspect && index <= caution.below) return 1;
    return hasEffects || caution ? 2 * loop.policy.concurrency : undefined;
  }

  let isDue = false;
  const lookAtClock = (): void => {
    const budgetMs = Math.max(chunkMs, loop.policy.concurrency > 1 ? slowestMs * CHUNK_TO_SLOWEST_ITEM : 0);
    isDue ||= (items?.driver.reached ?? 0) > 0 && Date.now() - startedAt > budgetMs;
  };
  const timer = setInterval(lookAtClock, Math.min(chunkMs, 100));
  const closing = (): boolean => cancelled || isDue || shutdown.aborted;

  context.cancellationSignal.addEventListener('abort', () =>
    context.cancellationDetails?.cancelRequested ? void onCancel() : interrupt.fire(),
  );
  try {
    const [scope, source] = [
      await store.unpack<Scope>(opened.scope),
      await store.unpack<Source>(opened.source),
    ];
    items = await DirectLoop.open(
      site,
      loop,
      scope,
      { source, checkpoint },
      {
        attempt,
        window,
        closing,
        publish: (latest, { inFlight, reached }) =>
          publish({ checkpoint: latest, inFlight, reached: Math.max(reached, latest.fold.next) }),
      },
    );
    if (context.cancellationSignal.aborted) await onCancel();
    return { kind: 'progress', checkpoint: await items.run(), inFlight: 0, reached: items.driver.reached };
  } catch (error) {
    throw engineFailure(error, (text) => secrets.hideText(text), heartbeat.details);
  } finally {
    ended = true;
    clearInterval(timer);
    heartbeat.stop();
  }
}

/** A pause comes as a cancellation with its reason in the memo. In doubt, no item is interrupted yet. */
async function isDraining(context: Context): Promise<boolean> {
  const memo = await readMemo(context);
  return !memo || memo[DRAINING_MEMO] === true;
}
