import type { JournalState } from '../loop/loop-record';
import { entryOf, reachesEnd, type EntryNames } from '../outcome';
import { Store, type StoreOptions } from '../../platform/store/store';
import type { Value } from '../../platform/values/value';
import { readJournal } from './journal';

/** A loop's results, left in its journal rather than copied. The entry at each position is that item's. */
export interface Entries {
  journal: JournalState;
  names: EntryNames;
  total: number;
}

/** The entries of the items in a range of indexes that reached the End. */
export async function* entryPages(
  store: Store,
  { journal, names, total }: Entries,
  from: number,
  through: number,
): AsyncIterable<Value[]> {
  for await (const records of readJournal(store, journal, { from, through })) {
    yield records.filter(reachesEnd).map((record) => entryOf(names, record, total));
  }
}

/** Opens a store in which a list may be a loop's results. */
export function openStore(location: string, options?: Omit<StoreOptions, 'derivedPages'>): Promise<Store> {
  return Store.open(location, { ...options, derivedPages: entryPages });
}
