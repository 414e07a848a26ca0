import { LARGER_HEAP, isHeapNearlyFull } from '../system/heap';
import { Collection } from '../values/collection';
import { FanfoldError } from '../values/errors';
import type { Value } from '../values/value';
import { rowsOf, type TablePage } from './table-page';

export type ListReference = {
  /** The key of a `PageList`, or of a recipe for `derivedPages`. */
  list: string;
  length: number;
  bytes: number;
};

/** Each page is an array, or a `TablePage`. */
export type PageList = [key: string, length: number][];

/** What reading a list needs of the store. */
export interface ListSource {
  read<T>(key: string): Promise<T>;
  derivedPages(recipe: never, from: number, through: number): AsyncIterable<Value[]>;
}

export class StoredCollection extends Collection {
  constructor(
    private readonly store: ListSource,
    readonly reference: ListReference,
  ) {
    super();
  }

  get length(): number {
    return this.reference.length;
  }

  override checkRoom(): void {
    if (!isHeapNearlyFull()) return;
    const list = `a list of ${this.length.toLocaleString('en')} elements`;
    throw new FanfoldError(
      'LIMIT',
      `${list} would not fit in memory at once. Loop over it, or give the worker ${LARGER_HEAP}.`,
    );
  }

  async *pages(start = 0): AsyncIterable<Value[]> {
    const { store } = this;
    const list = await store.read<PageList | object>(this.reference.list);
    if (!Array.isArray(list)) return yield* store.derivedPages(list as never, start, this.length - 1);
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
