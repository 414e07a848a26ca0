import type { JournalPage, JournalState } from '../loop/loop-record';
import type { Awaitable } from '../../platform/values/value';
import { PAGE_BYTES, Slicer } from '../../platform/store/paging';
import { isFailed, rankOf, readRecord, type ItemRecord, type StoredRecord } from './records';
import type { Store } from '../../platform/store/store';
import { type Range, firstEndingAfter, includes } from '../loop/ranges';

// A loop's journal is the one record of its items: results, errors, staged values, history and repair
// are all read from it. Records are appended as items finish, so a checkpoint never has to hold those
// that finished ahead of the fold. Each page notes its lowest and highest index, which is enough to
// read them back in order, or to find one. An unfinished item may have records too, of which the latest
// counts until it has its final one.

/** The tail and the newest page references travel in every checkpoint, so both are kept short. */
const TAIL_BYTES = 8 * 1024;
const RECENT_PAGES = 8;

type Earlier = Pick<JournalState, 'earlier' | 'earlierHighest' | 'pages'>;

/** The lowest and the highest index among some records, and how many of them failed. */
type Span = [lowest: number, highest: number, failed: number];

function spanOf(records: StoredRecord[]): Span {
  let [lowest, highest, failed] = [Infinity, -1, 0];
  for (const record of records) {
    lowest = Math.min(lowest, record[0]);
    highest = Math.max(highest, record[0]);
    if (isFailed(record)) failed++;
  }
  return [lowest, highest, failed];
}

export class JournalWriter {
  private state: JournalState;
  /** That of the tail. */
  private span: Span;
  /** Records are encoded as they come, since text is far less work for the garbage collector. */
  private readonly slicer: Slicer<StoredRecord>;
  private readonly unsaved: [Span, Awaitable<string>][] = [];

  constructor(
    private readonly store: Store,
    state: JournalState,
  ) {
    this.state = { ...state };
    this.span = spanOf(JSON.parse(`[${state.tail}]`) as StoredRecord[]);
    this.slicer = new Slicer(
      (records) => store.encode(records),
      (records, text) => this.unsaved.push([spanOf(records), text]),
    );
  }

  add(record: StoredRecord): void {
    this.slicer.add(record);
  }

  /** The state with exactly the records that were added before the call. One call at a time. */
  async save(): Promise<JournalState> {
    this.slicer.flush();
    for (const [[lowest, highest, failed], encoded] of this.unsaved.splice(0)) {
      const text = typeof encoded === 'string' ? encoded : await encoded;
      this.state.tail = this.state.tail ? `${this.state.tail},${text}` : text;
      this.span = [Math.min(this.span[0], lowest), Math.max(this.span[1], highest), this.span[2] + failed];
      if (this.state.tail.length > PAGE_BYTES * 2) await this.turnPage();
    }
    if (this.state.tail.length > TAIL_BYTES) await this.turnPage();
    return { ...this.state };
  }

  /** Adds all the records of another journal, without reading its pages. */
  async append(other: JournalState): Promise<JournalState> {
    const pages = [...this.state.pages, ...(await pagesFrom(this.store, other, 0))];
    const { tail, ...list } = { ...this.state, pages };
    this.state = { ...(pages.length > RECENT_PAGES ? await putAway(this.store, list) : list), tail };
    if (other.tail) this.unsaved.push([spanOf(JSON.parse(`[${other.tail}]`) as StoredRecord[]), other.tail]);
    return this.save();
  }

  private async turnPage(): Promise<void> {
    const { tail, ...list } = this.state;
    list.pages = [...list.pages, [await this.store.objects.put(`[${tail}]`), ...this.span]];
    this.state = { ...(list.pages.length > RECENT_PAGES ? await putAway(this.store, list) : list), tail: '' };
    this.span = spanOf([]);
  }
}

async function putAway(store: Store, list: Earlier): Promise<Earlier> {
  const earlierHighest = list.pages.reduce(
    (most, [, , highest]) => Math.max(most, highest),
    list.earlierHighest ?? -1,
  );
  return { earlier: await store.write(list), earlierHighest, pages: [] };
}

/** The pages, less some that hold nothing from `from` on. A long loop's next chunk must not read the whole chain. */
async function pagesFrom(store: Store, state: Earlier, from: number): Promise<JournalPage[]> {
  const lists = [state.pages];
  for (let list = state; list.earlier && list.earlierHighest! >= from; lists.push(list.pages)) {
    list = await store.read<Earlier>(list.earlier);
  }
  return lists.reverse().flat();
}

