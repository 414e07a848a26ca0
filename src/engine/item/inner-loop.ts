import { time } from '../../platform/system/time';
import type { Checkpoint } from '../loop/checkpoint';
import type { Work } from '../loop/driver';
import type { LoopRecord } from '../loop/loop-record';
import { hasWrites, MOST_SLOTS, type LoopNode } from '../plan';
import type { NodeRun, Scope } from '../run';
import { rememberRun } from '../steps';
import { CheckpointWriter } from '../log/checkpoint-writer';
import { closeLoop } from './close-loop';
import { Interrupt } from './interrupt';
import { DirectLoop, LOOSE_WINDOW, type ItemRunner } from './direct-loop';
import type { Opening } from './open-loop';
import { readWork } from './per-item';
import type { RunContext } from './context';

/** Runs a loop from its first item to its End, inside the activity of its outer item or transaction. */
export async function runInnerLoop(
  outer: RunContext,
  loop: LoopNode,
  scope: Scope,
  { source, checkpoint: first, limits, startedAt }: Opening & { startedAt: number },
  runnerIn: (context: RunContext) => ItemRunner,
): Promise<NodeRun> {
  const { job, log } = outer;
  const { timeoutMs } = loop;
  const total = source.items.length;
  const interrupt = new Interrupt();
  const context = { ...outer, interrupt, bookmark: undefined };
  const runner = runnerIn(context);
  const unfinished = ({ journal }: Checkpoint): NodeRun => ({
    status: 'interrupted',
    trail: { total, journal, source } satisfies LoopRecord,
  });

  const unit = loop.policy.bulkSize ?? 1;
  const slots = Math.min(limits.concurrency, MOST_SLOTS) * unit;
  const isSavedAsItGoes = hasWrites(loop) && !outer.transaction;
  let hasMore = true;
  const items = new DirectLoop(context, loop, {
    scope: limits.auto ? { ...scope, isAuto: true } : scope,
    total,
    writer: await CheckpointWriter.open(job.services.store, loop, job.recording(loop), first),
    pace: job.paceOf(loop),
    allowance: {
      slots,
      unit,
      auto: limits.auto && 1,
      ratePerSecond: limits.ratePerSecond,
      budget: limits.budget,
      window: Math.max(isSavedAsItGoes ? 0 : LOOSE_WINDOW, 2 * slots),
    },
    hasMore: () => hasMore,
    runner,
    // Its journal is part of the outer item's record, and is as durable as that.
    async publish(checkpoint, isAskedFor) {
      if (!log || !(isAskedFor || isSavedAsItGoes)) return;
      rememberRun(loop, scope, unfinished(checkpoint), log.item, time.now());

      await log.save();
    },
  });
  async function* work(): AsyncIterable<Work[]> {
    for await (const page of readWork(job, loop, { scope, source }, [[0, total]], first.journal)) {
      if (items.driver.isPastStop(page[0].index)) break;
      yield page;
    }
    hasMore = false;
    items.clock.notify();
  }

  // Only a simulation runs an outermost loop here, and it has nobody to raise a budget.
  if (limits.budget !== undefined) {
    const isStuck = (): boolean => items.admission.isOutOfBudget && items.driver.isIdle;
    void items.clock.until(isStuck).then(() => outer.interrupt.fire());
  }
  const unlisten = outer.interrupt.listen(() => interrupt.fire());
  const cancelTimer =
    timeoutMs === undefined
      ? undefined
      : time.after(startedAt + timeoutMs - time.now(), () => interrupt.fire());
  try {
    await items.run(() => items.driver.run(work()));
  } finally {
    cancelTimer?.();
    unlisten();
  }
  const checkpoint = await items.checkpoint({ final: true });
  if (outer.interrupt.fired) return unfinished(checkpoint);
  const interruption = interrupt.fired ? ({ cause: 'loopTimeout', afterMs: timeoutMs! } as const) : undefined;
  const run = await closeLoop(outer, loop, scope, { source, checkpoint, interruption });
  return { ...run, durationMs: time.now() - startedAt };
}
