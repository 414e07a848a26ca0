import type { ItemPast, Origin, Source } from '../loop/loop-record';
import type { Item } from '../run';
import { pagesOf } from '../../platform/values/collection';
import { correctedFrom } from '../../platform/values/corrected';
import type { Awaitable, Value } from '../../platform/values/value';

/** Further than this, reading on costs more than finding the page anew. */
const LONGEST_SKIP = 2000;

/** The item that an element of a source stands for. */
export function itemFrom(source: Source, index: number, element: Value): Item {
  const item: Item = source.keyed
    ? { index, key: (element as Value[])[0] as string, value: (element as Value[])[1] }
    : { index, value: element };
  if (source.salt) item.salt = source.salt;
  return withCorrection(source, item);
}

export function withCorrection({ replaced }: Source, item: Item): Item {
  const correction = replaced?.[item.index];
  return correction ? { ...item, ...correction, value: correctedFrom(item.value, correction.value) } : item;
}

/** Finds a source's items by index. It reads each page once if they are asked for in order. */
export class SourceReader {
  private pages?: AsyncIterator<Value[]> | Iterator<Value[]>;
  private page: Value[] = [];
  private start = 0;

  constructor(private readonly source: Source) {}

  at(index: number): Awaitable<Item | undefined> {
    const { items } = this.source;
    if (index < 0 || index >= items.length) return undefined;
    if (Array.isArray(items)) return itemFrom(this.source, index, items[index]);
    const isAtHand = index >= this.start && index < this.start + this.page.length;
    return isAtHand ? itemFrom(this.source, index, this.page[index - this.start]) : this.readOn(index);
  }

  private async readOn(index: number): Promise<Item> {
    const { items } = this.source;
    if (!this.pages || index < this.start || index > this.start + this.page.length + LONGEST_SKIP) {
      const pages = pagesOf(items, index);
      this.pages = Symbol.asyncIterator in pages ? pages[Symbol.asyncIterator]() : pages[Symbol.iterator]();
      [this.start, this.page] = [index, []];
    }
    while (index >= this.start + this.page.length) {
      this.start += this.page.length;
      this.page = (await this.pages.next()).value as Value[];
    }
    return itemFrom(this.source, index, this.page[index - this.start]);
  }
}

/** Finds what a source's items have taken over from earlier runs. */
export class PastReader {
  private readonly reader: SourceReader;

  constructor({ past, carried }: Source) {
    this.reader = new SourceReader({ items: past ?? carried?.origins ?? [] });
  }

  async at(index: number): Promise<ItemPast | undefined> {
    const past = (await this.reader.at(index))?.value as ItemPast | Origin | null;
    // Version 2 kept only the origins.
    return Array.isArray(past) ? { origin: past } : (past ?? undefined);
  }
}
