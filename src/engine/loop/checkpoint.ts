import type { Packed } from '../../platform/values/packed';
import type { Pace } from './admission';
import type { Claim } from './claims';
import { emptyFold, type FoldState } from './fold';
import type { JournalState, Live } from './loop-record';

/** Earlier versions are read as they are. The fold of version 1 holds just the items below `next`. */
export const CHECKPOINT_VERSION = 3;

/** All that a loop, or one of its lanes, needs in order to go on. Its size does not depend on the number of items. */
export interface Checkpoint {
  version: number;
  fold: FoldState;
  pace: Pace;
  /** An item with a final record here does not run again, whether or not the fold has come to it. */
  journal: JournalState;
  /** Only a lane that is still running has any. */
  claims?: Claim[];
  counts: Live['counts'];
  samples: Packed<Live['samples']>;
}

export function firstCheckpoint(): Checkpoint {
  return {
    version: CHECKPOINT_VERSION,
    fold: emptyFold(),
    pace: { nextStartAt: 0, heldUntil: 0 },
    journal: { pages: [], tail: '' },
    counts: {},
    samples: {},
  };
}
