import type { Failure } from '../../platform/values/errors';
import type { LoopNode, LoopPolicy } from '../plan';
import type { Outcome } from '../run';
import { canStop, failedSpan, insertSpan, mergeSpans, skippedSpan, stopBound, type Span } from './spans';
import { addMarks, addTallies, markOf, type Mark, type Tallies } from './tally';

/** All that the fold needs of an outcome. It holds no values. */
export interface Summary extends Pick<
  Outcome,
  'index' | 'error' | 'fatal' | 'skipped' | 'cost' | 'undone' | 'resent'
> {
  marks: Mark[];
}

/** The sum of some finished items. Its size does not depend on how many those are. */
export interface FoldState {
  /** Every item below this index is among them. */
  next: number;
  /** Which they are. Version 1 has none, since it held just the items below `next`. */
  spans?: Span[];
  successCount: number;
  errorCount: number;
  skippedCount?: number;
  resentCount?: number;
  /** The sum of their costs. */
  spent?: number;
  /** The highest index that reached the End. */
  lastAtEnd?: number;
  tallies: Tallies;
  /** Where errors stopped the loop. The sum then ends at that item. */
  stop?: { index: number; reason: string; cause: Failure };
}

export function emptyFold(): FoldState {
  return { next: 0, spans: [], successCount: 0, errorCount: 0, tallies: {} };
}

export function summarize({ index, runs, error, fatal, skipped, cost, undone, resent }: Outcome): Summary {
  return { index, marks: runs.map(markOf), error, fatal, skipped, cost, undone, resent };
}

export function spansIn({ spans, next, errorCount }: FoldState): Span[] {
  return spans ?? (next ? [[0, next, { failed: errorCount, skipped: 0, peaks: [] }]] : []);
}

/** The sum of two folds that have no item in common. */
export function mergeFolds(policy: LoopPolicy, a: FoldState, b: FoldState): FoldState {
  const spans = mergeSpans(policy, spansIn(a), spansIn(b));
  const lastAtEnd = Math.max(a.lastAtEnd ?? -1, b.lastAtEnd ?? -1);
  const tallies: Tallies = {};
  for (const part of [a, b]) addTallies(tallies, part.tallies);
  return {
    next: spans[0]?.[0] === 0 ? spans[0][1] : 0,
    spans,
    successCount: a.successCount + b.successCount,
    errorCount: a.errorCount + b.errorCount,
    skippedCount: (a.skippedCount ?? 0) + (b.skippedCount ?? 0) || undefined,
    resentCount: (a.resentCount ?? 0) + (b.resentCount ?? 0) || undefined,
    spent: addCost(a.spent, b.spent),
    lastAtEnd: lastAtEnd < 0 ? undefined : lastAtEnd,
    tallies,
    stop: a.stop,
  };
}

/** Rounded, so that ten costs of 0.1 reach a budget of 1, in whatever order they come. */
export function addCost(spent = 0, cost = 0): number {
  return Number((spent + cost).toPrecision(15));
}

export function firstErrorReason(path: number[]): string {
  return `stopped on first error (item ${path.join('.')})`;
}

/** Why the loop stops at this item, if it does. `state` is the fold of the items up to it, itself included. */
export function stopAt(policy: LoopPolicy, state: FoldState, item: Summary): FoldState['stop'] {
  const { maxErrorCount, errorThresholdPercent: percent, errorThresholdMinItems } = policy;
  const { index, error, fatal } = item;
  if (!error) return undefined;
  const stop = (reason: string): FoldState['stop'] => ({ index, reason, cause: fatal ?? error });
  const [failed, processed] = [state.errorCount, state.errorCount + state.successCount];
  if (policy.stopOnFirst) return fatal && stop(firstErrorReason([index]));
  if (maxErrorCount && failed >= maxErrorCount) return stop(`max error count reached (${maxErrorCount})`);
  if (percent && processed >= errorThresholdMinItems && failed * 100 > percent * processed) {
    return stop(`error threshold exceeded (${percent}%)`);
  }
}

/** Sums up outcomes. The order in which they come changes nothing, so timing never changes a result. */
export class Fold {
  /** The loop is certain to stop at this index or before it. */
  bound = Infinity;
  private spans: Span[];
  private watches = false;

  /** `others` are the items that were folded elsewhere. They count only toward a stop. */
  constructor(
    private readonly loop: LoopNode,
    public state: FoldState = emptyFold(),
    private others: Span[] = [],
  ) {
    this.spans = state.spans = [...spansIn(state)];
    if (state.errorCount || others.some(([, , detail]) => detail?.failed)) this.watch();
  }

  add({ index, marks, error, fatal, skipped, cost, undone, resent }: Summary): void {
    const { state, spans, loop } = this;
    let span: Span = [index, index + 1];
    if (error) {
      state.errorCount++;
      span = failedSpan(index, fatal !== undefined);
    } else if (skipped !== undefined) {
      state.skippedCount = (state.skippedCount ?? 0) + 1;
      span = skippedSpan(index);
    } else {
      state.successCount++;
    }
    if (resent) state.resentCount = (state.resentCount ?? 0) + 1;
    if (cost) state.spent = addCost(state.spent, cost);
    if (!fatal && skipped === undefined) state.lastAtEnd = Math.max(state.lastAtEnd ?? 0, index);
    addMarks(state.tallies, loop.body, marks, index);
    if (undone) addTallies(state.tallies, undone, index);
    insertSpan(loop.policy, spans, span);
    if (spans[0][0] === 0) state.next = spans[0][1];
    if (error || this.watches) this.watch();
  }

  /** Gives the sum so far, and begins a new one. */
  handOver(): FoldState {
    const { state } = this;
    this.others = mergeSpans(this.loop.policy, this.others, this.spans);
    this.state = emptyFold();
    this.spans = this.state.spans!;
    return state;
  }

  private watch(): void {
    const { policy } = this.loop;
    this.watches = canStop(policy);
    if (this.watches) this.bound = stopBound(policy, mergeSpans(policy, this.others, this.spans));
  }
}
