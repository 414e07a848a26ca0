import { entryNames, entryOf, reachesEnd } from '../../engine/outcome';
import type { LoopNode, PlanNode } from '../../engine/plan';
import { INTERRUPTED, SKIPPED, type Item, type NodeRun } from '../../engine/run';
import { reasonFor } from '../../engine/shortfall';
import { readJournal, type JournalFilter } from '../../engine/log/journal';
import type { ItemRecord } from '../../engine/log/records';
import { SourceReader } from '../../engine/log/source-reader';
import { materialize } from '../../platform/values/collection';
import { asShown } from '../../platform/values/json';
import { FanfoldError } from '../../platform/values/errors';
import type { Json } from '../../platform/values/value';
import { hasCause } from './errors';
import type { RunRecord } from './history/record';
import { holdsText, itemTest } from './item-search';
import type { ItemFilter, ItemLine } from './item-lines';
import { shownRequest } from './requests';
import { itemRef } from './item-ref';

/** Where in nested loops a walk has come to. */
interface Position {
  path: number[];
  afterStop: boolean;
  /** An undo has taken back what the node did there. */
  undone: boolean;
}

/** A line for each item that reached a For-Each or a body node, in index order. */
export async function* itemLines(
  record: RunRecord,
  name: string,
  filter: ItemFilter,
): AsyncIterable<ItemLine> {
  const satisfies = filter.where === undefined ? undefined : itemTest(filter.where);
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

  // While a loop is open, an unfinished item is only under way.
  const hasEnded = record.history.ended.has(nodes[0].name);

  const { key, code, cause } = filter;
  const text = filter.text?.toLowerCase();
  const isSearch = satisfies !== undefined || text !== undefined;
  const readsSource = filter.withItems === true || key !== undefined || isSearch;
  // Without an `itemKey`, the only keys are those of a source that is an object, and records lack them.
  const recordsHaveKeys =
    key !== undefined &&
    (await record.manifest())!.plan.sources[nodes[innermost].name].perItem?.itemKey !== undefined;

  const filtersRuns = filter.status || filter.resent || code !== undefined || cause !== undefined;
  const isWanted = ({ status, resent, error }: NodeRun): boolean =>
    (!filter.status || status === filter.status) &&
    (!filter.resent || resent === true) &&
    (code === undefined || error?.code === code) &&
    (cause === undefined || (error !== undefined && hasCause(name, error, cause)));

  function journalFilter(depth: number, { path }: Position): JournalFilter {
    const { from = 0, through = Infinity } = path.length ? {} : filter;
    if (depth < innermost) return { from, through, unfinished: true };
    const { index, status } = filter;
    return {
      from: Math.max(from, index ?? 0),
      through: Math.min(through, index ?? Infinity),
      key: recordsHaveKeys ? key : undefined,
      // A node may fail without failing its item, if an edge handles that.
      failedOnly:
        (status === 'failed' || code !== undefined || cause !== undefined) &&
        !nodes.slice(innermost + 1).some(({ handled }) => handled),
      unfinished: status === 'interrupted' && hasEnded,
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
    const { journal, total, source, stoppedAt = Infinity } = run.trail;
    const reader = readsSource && source ? new SourceReader(source) : undefined;
    const inside = nodes.slice(depth + 1);
    const positionOf = (item: ItemRecord): Position => ({
      path: [...at.path, item.index],
      afterStop: at.afterStop || item.index > stoppedAt,
      undone: at.undone || nodes.some((each) => isUndone(each, item)),
    });
    for await (const items of readJournal(record.store, journal, journalFilter(depth, at))) {
      // A search turns down nearly every item, so for those this awaits nothing and builds little.
      for (const item of items) {
        if (depth < innermost) {
          const inner = nodes[depth + 1];
          const run = item.progress
            ? { trail: item.steps?.[inner.name]?.items?.trail }
            : runInside(node, item.runs, inner);
          yield* walk(depth + 1, run, positionOf(item));
          continue;
        }
        if (item.progress && !item.progress.hasBegun) continue;
        if (filtersRuns && !isWanted(runFor(node, inside, item, total))) continue;
        const read = item.item ?? reader?.at(item.index);
        const found = keyed(item, read instanceof Promise ? await read : read);
        if (key !== undefined && (item.key ?? found?.key) !== key) continue;
        if (isSearch && !found) throw sourceNotKept(node);
        const holds = satisfies?.(found!, at.path) ?? true;
        if (!(holds instanceof Promise ? await holds : holds)) continue;
        const itemRun = runFor(node, inside, item, total);
        const line = await lineOf(
          { ...item, item: found },
          itemRun,
          positionOf(item),
          historyDetail === 'full',
        );
        if (itemRun.request)
          line.request = await shownRequest(record.store, itemRun.request, { run: record.id, node: name });
        if (item.error ?? itemRun.error)
          line.itemRef = itemRef(record.history.runId, node.name, [...at.path, item.index].join('.'));
        if (text === undefined || holdsText([line.key, line.error, line.reason, line.item] as Json[], text))
          yield line;
      }
    }
  }
  yield* walk(0, await record.runOf(nodes[0]), { path: [], afterStop: false, undone: false });
}

function isUndone({ undo = [] }: PlanNode, { undone }: ItemRecord): boolean {
  const tallies = undone ? undo.flatMap(({ name }) => undone[name] ?? []) : [];
  return tallies.length > 0 && tallies.every(({ failed }) => !failed);
}

function keyed({ key }: ItemRecord, item: Item | undefined): Item | undefined {
  return item && key !== undefined ? { index: item.index, value: item.value, key } : item;
}

function sourceNotKept({ name }: LoopNode): FanfoldError {
  return new FanfoldError(
    'NOT_FOUND',
    `The release that stored this run kept only the failed items of the inner loop "${name}". Search those, or its outer loop.`,
  );
}

function runInside(container: PlanNode, runs: NodeRun[] | undefined, node: PlanNode): NodeRun {
  return (container.kind !== 'step' && runs?.[container.body.indexOf(node)]) || SKIPPED;
}

/** How one item fared in the last of `inside`, or with none of those, in the loop as a whole. */
function runFor(loop: LoopNode, inside: PlanNode[], item: ItemRecord, total: number): NodeRun {
  const { error, skipped, durationMs, runs } = item;
  if (item.progress) return INTERRUPTED;
  if (inside.length) {
    const outermost = runInside(loop, runs, inside[0]);
    return inside.slice(1).reduce((run, node, at) => runInside(inside[at], run.body, node), outermost);
  }
  const { _loop, ...result } = entryOf(entryNames(loop.body), item, total);
  return {
    status: error ? 'failed' : skipped === undefined ? 'completed' : 'skipped',
    skips: skipped,
    resent: item.resent,
    settled: runs.some(({ settled }) => settled) || undefined,
    error,
    durationMs,
    output: reachesEnd(item) ? { result } : undefined,
  };
}

async function lineOf(
  record: ItemRecord,
  run: NodeRun,
  { path, afterStop, undone }: Position,
  isFull: boolean,
): Promise<ItemLine> {
  const { index, item, progress, key = item?.key } = record;
  const attempts = progress ? (progress.made ?? 0) + 1 : record.attempts;
  return {
    index,
    ...(path.length > 1 && { path }),
    status: run.status as ItemLine['status'],
    durationMs: run.durationMs ?? 0,
    attemptCount: run.status === 'skipped' ? 0 : Math.max(run.attempts ?? 1, attempts),
    ...(run.error && { error: run.error.message, code: run.error.code }),
    ...(afterStop && { afterStop }),
    ...(run.resent && { resent: true }),
    ...(run.settled && { settled: true }),
    ...((run.reused ?? run.shared) && { reused: true }),
    ...(record.change && { change: record.change }),
    ...(undone && run.status === 'completed' && { undone }),
    ...(run.branch !== undefined && { branch: run.branch }),
    ...(run.heldBack && { reason: reasonFor(run.heldBack) }),
    ...(run.skips !== undefined && { reason: run.skips }),
    ...(key !== undefined && { key }),
    ...(item && { item: asShown(await materialize(item.value)) }),
    ...(isFull && run.output && { output: asShown(await materialize(run.output.result)) }),
  };
}
