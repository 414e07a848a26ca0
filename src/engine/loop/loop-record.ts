import type { List, Value, ValueObject } from '../../platform/values/value';
import type { Covered } from '../coverage';
import type { RunEnding } from '../status';

/** What a watcher sees of a loop. */
export interface Live {
  /** By body node: how many items it has completed and failed. */
  counts: Record<string, [completed: number, failed: number]>;
  /** By body node: its lowest iterations, and its highest so far. */
  samples: Record<string, { first: Sample[]; last: Sample }>;
}

/** One iteration of one node, in full. */
export interface Sample {
  /** The indexes from the loop that holds the sample down to the node's own. */
  path: number[];
  status: RunEnding;
  output: Value;
  error?: string;
}

/** The record of a loop's items, in the order that they were written. See journal/journal.ts. */
export interface JournalState {
  /** The key of a stored list of the pages before `pages`. */
  earlier?: string;
  /** The highest index in those earlier pages. */
  earlierHighest?: number;
  pages: JournalPage[];
  /** The records that do not fill a page yet, as JSON with commas between. */
  tail: string;
}

export type JournalPage = [key: string, lowest: number, highest: number, failed: number];

/** Where a carried item first ran, which its idempotency keys are made of. */
export type Origin = [lineage: string, index: number];

export type Change = 'added' | 'changed' | 'unchanged' | 'removed';

/** What an item takes over from earlier runs. */
export interface ItemPast {
  origin?: Origin;
  /** Under `remember`. */
  change?: Change;
  previous?: { item: Value; results: ValueObject };
  /** For one that is removed: its key, and whether it had never succeeded as a whole. */
  key?: string;
  isNew?: true;
}

/** A loop's items, fixed before the first of them starts. */
export interface Source {
  items: List;
  /** Each element is `[key, value]`, since the source was an object. */
  keyed?: true;
  /** A trial has left out the items after these. */
  isCut?: true;

  /** For each of its first items: an `ItemPast`, or null. */
  past?: List;
  /** For an inner loop whose items have moved or gone: how many it has ever had. */
  numbered?: number;
  /** The table that it was joined with, which a run that continues this one builds on. */
  table?: string;
  /** Under `remember`: how it differs from what was remembered, and the index from which its items are keys that are gone. */
  changes?: Record<Change, number>;
  removedFrom?: number;
  /** Set if it was joined with what earlier runs did. */
  carried?: {
    /** What version 2 had in the place of `past`. */
    origins?: List;
    /** By cumulative consumer: the items whose rows those runs committed. */
    committed: Record<string, Covered>;
  };
  /** By index: the items that a retry has corrected. */
  replaced?: Record<number, { value: Value; salt?: string }>;
  /** Sets apart the idempotency keys of an inner loop that was undone as a whole. */
  salt?: string;
  /** How often an inner loop's commits have had new keys, since rows that they held were corrected. */
  renewals?: number;
}

/** What a finished loop leaves for the history, the live view and a retry. */
export interface LoopRecord {
  total: number;
  journal: JournalState;
  /** The item at which errors stopped the loop. Any past it are `afterStop`. */
  stoppedAt?: number;
  live?: Live;
  /** Version 1 has it only for an outermost loop. */
  source?: Source;
  /** By cumulative consumer: the items whose rows are committed. */
  committed?: Record<string, Covered>;
}
