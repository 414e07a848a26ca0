import type { Checkpoint, Source } from '../engine/checkpoint';
import type { Dispatch, LoopNode } from '../engine/plan';
import type { Item, Outcome, Scope } from '../engine/run';
import type { Interruption } from '../engine/verdict';
import type { Packed } from '../values/packed';

// What a loop's workflows and activities say to each other. See pipeline.ts on changing it.

/** Where a node, or an item of a loop, runs. The scope's values are packed, and so may its parent be. */
export interface NodeTask {
  job: string;
  node: string;
  scope: Scope;
}

/** The argument of `runLoop`. */
export interface LoopInput {
  job: string;
  loop: LoopNode;
  scope: Scope;
  paused: boolean;
  /** When the pipeline's timeout comes, so that the loop can tell it from a Stop. */
  runDeadline?: { at: number; limitMs: number };
  /** The run was interrupted before the loop began, so no item is to start. */
  interruption?: Interruption;
  /** Set by continue-as-new. */
  continued?: { startedAt: number; opened: OpenedLoop; caution?: Caution };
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
}

export interface ChunkInput {
  job: string;
  node: string;
  opened: OpenedLoop;
  caution?: Caution;
}

/** The argument of `runItem`. */
export interface ItemInput extends Pick<LoopInput, 'job' | 'loop' | 'paused'> {
  /** It has the item. */
  scope: Scope;
  /** The attempts made so far. */
  made: number;
  /** How long until the item's slot under the rate limit. */
  waitMs?: number;
}

/** What came of an item's activity or child workflow. A failed one has it as the details of its failure. */
export interface ItemResult {
  kind: 'item';
  item: Item;
  /** Absent if the item was interrupted. */
  outcome?: Outcome;
}

/** A chunk's heartbeat details and its result, and the result of saving the outcomes of other dispatches. */
export interface Progress {
  kind: 'progress';
  checkpoint: Checkpoint;
  inFlight: number;
  /** Every item below this index has been started. */
  reached: number;
  /** This suspect is the only item in flight. */
  alone?: number;
}

/** What the next chunk must know of lost workers. */
export interface Caution {
  /** The worker was last lost on an item below this index. Until there, every item is checkpointed. */
  below: number;
  /** It was lost there twice, so those items run one at a time. */
  suspect?: true;
  /** This item lost its worker while it ran alone. */
  guilty?: number;
  /** Losses in a row before any item was known to have started. */
  idleLosses?: number;
}

/** A memo field of a loop. It tells a cancelled chunk to finish its items, rather than to interrupt them. */
export const DRAINING_MEMO = 'draining';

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
