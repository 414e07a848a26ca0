import type { LoopRecord } from '../loop/loop-record';
import type { FoldState } from '../loop/fold';
import { entryNames, errorEntryOf } from '../outcome';
import { type LoopNode } from '../plan';
import type { Verdict } from '../loop/verdict';
import { readJournal } from '../log/journal';
import type { Store } from '../../platform/store/store';
import { entryPages, type Entries } from '../log/results';
import { StoredCollection } from '../../platform/store/stored-collection';
import { LIMITS } from '../../platform/values/limits';
import type { List, Value, ValueObject } from '../../platform/values/value';

export async function loopResult(
  store: Store,
  loop: LoopNode,
  trail: LoopRecord,
  fold: FoldState,
  verdict: Verdict,
): Promise<ValueObject> {
  const { successCount, errorCount, skippedCount } = fold;
  const { partial, stopReason, dropsResults } = verdict;
  const results = dropsResults ? null : await resultsOf(store, loop, trail, fold);
  const result: ValueObject = { results, count: trail.total, successCount, errorCount, partial };
  if (skippedCount) result.skippedCount = skippedCount;
  if (stopReason) result.stopReason = stopReason;
  if (errorCount) result.errors = await store.collect(errorPages(store, trail));
  return result;
}

async function resultsOf(
  store: Store,
  loop: LoopNode,
  { journal, total }: LoopRecord,
  fold: FoldState,
): Promise<List | null> {
  const { resultMode } = loop.policy;
  const { lastAtEnd, successCount, errorCount } = fold;
  if (!total) return [];
  if (resultMode === 'none' || resultMode === 'errorsOnly') return null;
  if (lastAtEnd === undefined) return [];

  const entries: Entries = { journal, names: entryNames(loop.body), total };
  const isUnbroken = resultMode === 'all' && !errorCount && successCount === lastAtEnd + 1;
  const inPlace =
    isUnbroken && journal.earlier ? await leaveInJournal(store, entries, successCount) : undefined;
  return (
    inPlace ?? store.collect(entryPages(store, entries, resultMode === 'last' ? lastAtEnd : 0, lastAtEnd))
  );
}

/** Large results need no copy if every item has an entry. Their size is estimated from the first MiB. */
async function leaveInJournal(store: Store, entries: Entries, length: number): Promise<List | undefined> {
  const seen = { bytes: 0, length: 0 };
  for await (const page of entryPages(store, entries, 0, length - 1)) {
    const text = await store.encode(page, seen);
    seen.bytes += Buffer.byteLength(text);
    seen.length += page.length;
    if (seen.bytes <= LIMITS.reportValueBytes) continue;
    const bytes = Math.round((seen.bytes / seen.length) * length);
    return new StoredCollection(store, { list: await store.write(entries), length, bytes });
  }
}

async function* errorPages(store: Store, { journal, stoppedAt }: LoopRecord): AsyncIterable<Value[]> {
  for await (const records of readJournal(store, journal, { through: stoppedAt, failedOnly: true }))
    yield records.map((record) => errorEntryOf(record, record.item!));
}
