import { mapList, pagesOf } from '../../../platform/values/collection';
import { FanfoldError } from '../../../platform/values/errors';
import type { Awaitable, List, Value } from '../../../platform/values/value';
import type { ItemPast, Source } from '../../loop/loop-record';
import { duplicateOutcome } from '../../outcome';
import { removesItems, type LoopNode } from '../../plan';
import { SKIPPED, type Outcome } from '../../run';
import { mayHaveEffect } from '../../steps';
import type { Call } from '../call';
import { evaluatePerItem } from '../per-item';
import type { Reopened } from '../reopen';
import { join, type Joined, type Match } from './join';
import { resultsIn } from './remember';
import { Start } from './start';
import { entryIn, type Entry, type TableRow } from './table';

/** A source may always lack so many keys. */
const FEW_REMOVED = 10;
const MAX_REMOVED_PERCENT = 10;

/** Starts a loop with only what is new, changed, unfinished or gone left to run. */
export function startFromMemory(call: Call, fresh: Source, table: string | undefined): Promise<Reopened> {
  const { job } = call.context;
  const { store } = job.services;
  const loop = call.prepared.node as LoopNode;
  const removalNodes = loop.body.filter(({ onRemoval }) => onRemoval).map(({ name }) => name);
  const removes = removesItems(loop) && job.manifest.limit === undefined;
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
      // A key that is back needs nothing, unless its removal or a change before that got somewhere.
      const hasWork = unfinished?.isRemoval
        ? !previous || Object.values(unfinished.steps ?? {}).some(mayHaveEffect)
        : unfinished;
      const change = isSame && !hasWork && !job.manifest.again ? 'unchanged' : previous ? 'changed' : 'added';
      changes[change]++;
      if (change === 'unchanged') return start.finish(match, skipped(index, change), { change });
      // What its steps had done cannot be built on once its removal may have taken that away.
      const isPartlyRemoved = removalNodes.some((name) => mayHaveEffect(unfinished?.steps?.[name]));
      start.run(match, { previous, change }, isPartlyRemoved ? undefined : unfinished);
    }

    function takeRemoved({ key, previous, unfinished }: Entry): Awaitable<void> {
      const match = { index: total + changes.removed++, key, isSame: true };
      const results = { ...previous?.results, ...resultsIn(loop, unfinished?.steps) };
      // The calls in an inner loop have no results to keep.
      const hasInnerCalls = loop.body.some(
        ({ kind, name, callsOut }) =>
          kind === 'loop' && callsOut && (previous ?? mayHaveEffect(unfinished?.steps?.[name])),
      );
      if (!Object.keys(results).length && !hasInnerCalls)
        return start.finish(match, skipped(match.index, 'no call had succeeded for it'), {
          change: 'removed',
        });
      const past: ItemPast = {
        key,
        change: 'removed',
        previous: { item: previous?.item ?? unfinished!.value, results },
        isNew: !previous || undefined,
      };
      start.run(match, past, unfinished);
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
  { absent, absentCount, rowCount, newKey }: Joined,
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
    const [row] = (await absent[Symbol.asyncIterator]().next()).value as TableRow[];
    const lacked = `${absentCount} of the ${rowCount} keys that are remembered, such as ${JSON.stringify((await entryIn(store, row)).key)}`;
    const doubt =
      newKey && ` It has new ones such as ${JSON.stringify(newKey)}: see that the keys are spelt as before.`;
    throw new FanfoldError(
      'TOO_MANY_REMOVED',
      `the source lacks ${lacked}, so nothing was sent.${doubt ?? ''} If that is right, raise remember.maxRemovedPercent`,
    );
  }
  return store.collect(
    (async function* () {
      for await (const rows of absent)
        yield (await Promise.all(rows.map((row) => entryIn(store, row)))) as Value[];
    })(),
  );
}