/** The same journal with its chain of page lists made one, so that any record is two reads away. */
export async function compactJournal(store: Store, state: JournalState): Promise<JournalState> {
  if (!state.earlier) return state;
  return { ...(await putAway(store, { pages: await pagesFrom(store, state, 0) })), tail: state.tail };
}

/** The same journal less the records of some items. Only the pages that may hold one of those are written anew. */
export async function withoutItems(store: Store, state: JournalState, items: Range[]): Promise<JournalState> {
  const isTouched = ([, lowest, highest]: JournalPage): boolean =>
    items[firstEndingAfter(items, lowest)]?.[0] <= highest;
  const pages = await pagesFrom(store, state, 0);
  const untouched = await putAway(store, { pages: pages.filter((page) => !isTouched(page)) });
  const writer = new JournalWriter(store, { ...untouched, tail: '' });
  const copy = (records: StoredRecord[]): Promise<JournalState> => {
    for (const record of records) if (!includes(items, record[0])) writer.add(record);
    return writer.save();
  };
  for (const [key] of pages.filter(isTouched)) await copy(await store.read<StoredRecord[]>(key));
  return copy((await store.decode(`[${state.tail}]`)) as unknown as StoredRecord[]);
}

/** One journal to read several by, for a reader that must write nothing. */
export async function joinJournals(store: Store, [first, ...others]: JournalState[]): Promise<JournalState> {
  const pages = await Promise.all(others.map((other) => pagesFrom(store, other, 0)));
  const tails = [first, ...others].flatMap(({ tail }) => tail || []);
  return { ...first, pages: [...first.pages, ...pages.flat()], tail: tails.join(',') };
}

export interface JournalFilter {
  from?: number;
  /** The last index that is wanted. */
  through?: number;
  failedOnly?: boolean;
  /** Only the records with this `itemKey`. */
  key?: string;
  /** Also the latest record of each item that has no final one. */
  unfinished?: boolean;
}

/** Records in index order, a page at a time. Pages that can hold none of those wanted are not read. */
export async function* readJournal(
  store: Store,
  state: JournalState,
  { from = 0, through = Infinity, failedOnly = false, unfinished = false, key }: JournalFilter = {},
): AsyncGenerator<ItemRecord[]> {
  const isWanted = (record: StoredRecord): boolean =>
    record[0] >= from &&
    record[0] <= through &&
    (key === undefined || record[3]?.key === key) &&
    (failedOnly ? isFailed(record) : unfinished || rankOf(record) === Infinity);
  const pages = (await pagesFrom(store, state, from))
    .filter(([, lowest, highest, failed]) => highest >= from && lowest <= through && (!failedOnly || failed))
    .sort((a, b) => a[1] - b[1]);

  let held = ((await store.decode(`[${state.tail}]`)) as unknown as StoredRecord[]).filter(isWanted);
  for (let at = 0; at <= pages.length; at++) {
    // No page that is still unread has a record below this.
    const settledBelow = pages[at]?.[1] ?? Infinity;
    held.sort((a, b) => a[0] - b[0] || Math.sign(rankOf(b) - rankOf(a)) || 0);
    const count = held.findLastIndex(([index]) => index < settledBelow) + 1;
    if (count) yield held.splice(0, count).filter(isFirstOfItsItem).map(readRecord);
    if (at < pages.length) held = held.concat((await readPage(store, pages[at], key)).filter(isWanted));
  }
}

/** Searching a page's text for a key is many times faster than parsing it. */
async function readPage(store: Store, [page]: JournalPage, key: string | undefined): Promise<StoredRecord[]> {
  const mayHold =
    key === undefined || (await store.objects.getBytes(page)).includes(`"key":${JSON.stringify(key)}`);
  return mayHold ? store.read<StoredRecord[]>(page) : [];
}

function isFirstOfItsItem(record: StoredRecord, at: number, records: StoredRecord[]): boolean {
  return !at || records[at - 1][0] !== record[0];
}

export async function findRecord(
  store: Store,
  state: JournalState,
  index: number,
  { unfinished = false } = {},
): Promise<ItemRecord | undefined> {
  for await (const [record] of readJournal(store, state, { from: index, through: index, unfinished }))
    return record;
}
