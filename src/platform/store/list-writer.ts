import { isObject, type Pages } from '../values/collection';
import type { Awaitable, List, Value } from '../values/value';
import type { Objects } from './objects';
import { PAGE_BYTES, Slicer } from './paging';
import { StoredCollection, type ListSource, type PageList } from './stored-collection';
import { TableWriter } from './table-page';

/** Pages are written while the next are made. */
const WRITES_AT_ONCE = 3;

/** What writing a list needs of the store. */
interface ListStore extends ListSource {
  readonly objects: Objects;
  encode(value: unknown, size: { bytes: number }): Awaitable<string>;
  write(value: unknown): Promise<string>;
}

/** Gathers pages into an array if they fit one stored page, and otherwise into the store. */
export async function collectInto(store: ListStore, pages: Pages): Promise<List> {
  const writer = new ListWriter(store);
  for await (const page of pages) {
    for (const element of page) if (writer.add(element)) await writer.catchUp();
  }
  return writer.end();
}

/** A file can repeat one long text in every row at no cost, and a slice of such rows would not fit in memory. */
function hasLongText(element: Value): boolean {
  if (typeof element === 'string') return element.length > PAGE_BYTES;
  if (!isObject(element)) return false;
  let length = 0;
  for (const key in element) {
    const member = element[key];
    if (typeof member === 'string') length += member.length;
  }
  return length > PAGE_BYTES;
}

class ListWriter {
  private readonly written: Promise<PageList[number]>[] = [];
  /** Of the list as JSON. */
  private readonly size = { bytes: 0 };
  private length = 0;
  /** The elements, for as long as they may be all. */
  private few?: Value[] = [];
  /** The open page is a table for as long as the rows allow, except that the first never is. */
  private table?: TableWriter;
  private text = '';
  private count = 0;
  private readonly slices: [count: number, text: Awaitable<string>][] = [];
  private readonly slicer: Slicer<Value>;

  constructor(private readonly store: ListStore) {
    this.slicer = new Slicer(
      (values) => store.encode(values, this.size),
      (values, text) => this.slices.push([values.length, text]),
    );
  }

  /** True if `catchUp` must come before the next element. */
  add(element: Value): boolean {
    this.length++;
    this.few?.push(element);
    if (this.table?.add(element)) {
      this.count++;
      return this.table.size > PAGE_BYTES;
    }
    if (this.table) this.turnPage();
    this.table = undefined;
    this.slicer.add(element);
    if (hasLongText(element)) this.slicer.flush();
    return this.slices.length > 0;
  }

  async catchUp(): Promise<void> {
    for (const [count, text] of this.slices.splice(0)) {
      this.text += `${this.text && ','}${await text}`;
      this.count += count;
    }
    if ((this.table?.size ?? this.text.length) <= PAGE_BYTES) return;
    this.turnPage();
    if (this.few) this.table = TableWriter.for(this.few[0]);
    this.few = undefined;
    await this.written.at(-WRITES_AT_ONCE);
  }

  async end(): Promise<List> {
    this.slicer.flush();
    await this.catchUp();
    if (this.few) return this.few;
    this.turnPage();
    const list = await this.store.write(await Promise.all(this.written));
    return new StoredCollection(this.store, { list, length: this.length, bytes: this.size.bytes });
  }

  private turnPage(): void {
    const { table, count } = this;
    if (!count) return;
    const text = table ? JSON.stringify(table.takePage()) : `[${this.text}]`;
    const keyBytes = table ? count * (JSON.stringify(table.columns).length + 2 * table.columns.length) : 0;
    this.size.bytes += Buffer.byteLength(text) + keyBytes;
    this.written.push(this.store.objects.put(text).then((key) => [key, count]));
    this.written.at(-1)!.catch(() => {});
    [this.text, this.count] = ['', 0];
  }
}
