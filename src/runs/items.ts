import { entryNames, entryOf } from '../engine/outcome';
import type { LoopNode, PlanNode } from '../engine/plan';
import { SKIPPED, type NodeRun } from '../engine/run';
import { readJournal, type JournalFilter } from '../journal/journal';
import type { ItemRecord } from '../journal/records';
import { materialize } from '../values/collection';
import { asShown } from '../values/json';
import { FanfoldError } from '../values/errors';
import type { RunRecord } from './history/record';
import type { ItemFilter, ItemLine } from './types';

/** Where in nested loops a walk has come to. */
interface Position {
  path: number[];
  afterStop: boolean;
}

/** A line for each item that reached a For-Each or a body node, in index order. */
export async function* itemLines(
  record: RunRecord,
  name: string,
  filter: ItemFilter,
): AsyncIterable<ItemLine> {
  // A run that is waiting for a worker has started no item.
  if (!record.history.compiled && !record.history.endedAt) return;
  const nodes = record.pathTo(name);
  const innermost = nodes
    .slice(0, filter.asStep ? -1 : undefined)
    .findLastIndex((node) => node.kind === 'loop');
  if (innermost < 0)
    throw new FanfoldError(
      'NOT_FOUND',
      `"${name}" is neither a For-Each nor inside one, so it has no items.`,
    );
  const { historyDetail } = record.outline;
  if (historyDetail === 'minimal') {
    throw new FanfoldError(
      'NOT_KEPT',
      `The run "${record.id}" shows no items, since its historyDetail is minimal.`,
    );
  }

  function journalFilter(depth: number, { path }: Position): JournalFilter {
    const { from = 0, through = Infinity } = path.length ? {} : filter;
    if (depth < innermost) return { from, through };
    const { index, status } = filter;
    return {
      from: Math.max(from, index ?? 0),
      through: Math.min(through, index ?? Infinity),
      failedOnly: status === 'failed',
    };
  }

  async function* walk(
    depth: number,
    run: Partial<NodeRun> | undefined,
    at: Position,
  ): AsyncIterable<ItemLine> {
    const node = nodes[depth];
    if (node.kind === 'transaction')
      return yield* walk(depth + 1, runInside(node, run?.body, nodes[depth + 1]), at);
    if (node.kind !== 'loop' || !run?.trail) return;
    const { journal, total, stoppedAt = Infinity } = run.trail;
    for await (const items of readJournal(record.store, journal, journalFilter(depth, at))) {
      for (const item of items) {
        const position = {
          path: [...at.path, item.index],
          afterStop: at.afterStop || item.index > stoppedAt,
        };
        if (depth < innermost) {
          yield* walk(depth + 1, runInside(node, item.runs, nodes[depth + 1]), position);
          continue;
        }
        const itemRun = runFor(node, nodes.slice(depth + 1), item, total);
        if (filter.status && itemRun.status !== filter.status) continue;
        yield await lineOf(item, itemRun, position, historyDetail === 'full');
      }
    }
  }
  yield* walk(0, await record.runOf(nodes[0]), { path: [], afterStop: false });
}

function runInside(container: PlanNode, runs: NodeRun[] | undefined, node: PlanNode): NodeRun {
  return (container.kind !== 'step' && runs?.[container.body.indexOf(node)]) || SKIPPED;
}

/** How one item fared in the last of `inside`, or with none of those, in the loop as a whole. */
function runFor(loop: LoopNode, inside: PlanNode[], item: ItemRecord, total: number): NodeRun {
  const { error, fatal, durationMs, runs } = item;
  if (inside.length) {
    const outermost = runInside(loop, runs, inside[0]);
    return inside.slice(1).reduce((run, node, at) => runInside(inside[at], run.body, node), outermost);
  }
  const { _loop, ...result } = entryOf(entryNames(loop.body), item, total);
  return {
    status: error ? 'failed' : 'completed',
    error,
    durationMs,
    output: fatal ? undefined : { result },
  };
}

async function lineOf(
  record: ItemRecord,
  run: NodeRun,
  { path, afterStop }: Position,
  isFull: boolean,
): Promise<ItemLine> {
  const { index, item, attempts } = record;
  return {
    index,
    ...(path.length > 1 && { path }),
    status: run.status as ItemLine['status'],
    durationMs: run.durationMs ?? 0,
    attemptCount: run.status === 'skipped' ? 0 : Math.max(run.attempts ?? 1, attempts),
    ...(run.error && { error: run.error.message, code: run.error.code }),
    ...(afterStop && { afterStop }),
    ...(run.branch !== undefined && { branch: run.branch }),
    ...(item?.key !== undefined && { key: item.key }),
    ...(item && { item: asShown(await materialize(item.value)) }),
    ...(isFull && run.output && { output: asShown(await materialize(run.output.result)) }),
  };
}
