import { stopAt, type FoldState, type Summary } from '../../engine/loop/fold';
import type { LoopNode } from '../../engine/plan';
import { addMarks } from '../../engine/loop/tally';

/** Folds outcomes in index order, and keeps those that come early waiting. */
export class OrderedFold {
  private readonly waiting = new Map<number, Summary>();
  /** The failures among those waiting, in index order. */
  private readonly failures: Summary[] = [];
  private bound: number;

  constructor(
    private readonly loop: LoopNode,
    readonly state: FoldState,
  ) {
    this.bound = state.stop?.index ?? Infinity;
  }

  admits(index: number): boolean {
    return index <= this.bound;
  }

  add(summary: Summary): void {
    const { state, waiting, failures, loop } = this;
    if (state.stop) return;
    waiting.set(summary.index, summary);
    if (summary.error)
      failures.splice(failures.findLastIndex(({ index }) => index < summary.index) + 1, 0, summary);
    for (let ready = waiting.get(state.next); ready && !state.stop; ready = waiting.get(state.next)) {
      waiting.delete(state.next++);
      if (ready.error) failures.shift();
      state[ready.error ? 'errorCount' : 'successCount']++;
      if (!ready.fatal) state.lastAtEnd = ready.index;
      addMarks(state.tallies, loop.body, ready.marks, ready.index);
      state.stop = stopAt(loop.policy, state, ready);
    }
    const stopping =
      summary.error && !state.stop ? failures.find((failure, at) => this.wouldStop(failure, at)) : undefined;
    this.bound = state.stop?.index ?? Math.min(this.bound, stopping?.index ?? Infinity);
  }

  private wouldStop(failure: Summary, earlier: number): boolean {
    const errorCount = this.state.errorCount + earlier + 1;
    const successCount = failure.index + 1 - errorCount;
    return stopAt(this.loop.policy, { ...this.state, errorCount, successCount }, failure) !== undefined;
  }
}
