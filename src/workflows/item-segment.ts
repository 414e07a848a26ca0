import { CancellationScope, condition, metricMeter, sleep, workflowInfo } from '@temporalio/workflow';
import type { Clock } from '../engine/clock';
import { Fold, type FoldState } from '../engine/fold';
import { LoopDriver, type Entry } from '../engine/loop';
import { failedOutcome } from '../engine/outcome';
import type { Item, Outcome } from '../engine/run';
import { childId, summaryOf } from '../protocol/ids';
import { ITEMS_METRIC, type ItemResult } from '../protocol/loop';
import { detailsOf, guarded, local } from './activities';
import { causeOf } from './failures';
import type { runItem } from './item';
import type { LoopState } from './loop-state';

// One workflow task's commands must fit in 4 MB.
const PAGES_IN_A_TASK = 8;
const CHILD_BYTES_IN_A_TASK = 512 * 1024;

/** A server fires only a few timers a second for one workflow, so under a rate limit items wait for themselves. */
const LEAD_MS = 600;

const clock: Clock = {
  now: () => Date.now(),
  random: () => Math.random(),
  async until(holds, timeoutMs) {
    if (!holds()) await (timeoutMs === undefined ? condition(holds) : condition(holds, timeoutMs));
  },
  // Temporal looks at every condition after every event.
  notify() {},
};

/** Runs items as activities or as children, until they are done or this workflow's history is long. */
export async function runItems(state: LoopState, onOutcome: () => void): Promise<void> {
  const { job, loop, control, items, opened } = state;
  const { checkpoint, total } = opened;
  const fold = new Fold(loop, JSON.parse(JSON.stringify(checkpoint.fold)) as FoldState);
  const pace = { ...checkpoint.pace };
  const finished: [Item, Outcome][] = [];
  const counter = metricMeter.createCounter(ITEMS_METRIC);
  state.fold = fold.state;

  async function* entries(): AsyncIterable<Entry[]> {
    for (let [from, pages] = [checkpoint.fold.next, 0]; from < total;) {
      // Items that a retry passes over start nothing, so nothing else would end a task before it is too large.
      if (++pages % PAGES_IN_A_TASK === 0) await sleep(1, { summary: 'Yield' });
      const page = await local(`Read items from ${from}`).readEntries(job, opened, from);
      from += page.length;
      yield page;
    }
  }

  // Each child is given the loop's plan. Its start brings the next task, in which more can start.
  const mostStarts =
    opened.dispatch === 'child' ? CHILD_BYTES_IN_A_TASK / JSON.stringify(loop).length : Infinity;
  let task = { at: 0, starts: 0 };
  const thisTask = (): typeof task => {
    const at = workflowInfo().historyLength;
    return task.at === at ? task : (task = { at, starts: 0 });
  };

  const hasMoved = (): boolean => driver.reached > 0 || fold.state.next > checkpoint.fold.next;
  const driver: LoopDriver = new LoopDriver(loop.policy, fold, pace, {
    clock,
    leadMs: LEAD_MS,
    attempt(item, made, waitMs) {
      thisTask().starts++;
      return new CancellationScope({ cancellable: true, parent: items }).run(() =>
        attemptItem(state, item, made, waitMs || undefined),
      );
    },
    record(item, outcome) {
      finished.push([item, outcome]);
      counter.add(1, { loop: loop.name, status: outcome.error ? 'failed' : 'completed' });
      onOutcome();
    },
    ready: () => !control.paused && thisTask().starts < mostStarts,
    closing: () => items.consideredCancelled || (workflowInfo().continueAsNewSuggested && hasMoved()),
    interrupted: () => items.consideredCancelled,
  });
  try {
    await driver.run(entries());
  } finally {
    // Even if the engine has failed, a retry must know what has finished.
    const reached = { ...checkpoint, fold: fold.state, pace };
    const saved = await local('Save outcomes').saveOutcomes(job, loop.name, reached, finished);
    state.opened = { ...opened, checkpoint: saved.checkpoint };
    state.fold = undefined;
  }
}

async function attemptItem(
  { job, loop, control, items, opened }: LoopState,
  item: Item,
  made: number,
  waitMs: number | undefined,
): Promise<Outcome | undefined> {
  const scope = { parent: opened.scope, item, total: opened.total, outputs: {} };
  const summary = `${loop.name} [${item.index}]`;

  if (opened.dispatch === 'activity') {
    // Temporal's retries would not pass through the rate limit, so under one the driver makes them.
    const policy = loop.policy.ratePerSecond ? undefined : loop.policy.itemRetry;
    const result = await guarded(
      { summary, policy, made, atOnce: Math.min(loop.policy.concurrency, opened.total) },
      (activities, tries) =>
        activities.runItem({ job, node: loop.name, scope }, tries, { retries: policy !== undefined, waitMs }),
    );
    return result?.outcome;
  }

  const options = {
    workflowId: childId(workflowInfo().workflowId, item.index),
    staticSummary: summaryOf(summary),
  };
  try {
    const { outcome } = await control.runChild<typeof runItem>('runItem', options, {
      job,
      loop,
      scope,
      made,
      waitMs,
    });
    if (outcome || items.consideredCancelled) return outcome;
  } catch (error) {
    const details = detailsOf<{ result?: ItemResult }>(error);
    if (details?.result) return details.result.outcome;
    if (items.consideredCancelled) return undefined;
    if (causeOf(error).code === 'STORE') throw error;
    return failedOutcome(loop.body, item.index, made + 1, causeOf(error));
  }
  return failedOutcome(loop.body, item.index, made + 1, {
    code: 'STOPPED',
    message: 'it was cancelled in Temporal',
  });
}
