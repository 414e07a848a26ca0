import { SORTABLE_LENGTH, type Sorter, sortable } from '../../platform/store/sorter';
import { idOf, ID_LENGTH } from './digest';

export interface Keyed {
  index: number;
  key: string;
  /** It has run, so it cannot be skipped, and is the one that is kept of its key. */
  isSettled: boolean;
}

export type Duplicate = [index: number, kept: number];

const HIGHEST_INDEX = 10 ** SORTABLE_LENGTH - 1;

/** The duplicates among some items, in index order and a page at a time. */
export async function* findDuplicates(
  items: AsyncIterable<Keyed> | Iterable<Keyed>,
  keeps: 'first' | 'last',
  [byKey, byIndex]: Sorter[],
): AsyncIterable<Duplicate[]> {
  const rank = (index: number): number => (keeps === 'last' ? HIGHEST_INDEX - index : index);
  // Of the items with one key, the one that is kept sorts first.
  for await (const { index, key, isSettled } of items)
    await byKey.add(idOf(key) + Number(!isSettled) + sortable(rank(index)));
  let kept = { id: '', index: 0 };
  for await (const lines of byKey.sorted()) {
    for (const line of lines) {
      const [id, index] = [line.slice(0, ID_LENGTH), rank(Number(line.slice(ID_LENGTH + 1)))];
      if (id !== kept.id) kept = { id, index };
      else if (line[ID_LENGTH] === '1') await byIndex.add(`${sortable(index)} ${kept.index}`);
    }
  }
  for await (const lines of byIndex.sorted())
    yield lines.map((line) => line.split(' ').map(Number) as Duplicate);
}
