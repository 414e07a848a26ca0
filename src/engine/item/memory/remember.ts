import type { ConsumerDefinition } from '../../../nodes/define';
import { withSorters } from '../../../platform/store/sorter';
import { pagesOf, mapList } from '../../../platform/values/collection';
import { FanfoldError } from '../../../platform/values/errors';
import type { Value, Awaitable, List, ValueObject } from '../../../platform/values/value';
import { type Ending, endingsOf } from '../../log/endings';
import type { Source, ItemPast } from '../../loop/loop-record';
import { duplicateOutcome } from '../../outcome';
import { keptUnder, type LoopNode, type PlanNode } from '../../plan';
import { SKIPPED, type Outcome, type Steps, type NodeRun, type Scope } from '../../run';
import { mayHaveEffect, hasInnerFailure } from '../../steps';
import type { Call } from '../call';
import { idOf } from '../digest';
import type { Job } from '../job';
import { evaluatePerItem } from '../per-item';
import type { Reopened } from '../reopen';
import { Identities } from './identity';
import { join, type Match, type Joined } from './join';
import { Start } from './start';
import { type Entry, entryIn, type TableRow, rowOf, withRows } from './table';
import { MemoryKeeper, type LoopMemory, obstacleToRetry } from './turns';

/** A source may always lack so many keys. */
const FEW_REMOVED = 10;
const MAX_REMOVED_PERCENT = 10;

function keeperOf({ services, plan }: Job): MemoryKeeper {
  return new MemoryKeeper(services.environment.keepers, services.store, keptUnder(plan));
}

/** Takes the run's turn at a loop's memory. It gives the memory, whose `holder` is set if it is another run's turn. */
export async function takeTurn(job: Job, { name }: LoopNode): Promise<LoopMemory> {
  const { id, execution, lineage, repair, again, dryRun } = job.manifest;
  const ownLoops = job.plan.outline.graph.flatMap((node) =>
    node.kind === 'loop' && node.policy.remember ? node.name : [],
  );
  let memory: LoopMemory = {};
  await keeperOf(job).update(async (memories) => {
    const { holder, ...kept } = memories[name] ?? {};
    const isOthers = holder && holder.execution !== execution;
    memory = isOthers && (await job.services.isOpen(holder)) ? { holder } : kept;
    if (memory.holder) return undefined;

    const renamed =
      !kept.table &&
      !kept.writer &&
      Object.keys(memories).find((loop) => !ownLoops.includes(loop) && memories[loop].table);
    const state = `fanfold state ${JSON.stringify(job.plan.outline.name)}`;
    const refusal =
      (repair?.loops[name] && obstacleToRetry(name, memories[name], lineage)) ||
      (isOthers &&
        holder.lineage !== lineage &&
        !again &&
        `the run ${holder.id} ended before it could remember its items. "fanfold retry ${holder.id}" does that, and --again goes on without them`) ||
      (renamed &&
        `it remembers nothing, but "${renamed}" did. Move that with ${state} --move ${JSON.stringify(`${renamed}=${name}`)}, or drop it with --forget-loop ${JSON.stringify(renamed)}`);
    if (refusal) throw new FanfoldError('MEMORY', refusal);
    return dryRun ? undefined : { ...memories, [name]: { ...kept, holder: { id, execution, lineage } } };
  });
  return memory;
}

/** Ends the run's turn, if it still has it. `change` gives the new table from the old. */
export function endTurn(
  job: Job,
  { name }: LoopNode,
  change?: (table?: string) => Promise<string | undefined>,
): Promise<void> {
  return keeperOf(job).update(async (memories) => {
    const { holder, ...kept } = memories[name] ?? {};
    if (holder?.execution !== job.manifest.execution) return undefined;
    return { ...memories, [name]: change ? { table: await change(kept.table), writer: holder } : kept };
  });
}

