import type { Allowance, Pace } from './admission';
import type { JournalState } from './loop-record';
import type { Range } from './ranges';
import type { Span } from './spans';
import type { Suspicion } from './suspicion';

// A loop runs its items in lanes. A lane is one driver in one place: an activity under `chunk`, and otherwise
// a workflow. The loop gives orders, and each lane reports. Both say how things stand, not what has changed,
// so one that is repeated or overtaken does no harm.

/** What a loop says to its lanes. */
export interface Orders {
  /** Later orders have higher numbers. */
  number: number;
  paused: boolean;
  heldUntil: number;
  heldBy?: string;
  /** The loop is certain to stop at this index or before it. */
  bound?: number;
  /** There are items that no lane has been given. */
  hasMore: boolean;
  /** Where the items that are granted have their records, if they have any. */
  journal: JournalState;
  suspicion?: Suspicion;
  lanes: Record<string, LaneOrders>;
}

export interface LaneOrders extends Allowance {
  /** The number of its latest report that the loop has. */
  heard: number;
  /** The slots that are kept for it. They go to others only once it reports that it does without them. */
  reserved: number;
  /** The latest ranges that it was given, until it has taken them. */
  grant?: { number: number; ranges: Range[] };
  /** The values of `inOrderBy` that have an item in flight in another lane. */
  busy?: string[];
  closing?: true;
}

/** What a lane says to its loop. */
export interface LaneReport {
  lane: string;
  number: number;
  /** The number of the orders that it follows. */
  follows: number;
  /** The most slots that it may have in use under those. */
  needs: number;
  /** The number of the latest grant that it has taken. */
  granted: number;
  /** How many more items it asks for. */
  wants: number;
  /** Set once it starts no more items: what it keeps. The rest of its ranges go back to the loop. */
  keeps?: Range[];
  busy?: string[];
  /** Of the items that it has finished and not handed in. */
  progress: LaneProgress;
  isOutOfBudget: boolean;
  pace: Pace;
}

export interface LaneProgress {
  succeeded: number;
  failed: number;
  spent: number;
  /** Only if errors can stop the loop. */
  spans: Span[];
}
