import type { Packed } from '../values/packed';
import type { Value } from '../values/value';

export const ACCUMULATOR_WORKFLOW = 'accumulate';
/** Takes `Entry[]` and gives an `Answer` for each. */
export const ADD_UPDATE = 'add';
/** Takes an entry's key and gives its `Answer` as it now stands, or null if the key is not known. */
export const ANSWER_QUERY = 'answer';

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

export interface AccumulatorActivities {
  /** Puts values in the store, and gives one reference to them all. */
  sealValues(values: Packed<Value>[]): Promise<Packed<unknown>>;
}
