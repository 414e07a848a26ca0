import type { Packed } from '../values/packed';
import type { List, Value } from '../values/value';
import type { Covered } from './coverage';
import type { FoldState } from './fold';
import type { Live } from './live';
import type { Pace } from './pace';

export const CHECKPOINT_VERSION = 1;

/** All that a loop needs in order to go on. Its size does not depend on the number of items. */
export interface Checkpoint {
  version: typeof CHECKPOINT_VERSION;
  fold: FoldState;
  pace: Pace;
  journal: JournalState;
  /** By body node: how many items it has completed and failed, folded or not. */
  counts: Record<string, [completed: number, failed: number]>;
  samples: Packed<Live['samples']>;
}

/** The record of every finished item, in the order that they finished. See store/journal.ts. */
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

/** A loop's items, fixed before the first of them starts. */
export interface Source {
  items: List;
  /** Each element is `[key, value]`, since the source was an object. */
  keyed?: true;
  /** By index: the items that a retry has corrected. */
  replaced?: Record<number, { value: Value; salt: string }>;
}

/** What a finished loop leaves for the history, the live view and a retry. */
export interface LoopRecord {
  total: number;
  journal: JournalState;
  /** The item at which errors stopped the loop. Any past it are `afterStop`. */
  stoppedAt?: number;
  live?: Live;
  /** Only for an outermost loop. */
  source?: Source;
  /** By cumulative consumer: the items whose rows are committed. */
  committed?: Record<string, Covered>;
}
