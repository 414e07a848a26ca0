import type { Failure } from '../values/errors';
import type { Dispatch, Graph } from './plan';
import type { NodeRun, NodeStatus } from './run';

/** How one node inside a loop fared over the items that were folded. */
export interface Tally {
  ran: number;
  failed: number;
  /** The highest index that it ran for, in the loop that holds this tally. */
  last: number;
  /** Its first failure, by the index in its own loop. */
  first?: { index?: number; message: string };
  /** It is a loop that ended `completed_with_errors` at least once. */
  tolerated?: true;
  /** It is a consumer whose commit failed. */
  commitError?: string;
  /** It is a loop, and this was its latest dispatch. */
  dispatch?: Dispatch;
}

export type Tallies = Record<string, Tally>;

/** The part of a NodeRun that tallies are made from. It holds no values, so it is cheap to keep waiting. */
export interface Mark {
  status: NodeRun['status'];
  error?: Pick<Failure, 'message'>;
  inner?: Tallies;
  /** A loop's End emitted. */
  emitted?: true;
  dispatch?: Dispatch;
}

const COMPLETED: Mark = Object.freeze({ status: 'completed' });

export function markOf({ status, error, inner, output, dispatch }: NodeRun): Mark {
  if (status === 'completed' && !inner) return COMPLETED;
  return { status, error, inner, emitted: output?.loop, dispatch };
}

/** Adds one pass over a graph. `index` is the item's, and is absent for the body of a transaction. */
export function addMarks(tallies: Tallies, graph: Graph, marks: Mark[], index?: number): void {
  const tallyOf = (name: string): Tally => {
    const tally = (tallies[name] ??= { ran: 0, failed: 0, last: 0 });
    tally.last = index ?? 0;
    return tally;
  };
  for (let position = 0; position < graph.length; position++) {
    const node = graph[position];
    const { status, error, inner, emitted, dispatch } = marks[position];
    if (status === 'skipped') continue;

    const tally = tallyOf(node.name);
    tally.ran++;
    if (dispatch) tally.dispatch = dispatch;
    if (status === 'completed_with_errors') tally.tolerated = true;
    if (status === 'failed') {
      tally.failed++;
      tally.first ??= { index, message: error!.message };
    }
    if (emitted && node.kind === 'loop') tallyOf(node.end).ran++;
    for (const name in inner) merge(tallyOf(name), inner[name], index);
  }
}

function merge(
  into: Tally,
  { ran, failed, first, tolerated, commitError, dispatch }: Tally,
  index?: number,
): void {
  into.ran += ran;
  into.failed += failed;
  if (first) into.first ??= { index: first.index ?? index, message: first.message };
  if (dispatch) into.dispatch = dispatch;
  if (tolerated) into.tolerated = true;
  if (commitError) into.commitError ??= commitError;
}

export function statusOf(tally: Tally | undefined): { status: NodeStatus; error?: string } {
  if (tally?.commitError) return { status: 'failed', error: tally.commitError };
  if (!tally?.ran) return { status: 'skipped' };
  const { ran, failed, first, tolerated } = tally;
  if (!first) return { status: tolerated ? 'completed_with_errors' : 'completed' };
  return {
    status: failed === ran ? 'failed' : 'completed_with_errors',
    error:
      first.index === undefined
        ? first.message
        : `Failed for ${failed} of ${ran} items (first: item ${first.index}: ${first.message})`,
  };
}
