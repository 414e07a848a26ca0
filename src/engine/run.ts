import type { Failure } from '../platform/values/errors';
import type { List, Value, ValueObject } from '../platform/values/value';
import type { Exchange } from './loop/health';
import type { Change, ItemPast, LoopRecord, Origin } from './loop/loop-record';
import type { CallKind, Dispatch, PlanNode } from './plan';
import type { NodeStatus, RunEnding, Shortfall } from './status';
import type { Tallies } from './loop/tally';
import type { DryCounts } from './dry-counts';
import type { Covered } from './coverage';

// The engine moves values without looking into them. So the same code serves an activity, where they
// are the values themselves, and a workflow, where the large ones are references into the store.

export interface Output {
  result: Value;
  metadata?: ValueObject;
  /** The bytes that the result was read from, if a later node may pass it on whole. */
  original?: Value;
  /** The result is a LoopResult. */
  loop?: true;
  /** The node failed. Only the nodes after it see this. */
  error?: Failure;
}

export type { NodeStatus, Shortfall };

/** What came of running one node once: at the top level, or for one item. */
export interface NodeRun {
  status: RunEnding;
  durationMs?: number;
  /** Only if there was more than one. */
  attempts?: number;
  error?: Failure;
  output?: Output;
  /** What it sent, if it failed or the history is full. One that many rows shared is a key in the store. */
  request?: ValueObject | string;
  dryRun?: DryCounts;
  warnings?: string[];
  branch?: string;
  /** Skipped by its own `when`, so that the nodes after it still run. */
  leads?: true;
  /** It is a write, or holds one, that was skipped because of a loop before it. It `leads` too. */
  heldBack?: Shortfall;
  /** It ends its item without an error, for this reason. */
  skips?: string;
  /** The result is not due for this long. */
  holdMs?: number;
  /** How long it had waited before its item was suspended. */
  waitedMs?: number;
  /** It is `interrupted` only in that its item is suspended until then. */
  resumesAt?: number;
  /** It is a write that was sent again although it may have taken effect, or it holds one. */
  resent?: true;
  /** It got no answer, and a retry was told to take it as done. */
  settled?: true;
  /** It has the result of the call that another step made for its key of `once`. */
  shared?: true;
  /** It is a write that had succeeded before this attempt. */
  reused?: true;
  /** Its request has changed since then, and a retry was told to keep its first result. */
  kept?: true;
  /** Its request was one too many under `concurrency: auto`, which its loop has yet to hear. */
  crowded?: true;
  /** The run whose turn it is at this loop's memory. */
  waitsFor?: string;
  /** It has no result yet, and is to run again once `holdMs` has passed. */
  again?: true;
  /** By consumer: what this node, or the nodes in it, staged for an enclosing batch. */
  staged?: Record<string, List>;
  /** How the nodes inside it fared. */
  inner?: Tallies;
  /** The outputs of nodes inside it that later nodes can read. */
  exports?: Record<string, Output>;
  /** How a loop's items were mapped to Temporal. A loop that runs inside an activity has none. */
  dispatch?: Dispatch;
  trail?: LoopRecord;
  /** It is a loop that ended with items left. */
  partial?: true;
  /** For a loop with failed items. A loop with no `spelling` does not say. */
  itemsFailed?: 'some' | 'all';
  /** The name of this loop, or of one in this transaction, if a trial left some of its items out. */
  cutByTrial?: string;
  /** Only for an outermost loop. */
  items?: ItemCounts;
  /** For a loop with a budget. */
  spent?: number;
  /** A transaction's runs, by position in its body. */
  body?: NodeRun[];
  /** The key under which a transaction's run is stored. Naming it here keeps it from being pruned. */
  receipt?: string;
  /** For a top-level cumulative consumer: the rows that it was given, in this run and in those that it repairs. */
  inserted?: Inserted[];
}

export interface Inserted {
  /** A digest of where the rows went. */
  target: string;
  rows: List;
}

/** A loop that remembers also counts how its source has changed. */
export interface ItemCounts extends Partial<Record<Change, number>> {
  total: number;
  succeeded: number;
  failed: number;
  skipped?: number;
  /** They were in flight at a Stop or a timeout, and so may have had an effect. */
  interrupted?: number;
  /** They had a write sent again that may have taken effect already. */
  resent?: number;
  /** They had begun when an earlier item stopped the loop, and count as neither succeeded nor failed. */
  afterStop?: number;
}

/** What a step sent, with long values as hashes. It is enough to tell whether another request differs, and where. */
export interface RequestDigest {
  [field: string]: string | RequestDigest;
}

/** The rows that shared a bulk request: its key, and how many they were. */
export type Group = [key: string, size: number];

