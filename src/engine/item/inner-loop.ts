import type { Checkpoint } from '../loop/checkpoint';
import type { Work } from '../loop/driver';
import type { LoopRecord } from '../loop/loop-record';
import type { Undone } from '../outcome';
import { MOST_SLOTS, type LoopNode } from '../plan';
import type { NodeRun, Outcome, Scope } from '../run';
import { rememberRun } from '../steps';
import { CheckpointWriter } from '../log/checkpoint-writer';
import type { Awaitable } from '../../platform/values/value';
import { after } from './clock';
import { closeLoop } from './close-loop';
import { recordRequests } from './fingerprint';
import { Interrupt } from './interrupt';
import { DirectLoop, LOOSE_WINDOW } from './loop';
import type { Opening } from './open-loop';
import { readWork } from './per-item';
import type { Surroundings } from './surroundings';

export interface ItemRunner {
  attemptItem(loop: LoopNode, scope: Scope, save: () => Promise<void>): Awaitable<Outcome | undefined>;
  undoItem(loop: LoopNode, scope: Scope): Promise<Undone | undefined>;
}

/** Runs a loop from its first item to its End, inside the activity of its outer item or transaction. */
export async function runInnerLoop(
  outer: Surroundings,
  loop: LoopNode,
  scope: Scope,
  { source, checkpoint: first, limits, startedAt }: Opening & { startedAt: number },
  runnerIn: (around: Surroundings) => ItemRunner,
): Promise<NodeRun> {
  const { job, memory } = outer;
  const { timeoutMs } = loop;
  const total = source.items.length;
  const interrupt = new Interrupt();
  const around = { ...outer, interrupt, bookmark: undefined };
  const runner = runnerIn(around);
  const unfinished = ({ journal }: Checkpoint): NodeRun => ({
    status: 'interrupted',
    trail: { total, journal, source } satisfies LoopRecord,
  });

  const slots = Math.min(limits.concurrency, MOST_SLOTS) * (loop.policy.bulkSize ?? 1);
  let hasMore = true;
  const items = new DirectLoop(around, loop, {
    scope,
    total,
    writer: await CheckpointWriter.open(job.services.store, loop, job.recording(loop), first),
    pace: job.paceOf(loop),
    allowance: {
      slots,
      ratePerSecond: limits.ratePerSecond,
      window: Math.max(LOOSE_WINDOW, 2 * slots),
    },
    hasMore: () => hasMore,
    attempt: (itemScope, save) => runner.attemptItem(loop, itemScope, save),
    undo: (itemScope) => runner.undoItem(loop, itemScope),
    // Its journal is part of the outer item's record, and is as durable as that.
    async publish(checkpoint, isAskedFor) {
      if (!isAskedFor || !memory) return;
      rememberRun(loop, scope, unfinished(checkpoint), memory.item, Date.now());
      await recordRequests(outer);
      await memory.save();
    },
  });
  async function* work(): AsyncIterable<Work[]> {
    for await (const page of readWork(job, loop, { scope, source }, [[0, total]], first.journal)) {
      if (items.driver.isPastStop(page[0].index)) break;
      yield page;
    }
    hasMore = false;
  }

  const unlisten = outer.interrupt.listen(() => interrupt.fire());
  const cancelTimer =
    timeoutMs === undefined ? undefined : after(startedAt + timeoutMs - Date.now(), () => interrupt.fire());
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
  return { ...run, durationMs: Date.now() - startedAt };
}
