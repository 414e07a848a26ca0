import { Coverage, type Covered } from '../../engine/coverage';
import type { LoopRecord, Origin } from '../../engine/loop/loop-record';
import { hasInnerFailure } from '../../engine/steps';
import { readJournal } from '../../engine/log/journal';
import { SourceReader } from '../../engine/log/source-reader';
import type { CarriedItem } from '../../protocol/state';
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
  const { journal, source, committed = {} } = trail;
  const indexes = new Map<string, number>();
  let superseded = 0;
  for await (const records of readJournal(store, journal)) {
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

  const committedOf = commitsByItem(committed);
  async function* pages(): AsyncIterable<Value[]> {
    const [items, origins] = [source!, { items: source!.carried?.origins ?? [] }].map(
      (each) => new SourceReader(each),
    );
    for await (const records of readJournal(store, journal)) {
      const page: CarriedItem[] = [];
      for (const { index, key, error, steps } of records) {
        if (indexes.get(key!) !== index) continue;
        const { value, key: member } = (await items.at(index))!;
        const origin = ((await origins.at(index))?.value as Origin | null) ?? [lineage, index];
        page.push({
          key: key!,
          value,
          member,
          origin,
          error: error && { code: error.code, message: error.message },
          steps,
          committed: committedOf(index),
        });
      }
      yield page as unknown as Value[];
    }
  }
  const warning = `Later items with the same key took the place of ${superseded} that failed, which are not carried over.`;
  return { items: await store.collect(pages()), warnings: superseded ? [warning] : [] };
}

/** Gives the part of each consumer's commits that is one item's, with 0 for that item's index. */
function commitsByItem(committed: Record<string, Covered>): (index: number) => CarriedItem['committed'] {
  const consumers = Object.entries(committed).map(([name, ranges]) => {
    const inner = new Map<number, Covered>();
    for (const [prefix, covered] of Object.entries(ranges)) {
      const index = parseInt(prefix);
      if (prefix)
        inner.set(index, Object.assign(inner.get(index) ?? {}, { [prefix.replace(/^\d+/, '0')]: covered }));
    }
    return { name, inner, whole: new Coverage(ranges) };
  });
  return (index) => {
    const parts = consumers.flatMap(({ name, inner, whole }) => {
      const covered: Covered | undefined = whole.has([index]) ? { '': [[0, 1]] } : inner.get(index);
      return covered ? [[name, covered] as const] : [];
    });
    return parts.length ? Object.fromEntries(parts) : undefined;
  };
}