/** All that one node has done for one item, over all attempts, crashes and retries. The run itself is an item too. */
export interface Step extends Settlement {
  /**
   * What became of the request under its present key. Absent if it is known to have had no effect. One that is `sent`
   * got no answer, and one that is `unknown` has failed its item for that.
   */
  state?: 'sent' | 'unknown' | 'done';
  kind?: CallKind;
  request?: RequestDigest;
  /** What a replay gives. */
  run?: NodeRun;
  /** It is done, but is not replayed: it runs again when its item does. */
  isDue?: true;
  /** It was done before its item last failed. */
  isFromBefore?: true;
  /** Outside loops: it was done by an unfinished run that had the same input. */
  isOfOtherRun?: true;
  /** It is done, and a loop that its `when` reads has been repaired since. */
  isStale?: true;
  /** It has reported on a loop that left something to repair, so it may have news to tell. */
  hasReported?: true;
  resent?: true;
  /** How often it has had a new key. */
  renewals?: number;
  /** Outside loops: the execution that first sent it, which its key is made of. */
  origin?: string;
  /** What `now()` and `$execution` gave it. */
  now?: number;
  execution?: ValueObject;
  group?: Group;
  /** When it first found its server down, and in which execution. */
  missed?: Exchange & { execution: string };
  wait?: { since: number; until: number; again?: true };
  /** The steps of a function, in the order that they began. Each has its own `repeat`. */
  steps?: Steps;
  repeat?: PlanNode['repeat'];
  /** For a step of a function: the one whose end it followed. */
  after?: string;
  /** It has an effect to undo: the outputs that its undo sees. */
  undo?: Record<string, Output>;
  isUndoing?: true;
  /** When it took effect. */
  at?: number;
  /** For an inner loop: the records of its items. */
  items?: PriorLoop;
  /** For an inner loop: how a retry goes on from those. */
  repair?: ItemRepair;
}

/** What a person has said to do with a step that could not go on by itself. */
export interface Settlement {
  /** If its outcome is unknown. */
  unknown?: 'resend' | 'done';
  /** If it has succeeded, and its request has changed since. */
  changed?: 'resend' | 'keep';
}

export type Steps = Record<string, Step>;

/** What a retry asks of a loop's items. Those that succeeded are reused. */
export interface ItemRepair extends Settlement {
  /** The pipeline, or an item around them, was corrected. Only the records of an earlier release need that. */
  corrected?: true;
  /** Only the failures with these codes run again, and only the items at these paths. */
  codes?: string[];
  only?: string[];
  /** Corrected items, by their path of indexes from this loop down and the name of their own loop: `8.3:Lines`. */
  values?: Record<string, Value>;
}

export interface PriorLoop {
  /** The body's nodes by the positions that they have in the journal. */
  names: string[];
  trail: LoopRecord;
  /** For an outermost loop. */
  repair?: ItemRepair;
}

/** How far an unfinished item has come. */
export interface ItemProgress {
  /** The attempts that have failed. */
  made?: number;
  /** When the first began, and when the next is due. */
  since?: number;
  dueAt?: number;
  /** It is suspended in a wait, so what is due is the rest of the same attempt. */
  isWaiting?: true;
  steps?: Steps;
  /** How many records it has had. The latest counts. */
  revision?: number;
  /** It began in this run. Otherwise its record is one that a retry took over. */
  hasBegun?: true;
}

export interface Item extends ItemProgress, ItemPast {
  index: number;
  value: Value;
  /** From `itemKey`, or else from a source that is an object. */
  key?: string;
  /** Sets apart the idempotency keys of all its steps. */
  salt?: string;

  /** What `inOrderBy` gives for it. */
  order?: string;
  /** Why it cannot start. */
  fault?: Failure;
}

/** What a node can see. */
export interface Scope {
  /** The scope of the enclosing loop or transaction node. */
  parent?: Scope;
  /** Set in a loop's body. */
  item?: Item;
  total?: number;
  outputs: Record<string, Output>;
  /** The outputs that led here. A root has none, and takes the item or else its parent's input. */
  input?: Output[];
  /** The node has run before in this attempt, and asked to run again. */
  isAgain?: true;
  /** The node reports on a loop that has left something to repair. */
  reports?: true;
  /** In `finally`: `$run`. */
  run?: ValueObject;
  /** It is the scope of a loop that has `concurrency: auto`. */
  isAuto?: true;
}

/** What came of an item that was not interrupted. */
export interface Outcome {
  index: number;
  attempts: number;
  durationMs: number;
  /** By position in the body. */
  runs: NodeRun[];
  /** The first failure, its message led by the node's name. With one, the item counts as failed. */
  error?: Failure;
  /** What kept the item from reaching the End. Retries go by this. */
  fatal?: Failure;
  /** Why it was skipped. It then counts as neither a success nor an error. */
  skipped?: string;
  /** The item with the same key, in whose favour `onDuplicate` skipped it. */
  duplicateOf?: number;
  /** What it counts toward the loop's budget. */
  cost?: number;
  /** One of its writes was sent again although it may have taken effect. */
  resent?: true;
  /** How the nodes that undid its steps fared. */
  undone?: Tallies;
}

/** An item that failed, as it waits for another run. */
export interface CarriedItem {
  /** From `itemKey`. */
  key: string;
  value: Value;
  /** Its name in a source that is an object. */
  member?: string;
  origin: Origin;
  /** Absent if only items inside it failed. */
  error?: Failure;
  steps?: Steps;
  /** By cumulative consumer: which of its rows are committed already, with 0 for its own index. */
  committed?: Record<string, Covered>;
}

export const SKIPPED: NodeRun = Object.freeze({ status: 'skipped' });
export const SKIPPED_BY_WHEN: NodeRun = Object.freeze({ status: 'skipped', leads: true });
export const INTERRUPTED: NodeRun = Object.freeze({ status: 'interrupted' });

/** Whether the node ends its scope: the item, the transaction or the run. */
export function isFatal(node: PlanNode, run: NodeRun): boolean {
  return run.status === 'failed' && node.onError === 'stopPipeline' && !node.handled;
}

/** The items of the enclosing loops, outermost first. */
export function itemsOf(scope: Scope): Item[] {
  const items = scope.parent ? itemsOf(scope.parent) : [];
  if (scope.item) items.push(scope.item);
  return items;
}
