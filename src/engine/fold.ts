import type { Failure } from '../values/errors';
import type { LoopNode, LoopPolicy } from './plan';
import type { Outcome } from './run';
import { addMarks, markOf, type Mark, type Tallies } from './tally';

/** All that the fold needs of an outcome. */
export interface Digest {
  index: number;
  marks: Mark[];
  error?: Failure;
  fatal?: Failure;
}

/** The fold of every item below `next`. Its size does not depend on how many those are. */
export interface FoldState {
  next: number;
  successCount: number;
  errorCount: number;
  /** The highest index that reached the End. */
  lastAtEnd?: number;
  tallies: Tallies;
  /** Set once an error has stopped the loop. */
  stop?: { index: number; reason: string; cause: Failure };
}

export function emptyFold(): FoldState {
  return { next: 0, successCount: 0, errorCount: 0, tallies: {} };
}

export function digestOf({ index, runs, error, fatal }: Outcome): Digest {
  return { index, marks: runs.map(markOf), error, fatal };
}

/** Why the loop stops at this failed item, if it does. */
function stopReason(policy: LoopPolicy, { index, fatal }: Digest, failed: number): string | undefined {
  const { maxErrorCount, errorThresholdPercent: percent, errorThresholdMinItems } = policy;
  if (policy.stopOnFirst) return fatal && `stopped on first error (item ${index})`;
  if (maxErrorCount && failed >= maxErrorCount) return `max error count reached (${maxErrorCount})`;
  const processed = index + 1;
  if (percent && processed >= errorThresholdMinItems && failed * 100 > percent * processed) {
    return `error threshold exceeded (${percent}%)`;
  }
}

/** Takes outcomes in any order and folds them in index order, so that timing never changes a result. */
export class Fold {
  private readonly waiting = new Map<number, Digest>();
  /** The failures among those waiting, in index order. Kept only if they can stop the loop. */
  private readonly failures: Digest[] = [];
  /** The loop is certain to stop at this index or before it. */
  private bound: number;

  constructor(
    private readonly loop: LoopNode,
    readonly state: FoldState,
  ) {
    this.bound = state.stop?.index ?? Infinity;
  }

  /** Whether the item can still count toward the result. */
  admits(index: number): boolean {
    return index <= this.bound;
  }

  add(digest: Digest): void {
    const { state, waiting } = this;
    if (state.stop) return;
    if (digest.index !== state.next) {
      waiting.set(digest.index, digest);
      if (digest.error) this.foresee(digest);
      return;
    }
    for (let ready: Digest | undefined = digest; ready && !state.stop; ready = waiting.get(state.next)) {
      waiting.delete(ready.index);
      if (this.failures[0] === ready) this.failures.shift();
      this.count(ready);
      const reason = ready.error && stopReason(this.loop.policy, ready, state.errorCount);
      if (reason) {
        state.stop = { index: ready.index, reason, cause: ready.fatal ?? ready.error! };
        this.bound = ready.index;
      }
    }
    if (digest.error && !state.stop) this.foresee();
  }

  /** Counts an item whatever came before it, as after a timeout or a Stop. Call it in index order. */
  count({ index, marks, error, fatal }: Digest): void {
    const { state } = this;
    state.next = index + 1;
    if (error) state.errorCount++;
    else state.successCount++;
    if (!fatal) state.lastAtEnd = index;
    addMarks(state.tallies, this.loop.body, marks, index);
  }

  /** A stop is certain if it comes even when every unfinished item succeeds. */
  private foresee(failure?: Digest): void {
    const { policy } = this.loop;
    if (!policy.stopOnFirst && !policy.maxErrorCount && !policy.errorThresholdPercent) return;
    if (failure) {
      this.failures.splice(this.failures.findLastIndex(({ index }) => index < failure.index) + 1, 0, failure);
    }
    const stopping = this.failures.find((digest, at) =>
      stopReason(policy, digest, this.state.errorCount + at + 1),
    );
    if (stopping) this.bound = Math.min(this.bound, stopping.index);
  }
}
