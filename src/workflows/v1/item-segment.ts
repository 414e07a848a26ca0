import { CancellationScope, sleep, workflowInfo } from '@temporalio/workflow';
import type { FoldState } from '../../engine/loop/fold';
import type { Work } from '../../engine/loop/driver';
import type { Item, Outcome } from '../../engine/run';
import { local } from '../proxies';
import { attemptItem } from '../item-attempt';
import type { LoopState } from '../loop-state';
import { Driver } from './driver';
import { OrderedFold } from './fold';

const PAGES_IN_A_TASK = 8;
const CHILD_BYTES_IN_A_TASK = 512 * 1024;

/** Runs items as activities or as children, until they are done or this workflow's history is long. */
export async function replayItems(state: LoopState): Promise<void> {
  const { job, loop, control, items, opened } = state;
  const { checkpoint, total } = opened;
  const fold = new OrderedFold(loop, JSON.parse(JSON.stringify(checkpoint.fold)) as FoldState);
  const pace = { ...checkpoint.pace };
  const finished: [Item, Outcome][] = [];
  const context = { job, loop, opened, loopId: workflowInfo().workflowId, control, items };

  async function* entries(): AsyncIterable<Work[]> {
    for (let [from, pages] = [checkpoint.fold.next, 0]; from < total;) {
      if (++pages % PAGES_IN_A_TASK === 0) await sleep(1, { summary: 'Yield' });
      const page = await local(`Read items from ${from}`).readEntries(job, loop.name, opened, from);
      from += page.length;
      yield page;
    }
  }

  const mostStarts =
    opened.dispatch === 'child' ? CHILD_BYTES_IN_A_TASK / JSON.stringify(loop).length : Infinity;
  let task = { at: 0, starts: 0 };
  const thisTask = (): typeof task => {
    const at = workflowInfo().historyLength;
    return task.at === at ? task : (task = { at, starts: 0 });
  };

  const hasMoved = (): boolean => driver.reached > 0 || fold.state.next > checkpoint.fold.next;
  const driver: Driver = new Driver(loop.policy, fold, pace, {
    async attempt(item, made, waitMs) {
      thisTask().starts++;
      const { ratePerSecond, concurrency: slots } = loop.policy;
      const scope = new CancellationScope({ cancellable: true, parent: items });
      return (
        await scope.run(() =>
          attemptItem(context, { ...item, made }, { waitMs: waitMs || undefined, ratePerSecond, slots }),
        )
      ).outcome;
    },
    record: (item, outcome) => void finished.push([item, outcome]),
    ready: () => !control.paused && thisTask().starts < mostStarts,
    closing: () => items.consideredCancelled || (workflowInfo().continueAsNewSuggested && hasMoved()),
    interrupted: () => items.consideredCancelled,
  });
  state.hasLostItems = true;
  try {
    await driver.run(entries());
  } finally {
    const reached = { ...checkpoint, fold: fold.state, pace };
    opened.checkpoint = (
      await local('Save outcomes').saveOutcomes(job, loop.name, reached, finished)
    ).checkpoint;
    state.hasLostItems = false;
  }
}