/** Starts a loop with only what is new, changed, unfinished or gone left to run. */
export function startFromMemory(call: Call, fresh: Source, table: string | undefined): Promise<Reopened> {
  const { job } = call.context;
  const { store } = job.services;
  const loop = call.prepared.node as LoopNode;
  const removalNodes = loop.body.filter(({ onRemoval }) => onRemoval).map(({ name }) => name);
  const removes = removalNodes.length > 0 && !loop.policy.carryOver && job.manifest.limit === undefined;
  const changes = { added: 0, changed: 0, unchanged: 0, removed: 0 };
  const notRun = loop.body.map(() => SKIPPED);
  const skipped = (index: number, reason: string): Outcome => ({
    index,
    attempts: 1,
    durationMs: 0,
    runs: notRun,
    skipped: reason,
  });

  return join(call, fresh, table, async (joined) => {
    const source: Source = { ...fresh, changes };
    const total = fresh.items.length;
    const removed = removes && joined.absentCount ? await removedEntries(call, total, joined) : [];
    if (removed.length) {
      const elementOf = (value: Value): Value => {
        const { key, previous, unfinished } = value as Entry;
        const item = unfinished ? unfinished.value : previous!.item;
        return fresh.keyed ? [key!, item] : item;
      };
      const pages = async function* (): AsyncIterable<Value[]> {
        yield* pagesOf(fresh.items);
        yield* pagesOf(mapList(removed, elementOf));
      };
      Object.assign(source, { items: await store.collect(pages()), removedFrom: total });
    }
    const start = new Start(job, loop, source);

    function takeItem(match: Match): Awaitable<void> {
      const { index, isSame, entry, duplicateOf } = match;
      if (duplicateOf !== undefined) return start.finish(match, duplicateOutcome(loop, index, duplicateOf));
      const { previous, unfinished } = entry ?? {};
      // A key that is back needs nothing, unless its removal got somewhere.
      const hasWork = unfinished?.isRemoval
        ? !previous || removalNodes.some((name) => mayHaveEffect(unfinished.steps?.[name]))
        : unfinished;
      const change = isSame && !hasWork && !job.manifest.again ? 'unchanged' : previous ? 'changed' : 'added';
      changes[change]++;
      if (change === 'unchanged') return start.finish(match, skipped(index, change), { change });
      start.run(match, { previous, change }, unfinished?.isRemoval && previous ? undefined : unfinished);
    }

    function takeRemoved({ key, previous, unfinished }: Entry): Awaitable<void> {
      const match = { index: total + changes.removed++, key, isSame: true };
      const results = { ...previous?.results, ...resultsIn(loop, unfinished?.steps) };
      if (!Object.keys(results).length)
        return start.finish(match, skipped(match.index, 'no call had succeeded for it'), {
          change: 'removed',
        });
      const past: ItemPast = {
        key,
        change: 'removed',
        previous: { item: previous?.item ?? unfinished!.value, results },
        isNew: !previous || undefined,
      };
      start.run(match, past, unfinished?.isRemoval || !previous ? unfinished : undefined);
    }

    return start.build(async function* () {
      for await (const page of joined.matches) {
        for (const match of page) {
          const taking = takeItem(match);
          if (taking) await taking;
        }
        yield start.nextPage();
      }
      for await (const page of pagesOf(removed)) {
        for (const entry of page) await takeRemoved(entry as Entry);
        yield start.nextPage();
      }
    });
  });
}

