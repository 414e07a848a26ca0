// What is known of items from earlier runs is a table in the store, sorted by a hash of their keys. So it is joined
// with a source, and brought up to date, by reading it once from end to end.

import { PAGE_BYTES } from '../../../nodes/sql/database';
import { StoreError } from '../../../platform/store/objects';
import type { Store } from '../../../platform/store/store';
import { type Value, type ValueObject, type Awaitable, andThen } from '../../../platform/values/value';
import type { Outcome, CarriedItem, NodeRun } from '../../run';
import { ID_LENGTH } from '../digest';

const TABLE_VERSION = 1;

/** What is known of one item. */
export interface Entry {
  key?: string;
  /** Under `remember`: `$previous`. */
  previous?: Previous;
  /** The version of the item as a retry corrected it. That of its row is the source's own. */
  corrected?: string;
  /** In a run that is continued, an item that succeeded: its runs by node, and its rows that are committed. */
  finished?: Pick<Outcome, 'resent'> & Pick<CarriedItem, 'committed'> & { runs: Record<string, NodeRun> };
  /** What it goes on from, if it has not succeeded since it last ran. */
  unfinished?: Omit<CarriedItem, 'key'> & { isRemoval?: true };
}

export type Previous = { item: Value; results: ValueObject };

/**
 * An entry as a line of text: the hash of its key, that of what its item is compared by, a mark, and its JSON. Most are
 * only compared and copied, and so are never parsed.
 */
export type TableRow = string;

export const VERSION_AT = ID_LENGTH;
const MARK_AT = VERSION_AT + ID_LENGTH;
const [SETTLED, UNFINISHED] = ['=', '!'];

interface Head {
  version: number;
  length: number;
  pages: string[];
}

export function rowOf(
  store: Store,
  id: string,
  version: string,
  entry: Entry | undefined,
): Awaitable<TableRow> {
  const lead = id + version + (entry?.unfinished ? UNFINISHED : SETTLED);
  return entry ? andThen(store.encode(entry), (text) => lead + text) : lead;
}

export const versionOf = (row: TableRow): string => row.slice(VERSION_AT, MARK_AT);
export const isUnfinished = (row: TableRow): boolean => row[MARK_AT] === UNFINISHED;

export async function entryIn(store: Store, row: TableRow): Promise<Entry> {
  return (await store.decode(row.slice(MARK_AT + 1))) as Entry;
}

/** `table` is the key of its head. With none it is empty. */
export async function* tableRows(store: Store, table: string | undefined): AsyncIterable<TableRow[]> {
  if (!table) return;
  const { version, pages } = await store.read<Head>(table);
  if (version > TABLE_VERSION)
    throw new StoreError('This memory was written by a newer Fanfold. Upgrade to read it.');
  for (const page of pages) yield (await store.objects.get(page)).split('\n');
}

/** The table with some sorted rows in the place of those for the same items. One with no entry only deletes. */
export async function withRows(
  store: Store,
  table: string | undefined,
  changes: AsyncIterable<TableRow[]>,
): Promise<string | undefined> {
  const head: Head = { version: TABLE_VERSION, length: 0, pages: [] };
  let [page, characters]: [TableRow[], number] = [[], 0];
  async function turnPage(): Promise<void> {
    head.length += page.length;
    if (page.length) head.pages.push(await store.objects.put(page.join('\n')));
    [page, characters] = [[], 0];
  }

  await byId(changes, tableRows(store, table), (changed, old) => {
    for (const row of changed.length ? [...changed, ...pair(changed, old).left] : old) {
      if (row.length === MARK_AT + 1) continue;
      page.push(row);
      characters += row.length;
    }
    if (characters > PAGE_BYTES) return turnPage();
  });
  await turnPage();
  return head.length ? store.write(head) : undefined;
}

/** Gives each of some lines one of the rows with its id: one of the same version if there is any, and else the next. */
export function pair(
  lines: string[],
  rows: TableRow[],
): { partners: (TableRow | undefined)[]; left: TableRow[] } {
  if (lines.length === 1 && rows.length < 2) return { partners: rows, left: [] };
  const byVersion = new Map<string, TableRow[]>();
  for (const row of rows.toReversed())
    (byVersion.get(versionOf(row)) ?? byVersion.set(versionOf(row), []).get(versionOf(row))!).push(row);
  const same = lines.map((line) => byVersion.get(versionOf(line))?.pop());
  const left = [...byVersion.values()].flat();
  return { partners: same.map((row) => row ?? left.pop()), left };
}

class Cursor {
  line?: string;
  private page: string[] = [];
  private at = 0;
  private readonly pages: AsyncIterator<string[]>;

  constructor(pages: AsyncIterable<string[]>) {
    this.pages = pages[Symbol.asyncIterator]();
  }

  advance(): Awaitable<void> {
    this.line = this.page[this.at++];
    if (this.line !== undefined) return;
    return this.pages.next().then(({ done, value }) => {
      if (done) return;
      [this.page, this.at] = [value, 0];
      return this.advance();
    });
  }
}

/** Goes through two sorted sequences at once, and visits the lines that each has for every id. */
export async function byId(
  left: AsyncIterable<string[]>,
  right: AsyncIterable<string[]>,
  visit: (left: string[], right: string[]) => Awaitable<void>,
): Promise<void> {
  const [a, b] = [new Cursor(left), new Cursor(right)];
  await a.advance();
  await b.advance();
  while (a.line ?? b.line) {
    const id = (a.line && !(b.line && b.line < a.line) ? a.line : b.line!).slice(0, ID_LENGTH);
    const found: string[][] = [[], []];
    for (const cursor of [a, b]) {
      while (cursor.line?.startsWith(id)) {
        found[cursor === a ? 0 : 1].push(cursor.line);
        const reading = cursor.advance();
        if (reading) await reading;
      }
    }
    const visiting = visit(found[0], found[1]);
    if (visiting) await visiting;
  }
}
