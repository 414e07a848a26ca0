import type { Packed } from '../platform/values/packed';
import type { Value } from '../platform/values/value';
import type { Kept } from './kept';

/** A value for a `buffer` or an `aggregator`, with the node's settings, which may change between runs. */
export interface Entry {
  key: string;
  value: Packed<Value>;
  size: number;
  maxWaitMs?: number;
  waits: boolean;
}

/** Consecutive values of a flush: either the values, or a range of a sealed array of them. */
export type Slice = { values: Packed<Value>[] } | { sealed: Packed<unknown>; from: number; to: number };

/** The flush that an entry receives, or else when the oldest value that is still held was added. */
export type Answer = { flush: Slice[] } | { openedAt: number };

/** More than twice the items that a crash can repeat in a loop of the highest concurrency. */
const REMEMBERED_KEYS = 5000;

/** Positions in the log, the end excluded. */
type Range = [from: number, to: number];

/** What became of an entry: the flush that it received, that it waits for one, or (0) that it receives none. */
type Receipt = Range | 'waits' | 0;

/** All the values ever added form one log, of which only what may still be asked for is kept. */
export interface LogState {
  version: 1;
  segments: { range: Range; sealed: Packed<unknown> }[];
  /** The values after the last segment. */
  tail: Packed<Value>[];
  length: number;
  /** The values from here on are in no flush yet. */
  flushed: number;
  openedAt: number;
  /** Oldest first. */
  receipts: [key: string, receipt: Receipt][];
}

const EMPTY: LogState = {
  version: 1,
  segments: [],
  tail: [],
  length: 0,
  flushed: 0,
  openedAt: 0,
  receipts: [],
};

/**
 * The state of one `buffer` or `aggregator`. It flushes only in answer to an entry, never on a timer of its
 * own: a flush with nobody there to receive it would be lost.
 */
export class AccumulatorLog implements Kept {
  private readonly state: Omit<LogState, 'receipts'>;
  private readonly receipts: Map<string, Receipt>;
  private waiting: string[];

  constructor({ receipts, ...state }: LogState = EMPTY) {
    this.state = { ...state, segments: [...state.segments], tail: [...state.tail] };
    this.receipts = new Map(receipts);
    this.waiting = receipts.filter(([, receipt]) => receipt === 'waits').map(([key]) => key);
  }

  get tail(): Packed<Value>[] {
    return [...this.state.tail];
  }

  get tailLength(): number {
    return this.state.tail.length;
  }

  /** An entry that waits is sent again when its `maxWaitMs` has passed, and then causes the flush. */
  apply({ key, value, size, maxWaitMs, waits }: Entry, now: number): Answer {
    const { state, receipts } = this;
    const isNew = !receipts.has(key);
    if (isNew) {
      if (state.length === state.flushed) state.openedAt = now;
      state.tail.push(value);
      state.length++;
      receipts.set(key, waits ? 'waits' : 0);
      if (waits) this.waiting.push(key);
    }
    const isDue = state.length - state.flushed >= size || now - state.openedAt >= (maxWaitMs ?? Infinity);
    if (isDue && (isNew || receipts.get(key) === 'waits')) this.flush(key);
    return this.answer(key)!;
  }

  answer(key: string): Answer | null {
    const receipt = this.receipts.get(key);
    if (receipt === undefined) return null;
    return Array.isArray(receipt) ? { flush: this.slices(receipt) } : { openedAt: this.state.openedAt };
  }

  /** Replaces the first values of the tail with the reference that they were stored under. */
  seal(count: number, sealed: Packed<unknown>): void {
    const { segments, tail, length } = this.state;
    const from = length - tail.length;
    segments.push({ range: [from, from + count], sealed });
    tail.splice(0, count);
  }

  /** The state to go on from. It forgets the oldest keys, and the values that only their flushes held. */
  checkpoint(rememberedKeys = REMEMBERED_KEYS): LogState {
    const forgotten = this.receipts.size - rememberedKeys;
    const receipts = [...this.receipts].filter(([, receipt], at) => at >= forgotten || receipt === 'waits');
    const oldest = receipts.reduce(
      (least, [, receipt]) => (Array.isArray(receipt) ? Math.min(least, receipt[0]) : least),
      this.state.flushed,
    );
    return {
      ...this.state,
      segments: this.state.segments.filter(({ range }) => range[1] > oldest),
      receipts,
    };
  }

  private flush(cause: string): void {
    const range: Range = [this.state.flushed, this.state.length];
    for (const key of [...this.waiting, cause]) {
      // An entry that has waited long must still be remembered when it next asks.
      this.receipts.delete(key);
      this.receipts.set(key, range);
    }
    this.waiting = [];
    this.state.flushed = this.state.length;
  }

  private slices([from, to]: Range): Slice[] {
    const { segments, tail, length } = this.state;
    const slices: Slice[] = segments
      .filter(({ range }) => range[0] < to && from < range[1])
      .map(({ range: [start, end], sealed }) => ({
        sealed,
        from: Math.max(from, start) - start,
        to: Math.min(to, end) - start,
      }));
    const start = length - tail.length;
    if (to > start) slices.push({ values: tail.slice(Math.max(0, from - start), to - start) });
    return slices;
  }
}