/** The entries whose keys the source lacks. An export that is empty or cut off must not remove them all. */
async function removedEntries(
  { context: { job }, prepared, scope }: Call,
  total: number,
  { absent, absentCount, rowCount }: Joined,
): Promise<List> {
  const { store } = job.services;
  const isGiven = prepared.source.perItem!.maxRemovedPercent !== undefined;
  const percent = isGiven
    ? await evaluatePerItem(job, prepared.node as LoopNode, 'maxRemovedPercent', scope)
    : MAX_REMOVED_PERCENT;
  if (typeof percent !== 'number' || percent < 0 || percent > 100)
    throw new FanfoldError(
      'EXPRESSION',
      'config.remember.maxRemovedPercent must give a number from 0 to 100',
    );
  if (percent < 100 && (!total || (absentCount > FEW_REMOVED && absentCount * 100 > percent * rowCount))) {
    throw new FanfoldError(
      'TOO_MANY_REMOVED',
      `the source lacks ${absentCount} of the ${rowCount} keys that are remembered, so nothing was sent. If that is right, raise remember.maxRemovedPercent`,
    );
  }
  return store.collect(
    (async function* () {
      for await (const rows of absent)
        yield (await Promise.all(rows.map((row) => entryIn(store, row)))) as Value[];
    })(),
  );
}

const isBodyCall = ({ callsOut, kind, onRemoval }: PlanNode): boolean =>
  callsOut && kind !== 'loop' && !onRemoval;

/** The results of the body's calls that have succeeded, and stand. */
function resultsIn({ body }: LoopNode, steps: Steps | undefined, runs: NodeRun[] = []): ValueObject {
  const results: ValueObject = {};
  for (const [position, node] of body.entries()) {
    const run = [runs[position], steps?.[node.name]?.run].find((each) => each?.status === 'completed');
    if (run && isBodyCall(node)) results[node.name] = run.output?.result ?? null;
  }
  return results;
}

/** Takes what became of a loop's items into its memory, however the loop ended, and lets the next run have its turn. */
export function remember(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  { trail, status, partial }: NodeRun,
): Promise<void> {
  const { store } = job.services;
  const identities = new Identities(job, loop, scope, trail!.total);
  const isWhole = status !== 'failed' && !partial;
  // A trial's files are not the real ones.
  const isOnlyTried = (name: string): boolean =>
    job.manifest.limit !== undefined &&
    !(job.prepare(job.node(name)).definition as ConsumerDefinition).batch.cumulative;
  const isCommitted = ({ staged }: NodeRun): boolean =>
    !staged || (isWhole && !Object.keys(staged).some((name) => job.node(name).callKind && isOnlyTried(name)));

  async function rowAfter({
    record,
    item,
    original,
    past = {},
    hasSucceeded,
    unfinished,
  }: Ending): Promise<TableRow | undefined> {
    if ((past.change ?? record.change) === 'removed') {
      const { key = record.key!, previous, isNew } = past;
      const version = await identities.versionOf({ ...original, key });
      if (!unfinished.error && !hasInnerFailure(record))
        return past.change || isWhole ? rowOf(store, idOf(key), version, undefined) : undefined;
      return rowOf(store, idOf(key), version, {
        key,
        previous: isNew ? undefined : previous,
        unfinished: { ...unfinished, isRemoval: true },
      });
    }
    // It is the source's own item that the next source is compared with.
    const identity = await identities.of(original);
    if (!identity) return undefined;
    const { key, id, version } = identity;
    if (hasSucceeded && record.runs.every(isCommitted)) {
      const results = { ...past.previous?.results, ...resultsIn(loop, record.steps, record.runs) };
      return rowOf(store, id, version, { key, previous: { item: item.value, results } });
    }
    const isUntouched =
      record.skipped !== undefined && !Object.values(record.steps ?? {}).some(mayHaveEffect);
    return isUntouched ? undefined : rowOf(store, id, version, { key, previous: past.previous, unfinished });
  }

  return endTurn(job, loop, (table) =>
    withSorters(store.objects.codec, async (sorter) => {
      const rows = sorter();
      let isChanged = false;
      for await (const ending of endingsOf(store, trail!, job.manifest.lineage)) {
        const row = await rowAfter(ending);
        if (row) await rows.add(row);
        isChanged ||= row !== undefined;
      }
      return isChanged ? withRows(store, table, rows.sorted()) : table;
    }),
  );
}
