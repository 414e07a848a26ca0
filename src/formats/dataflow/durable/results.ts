import { setImmediate as breathe } from 'node:timers/promises';
import type { CallResult } from '../call';
import { endingOf } from '../integrations/define';
import type { Machine } from '../machine';
import type { Callout } from '../state';
import type { LoopRecord } from '../../../engine/loop/loop-record';
import type { NodeRun } from '../../../engine/run';
import { readJournal } from '../../../engine/log/journal';
import type { Store } from '../../../platform/store/store';
import { materialize } from '../../../platform/values/collection';
import type { Called } from './nodes';
import { skipsFailure } from './plan';

/** What a call did, from the run of its node. */
async function resultOf(
  store: Store,
  callout: Callout,
  { output, error, durationMs = 0 }: NodeRun,
): Promise<CallResult> {
  if (!error) {
    const { call } = (await materialize(output!.result)) as unknown as Called;
    return typeof call === 'string' ? store.read<CallResult>(call) : call;
  }
  const timing = {
    started_at: new Date(Date.now() - durationMs).toISOString(),
    duration_us: durationMs * 1000,
  };
  return { ending: endingOf(error, skipsFailure(callout)), changes: [], errors: [], timing };
}

/** Gives a machine what came of its callout. False if that was cut short, so that the task has not ended. */
export async function takeResults(
  store: Store,
  machine: Machine,
  callout: Callout,
  run: NodeRun,
): Promise<boolean> {
  if (!callout.task.for_each) {
    if (run.status === 'interrupted') return false;
    machine.finishCall(await resultOf(store, callout, { ...run, output: await store.unpack(run.output) }));
    return true;
  }
  if (!run.trail) return false;
  const { journal, total, stoppedAt } = await store.unpack<LoopRecord>(run.trail);
  let next = 0;
  for await (const records of readJournal(store, journal, { through: stoppedAt })) {
    for (const { index, runs } of records) {
      if (index !== next++) return false;
      const result = await resultOf(store, callout, runs[0]);
      const isLast = next === total;
      // Only a handler that keeps killing its worker stops the loop where the fold would have gone on.
      const goesOn = machine.foldElement(
        index,
        total,
        index === stoppedAt && !isLast ? { ...result, fatal: true } : result,
      );
      if (goesOn && !isLast) continue;
      machine.finishFanOut();
      return true;
    }
    await breathe();
  }
  return false;
}
