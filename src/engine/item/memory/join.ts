import { SORTABLE_LENGTH, withSorters, sortable } from '../../../platform/store/sorter';
import { pagesOf } from '../../../platform/values/collection';
import type { Awaitable } from '../../../platform/values/value';
import { itemFrom } from '../../log/source-reader';
import type { Source } from '../../loop/loop-record';
import type { LoopNode } from '../../plan';
import type { Call } from '../call';
import { ID_LENGTH } from '../digest';
import { duplicateKey } from '../duplicates';
import { Identities } from './identity';
import { type Entry, type TableRow, entryIn, versionOf, isUnfinished, pair, byId, tableRows } from './table';

const SAVE_EVERY = 2000;

/** An item of a source, and what a table has for it. */
export interface Match {
  index: number;
  key?: string;
  /** Its value is what the table last saw. */
  isSame: boolean;
  /** Absent if the table lacks the item. It is empty for one that is remembered and the same, which is not read. */
  entry?: Entry;
  /** The item with its key that `onDuplicate` keeps in its place. */
  duplicateOf?: number;
}

export interface Joined {
  /** In index order, for every item that has a key. */
  matches: AsyncIterable<Match[]>;
  /** The rows that no item matches, and how many rows there are in all. */
  absent: AsyncIterable<TableRow[]>;
  absentCount: number;
  rowCount: number;
  /** One of the keys that the table lacks. */
  newKey?: string;
}

type Brief = [key: string | null, isSame: boolean, duplicateOf?: number];

/** Joins a source with a table in flat memory, and hands `use` the outcome. A table that `isOfRun` is no loop's memory. */
export function join<T>(
  { context: { job }, prepared, scope, signal }: Call,
  source: Source,
  table: string | undefined,
  use: (joined: Joined) => Promise<T>,
  { isOfRun = false } = {},
): Promise<T> {
  const { store } = job.services;
  const loop = prepared.node as LoopNode;
  const { onDuplicate } = loop.policy;
  const remember = loop.policy.remember && !isOfRun;
  const identities = new Identities(job, loop, scope, source.items.length);
  // A line of the source is like a row, with the item's index and key in the place of the rest.
  const [INDEX_AT, KEY_AT] = [2 * ID_LENGTH, 2 * ID_LENGTH + SORTABLE_LENGTH];
  const indexIn = (line: string): number => Number(line.slice(INDEX_AT, KEY_AT));

  return withSorters(store.objects.codec, async (sorter) => {
    const [items, byIndex, absent] = [sorter(), sorter(), sorter()];
    let index = 0;
    for await (const page of pagesOf(source.items)) {
      signal.throwIfAborted();
      for (const element of page) {
        const identity = await identities.of(itemFrom(source, index, element));
        if (identity)
          await items.add(
            identity.id + identity.version + sortable(index) + JSON.stringify(identity.key ?? null),
          );
        index++;
      }
    }

    async function isSameAs(line: string, row: TableRow): Promise<boolean> {
      if (versionOf(row) === versionOf(line)) return true;
      if (!remember) return false;
      const { key, previous, unfinished, corrected } = await entryIn(store, row);
      if (identities.isCurrent(versionOf(row))) return versionOf(line) === corrected;
      const value = unfinished && !(unfinished.isRemoval && previous) ? unfinished.value : previous!.item;
      return versionOf(line) === (await identities.versionOf({ index: indexIn(line), key, value }));
    }

    function match(
      line: string,
      row: TableRow | undefined,
      isSame: boolean,
      duplicateOf?: number,
    ): Awaitable<void> {
      const isNeeded = row && (!remember || !isSame || isUnfinished(row) || job.manifest.again);
      const brief = `[${line.slice(KEY_AT)},${isSame}${duplicateOf === undefined ? '' : `,${duplicateOf}`}]`;
      return byIndex.add(`${line.slice(INDEX_AT, KEY_AT)}${brief}\t${isNeeded ? row : ''}`);
    }

    const counts: Omit<Joined, 'matches' | 'absent'> = { absentCount: 0, rowCount: 0 };
    async function matchAll(lines: string[], rows: TableRow[]): Promise<void> {
      lines.sort((a, b) => (indexIn(a) - indexIn(b)) * (onDuplicate === 'keepLast' ? -1 : 1));
      for (const line of onDuplicate ? lines.splice(1) : []) {
        if (onDuplicate === 'fail')
          throw duplicateKey(JSON.parse(line.slice(KEY_AT)) as string, indexIn(lines[0]), indexIn(line));
        await match(line, undefined, false, indexIn(lines[0]));
      }
      const { partners, left } = pair(lines, rows);
      for (const [at, line] of lines.entries()) {
        const row = partners.at(at);
        if (!row) counts.newKey ??= (JSON.parse(line.slice(KEY_AT)) as string | null) ?? undefined;
        await match(line, row, row !== undefined && (await isSameAs(line, row)));
      }
      counts.absentCount += left.length;
      if (remember) for (const row of left) await absent.add(row);
    }
    await byId(items.sorted(), tableRows(store, table), (lines, rows) => {
      counts.rowCount += rows.length;
      const isPlain = lines.length === 1 && rows.length === 1 && versionOf(lines[0]) === versionOf(rows[0]);
      return isPlain ? match(lines[0], rows[0], true) : matchAll(lines, rows);
    });

    async function* matches(): AsyncIterable<Match[]> {
      for await (const lines of byIndex.sorted()) {
        for (let from = 0; from < lines.length; from += SAVE_EVERY) {
          const page: Match[] = [];
          for (const line of lines.slice(from, from + SAVE_EVERY)) {
            const tab = line.indexOf('\t');
            const [key, isSame, duplicateOf] = JSON.parse(line.slice(SORTABLE_LENGTH, tab)) as Brief;
            const entry =
              tab < line.length - 1 ? await entryIn(store, line.slice(tab + 1)) : isSame ? {} : undefined;
            page.push({
              index: Number(line.slice(0, SORTABLE_LENGTH)),
              key: key ?? undefined,
              isSame,
              entry,
              duplicateOf,
            });
          }
          yield page;
        }
      }
    }
    return use({ matches: matches(), absent: absent.sorted(), ...counts });
  });
}
