import type { Failure } from '../../platform/values/errors';
import { type DryCounts, addDryCounts } from '../dry-counts';
import type { Dispatch, Graph } from '../plan';
import type { NodeStatus, RunEnding, Shortfall } from '../status';

/** How one node inside a loop fared over the items that were folded. */
export interface Tally {
  ran: number;
  failed: number;
  /** The highest index that it ran for, in the loop that holds this tally. */
  last: number;
  /** Its first failure: in its own loop at `index`, and in the loop that holds this tally `at`. */
  first?: { index?: number; at?: number; message: string };
  /** A few of the things that it warned of. */
  warnings?: string[];
  /** It is a loop that ended `completed_with_errors` at least once. */
  tolerated?: true;
  /** It is a loop, and so often every one of its items failed. */
  allFailed?: number;
  /** It is a write that was held back at least once. */
  heldBack?: Shortfall;
  /** It is a consumer whose commit failed. */
  commitError?: string;
  /** It is a loop, and this was its latest dispatch. */
  dispatch?: Dispatch;
  dryRun?: DryCounts;
}

export type Tallies = Record<string, Tally>;

/** The part of a NodeRun that tallies are made from. It holds no values, so it is cheap to keep waiting. */
export interface Mark {
  status: RunEnding;
  error?: Pick<Failure, 'message'>;
  inner?: Tallies;
  /** A loop's End emitted. */
  emitted?: true;
  itemsFailed?: 'some' | 'all';
  heldBack?: Shortfall;
  dispatch?: Dispatch;
  warnings?: string[];
  dryRun?: DryCounts;
}

const MOST_WARNINGS = 3;
const COMPLETED: Mark = Object.freeze({ status: 'completed' });

export function markOf({
  status,
  error,
  inner,
  output,
  dispatch,
  warnings,
  heldBack,
  dryRun,
  itemsFailed,
}: Mark & { output?: { loop?: true } }): Mark {
  if (status === 'completed' && !inner && !warnings && !dryRun) return COMPLETED;
  return { status, error, inner, emitted: output?.loop, dispatch, warnings, dryRun, heldBack, itemsFailed };
}

function tallyFor(tallies: Tallies, name: string, index = 0): Tally {
  const tally = (tallies[name] ??= { ran: 0, failed: 0, last: 0 });
  if (index > tally.last) tally.last = index;
  return tally;
}

/** Of several causes one is kept, and the order in which items end has no say in which. */
function noteHeldBack(tally: Tally, shortfall: Shortfall): void {
  const textOf = ({ cause, loop }: Shortfall): string => `${cause} ${loop}`;
  if (!tally.heldBack || textOf(shortfall) < textOf(tally.heldBack)) tally.heldBack = shortfall;
}

/** Adds one pass over a graph. `index` is the item's, and is absent for the body of a transaction. */
export function addMarks(tallies: Tallies, graph: Graph, marks: Mark[], index?: number): void {
  for (let position = 0; position < graph.length; position++) {
    const node = graph[position];
    const mark = marks[position];
    if (mark.dryRun)
      addTallies(
        tallies,
        { [node.name]: { ran: 0, failed: 0, last: 0, dryRun: mark.dryRun } },
        mark.status === 'skipped' ? 0 : index,
      );
    if (mark.heldBack) noteHeldBack(tallyFor(tallies, node.name), mark.heldBack);
    if (mark.status === 'skipped') continue;
    if (mark === COMPLETED) {
      tallyFor(tallies, node.name, index).ran++;
      continue;
    }
    const { status, error, inner, emitted, dispatch, warnings } = mark;
    const own: Tally = { ran: 1, failed: 0, last: 0, dispatch, warnings };
    if (status === 'completed_with_errors') own.tolerated = true;
    if (mark.itemsFailed === 'all') own.allFailed = 1;
    if (status === 'failed') Object.assign(own, { failed: 1, first: { message: error!.message } });
    addTallies(tallies, { [node.name]: own, ...inner }, index);
    if (emitted && node.kind === 'loop') tallyFor(tallies, node.end, index).ran++;
  }
}

/** Adds the tallies of what ran inside the item at `index`, or with no index, those of other items of the same loop. */
export function addTallies(tallies: Tallies, more: Tallies, index?: number): void {
  for (const [
    name,
    { ran, failed, last, first, tolerated, allFailed, commitError, dispatch, warnings, dryRun, heldBack },
  ] of Object.entries(more)) {
    const into = tallyFor(tallies, name, index ?? last);
    into.ran += ran;
    into.failed += failed;
    const at = index ?? first?.at;
    if (first && (!into.first || (at ?? -1) < (into.first.at ?? -1)))
      into.first = { index: first.index ?? index, at, message: first.message };
    if (dispatch && (!into.dispatch || into.last === (index ?? last))) into.dispatch = dispatch;
    if (dryRun) into.dryRun = addDryCounts(into.dryRun, dryRun);
    if (tolerated) into.tolerated = true;
    if (allFailed) into.allFailed = (into.allFailed ?? 0) + allFailed;
    if (heldBack) noteHeldBack(into, heldBack);
    if (commitError) into.commitError ??= commitError;
    if (warnings)
      into.warnings = [...new Set([...(into.warnings ?? []), ...warnings])].sort().slice(0, MOST_WARNINGS);
  }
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
