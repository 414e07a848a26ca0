import { endingsOf } from '../../engine/log/endings';
import { readJournal } from '../../engine/log/journal';
import type { LoopRecord } from '../../engine/loop/loop-record';
import type { CarriedItem } from '../../engine/run';
import { hasInnerFailure } from '../../engine/steps';
import type { Store } from '../../platform/store/store';
import type { List, Value } from '../../platform/values/value';

/** What a loop leaves for the next run. */
export interface Leftovers {
  /** `CarriedItem`s. Absent if something failed that cannot be carried. */
  items?: List;
  warnings: string[];
}

/** The items of a finished loop that failed, or inside which an item did. */
export async function leftoversOf(store: Store, trail: LoopRecord, lineage: string): Promise<Leftovers> {
  const indexes = new Map<string, number>();
  let superseded = 0;
  for await (const records of readJournal(store, trail.journal)) {
    for (const record of records) {
      const { index, key, error, skipped } = record;
      if (skipped !== undefined) continue;
      if (key === undefined) {
        const warning = `The state was not committed, since item ${index} has no key, and so cannot be carried over.`;
        return { warnings: [warning] };
      }
      // Sent again, it would overwrite what the later one has done.
      if (indexes.delete(key)) superseded++;
      if (error || hasInnerFailure(record)) indexes.set(key, index);
    }
  }

  async function* pages(): AsyncIterable<Value[]> {
    for await (const {
      record: { key, index },
      unfinished,
    } of endingsOf(store, trail, lineage))
      if (indexes.get(key!) === index)
        yield [{ key: key!, ...unfinished } satisfies CarriedItem as unknown as Value];
  }
  const warning = `Later items with the same key took the place of ${superseded} that failed, which are not carried over.`;
  return { items: await store.collect(pages()), warnings: superseded ? [warning] : [] };
}
