import type { JournalState } from '../engine/checkpoint';
import { entryOf, type EntryNames } from '../engine/outcome';
import { Collection } from '../values/collection';
import type { Value } from '../values/value';
import { readJournal } from '../journal/journal';
import type { Store } from './store';
import { rowsOf, type TablePage } from './table-page';

export type ListReference = {
  /** The key of a `PageList`, or of `Entries`. */
  list: string;
  length: number;
  bytes: number;
};

/** Each page is an array, or a `TablePage`. */
export type PageList = [key: string, length: number][];

/** A loop's results, left in its journal rather than copied. The entry at each position is that item's. */
export interface Entries {
  journal: JournalState;
  names: EntryNames;
  total: number;
}

export class StoredCollection extends Collection {
  constructor(
    private readonly store: Store,
    readonly reference: ListReference,
  ) {
    super();
  }

  get length(): number {
    return this.reference.length;
  }

  async *pages(start = 0): AsyncIterable<Value[]> {
    const { store } = this;
    const list = await store.read<PageList | Entries>(this.reference.list);
    if (!Array.isArray(list)) return yield* entryPages(store, list, start, this.length - 1);
    let skip = start;
    for (const [key, length] of list) {
      if (skip >= length) {
        skip -= length;
        continue;
      }
      const page = await store.read<Value[] | TablePage>(key);
      for (const elements of Array.isArray(page) ? [page] : rowsOf(page)) {
        if (skip < elements.length) yield skip ? elements.slice(skip) : elements;
        skip = Math.max(0, skip - elements.length);
      }
    }
  }
}

/** The entries of the items in a range of indexes that reached the End. */
export async function* entryPages(
  store: Store,
  { journal, names, total }: Entries,
  from: number,
  through: number,
): AsyncIterable<Value[]> {
  for await (const records of readJournal(store, journal, { from, through })) {
    yield records.filter(({ fatal }) => !fatal).map((record) => entryOf(names, record, total));
  }
}
