import type { Pace } from '../engine/loop/admission';
import type { Checkpoint } from '../engine/loop/checkpoint';
import type { LanesState } from '../engine/loop/lanes';
import type { Source } from '../engine/loop/loop-record';
import type { LaneReport, Orders } from '../engine/loop/orders';
import type { Undone } from '../engine/outcome';
import type { Dispatch, LoopLimits, LoopNode } from '../engine/plan';
import type { Range } from '../engine/loop/ranges';
import type { Item, ItemProgress, Outcome, Scope, Step, Steps } from '../engine/run';
import type { Span } from '../engine/loop/spans';
import type { Loss } from '../engine/loop/suspicion';
import type { Interruption } from '../engine/loop/verdict';
import type { Failure } from '../platform/values/errors';
import type { Packed } from '../platform/values/packed';
import type { Inherited } from './control';

// What a loop's workflows and activities say to each other. See pipeline.ts on changing it.

/** The code with which a worker turns a shared lane away, since it has one of that loop already. */
export const WORKER_TAKEN = 'WORKER_TAKEN';

/** A node to run, or an item of a loop. The scope's values are packed, and so may its parent be. */
export interface NodeTask {
  job: string;
  node: string;
  scope: Scope;
  /** The workflow id of the outermost loop around it, whose pause and `Retry-After` it obeys. */
  outermost?: string;
  /** Its item's attempt has done nothing yet, so a pause holds it as it would a new one. */
  beginsItem?: boolean;
  /** For a local activity: the record of the node, or of the whole item. */
  steps?: Steps;
}

/** The argument of `runLoop`. */
export interface LoopInput extends Inherited, Omit<NodeTask, 'node' | 'beginsItem'> {
  loop: LoopNode;
  /** For an inner loop: its record in the outer item. */
  step?: Step;
  /** When the pipeline's timeout comes, so that the loop can tell it from a Stop. */
  runDeadline?: { at: number; limitMs: number };
  /** The run was interrupted before the loop began, so no item is to start. */
  interruption?: Interruption;
  /** Set by continue-as-new. */
  continued?: { startedAt: number; opened: OpenedLoop; lanes?: LanesState };
}

/** A loop whose source has been read. */
export interface OpenedLoop {
  kind: 'opened';
  total: number;
  dispatch: Dispatch;
  source: Packed<Source>;
  /** The loop's own scope, packed as a whole, since every item is given it. */
  scope: Scope;
  checkpoint: Checkpoint;
  /** As its templates gave them. Version 1 has only those of the policy. */
  limits?: LoopLimits;
  /** The items that a retry of only some failures does not run. */
  leftOut?: Range[];
  /** That of its source. */
  removedFrom?: number;
}

/** The argument of `runLane`, and of the activity that runs a lane under `chunk`. */
export interface LaneInput extends Pick<NodeTask, 'job' | 'node'>, Pick<Inherited, 'lostAfterMs'> {
  kind: 'lane';
  name: string;
  shared: boolean;
  /** The workflow ids of its loop, and of the outermost one. */
  loopId: string;
  outermost: string;
  /** Only `runLane` is given it. */
  loop?: LoopNode;
  opened: Omit<OpenedLoop, 'checkpoint'>;
  /** The items that other lanes have finished. */
  others: Span[];
  pace: Pace;
  orders: Orders;
}

/** The argument of `runItem`. */
export interface ItemInput extends Inherited, Omit<NodeTask, 'node'> {
  loop: LoopNode;
  /** The attempts made so far. */
  made: number;
  steps?: Steps;
  /** How long until the item's slot under the rate limit. */
  waitMs?: number;
}

/** What came of an item's activity or child workflow. A failed one has it as the details of its failure. */
export interface ItemResult {
  kind: 'item';
  item: Item;
  /** Absent if the item was interrupted. */
  outcome?: Outcome;
  steps?: Steps;
  /** It was interrupted before it began. */
  isUntouched?: true;
  /** Set if it is suspended in a wait. */
  waiting?: Pick<ItemProgress, 'made' | 'since' | 'dueAt' | 'isWaiting'>;
}

export interface UndoResult extends Undone {
  kind: 'undone';
  steps?: Steps;
}

/** What a lane has finished: a chunk's heartbeat details and its result, or the result of saving outcomes. */
export interface Progress extends Pick<Loss, 'reached' | 'alone'> {
  kind: 'progress';
  checkpoint: Checkpoint;
  inFlight: number;
}

/** A lane's checkpoint has become part of its loop's. */
export interface Merged {
  kind: 'merged';
  checkpoint: Checkpoint;
}

/** Takes `Orders`, from a loop to a lane that is a workflow. */
export const ORDERS_SIGNAL = 'orders';
/** Takes a `LaneMessage`, from a lane to its loop. */
export const LANE_SIGNAL = 'lane';

export interface LaneMessage {
  lane: string;
  report?: LaneReport;
  /** The items that it has finished since it last handed any in. */
  checkpoint?: Checkpoint;
  /** Set in its last message. */
  end?: {
    loss?: Loss;
    /** The engine failed, as when a stored page is missing. */
    failure?: Failure;
    /** Some items have finished that are in no checkpoint. */
    hasLostItems?: true;
  };
}

/** A counter of finished items, by `loop` and `status`. */
export const ITEMS_METRIC = 'fanfold_items';

export const PROGRESS_QUERY = 'progress';

export interface LoopProgress {
  total: number;
  succeeded: number;
  failed: number;
  dispatch: Dispatch;
  paused: boolean;
}
