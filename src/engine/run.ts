import type { Failure } from '../values/errors';
import type { List, Value, ValueObject } from '../values/value';
import type { LoopRecord } from './checkpoint';
import type { Dispatch, PlanNode } from './plan';
import type { Tallies } from './tally';

// The engine moves values without looking into them. So the same code serves an activity, where they
// are the values themselves, and a workflow, where the large ones are references into the store.

export interface Output {
  result: Value;
  metadata?: ValueObject;
  /** The result is a LoopResult. */
  loop?: true;
}

export type NodeStatus = 'completed' | 'completed_with_errors' | 'failed' | 'skipped';

/** What came of running one node once: at the top level, or for one item. */
export interface NodeRun {
  status: NodeStatus | 'interrupted';
  durationMs?: number;
  /** Only if there was more than one. */
  attempts?: number;
  error?: Failure;
  output?: Output;
  warnings?: string[];
  branch?: string;
  /** Skipped by its own `when`, so that the nodes after it still run. */
  leads?: true;
  /** The result is not due for this long. */
  holdMs?: number;
  /** By consumer: what this node, or the nodes in it, staged for an enclosing batch. */
  staged?: Record<string, List>;
  /** How the nodes inside it fared. */
  inner?: Tallies;
  /** The outputs of nodes inside it that later nodes can read. */
  exports?: Record<string, Output>;
  /** How a loop's items were mapped to Temporal. A loop that runs inside an activity has none. */
  dispatch?: Dispatch;
  trail?: LoopRecord;
  /** Only for an outermost loop. */
  items?: ItemCounts;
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

export interface ItemCounts {
  total: number;
  succeeded: number;
  failed: number;
}

export interface Item {
  index: number;
  value: Value;
  /** Only if the source is an object. */
  key?: string;
  /** Sets apart the idempotency keys of an item that a retry has replaced. */
  salt?: string;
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
}

export const SKIPPED: NodeRun = Object.freeze({ status: 'skipped' });
export const SKIPPED_BY_WHEN: NodeRun = Object.freeze({ status: 'skipped', leads: true });
export const INTERRUPTED: NodeRun = Object.freeze({ status: 'interrupted' });

/** Whether the node ends its scope: the item, the transaction or the run. */
export function isFatal(node: PlanNode, run: NodeRun): boolean {
  return run.status === 'failed' && node.onError === 'stopPipeline';
}

/** The items of the enclosing loops, outermost first. */
export function itemsOf(scope: Scope): Item[] {
  const items = scope.parent ? itemsOf(scope.parent) : [];
  if (scope.item) items.push(scope.item);
  return items;
}
