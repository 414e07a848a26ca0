import { orderedLike } from './key-order';
import { Opaque } from './opaque';
import {
  Collection,
  Lookup,
  MARKER,
  setOwn,
  type Awaitable,
  type Json,
  type List,
  type Value,
  type ValueObject,
} from './value';

export { Collection, MARKER };

export type Pages<T = Value> = AsyncIterable<T[]> | Iterable<T[]>;

/** Gathers pages into an array if they are few, and otherwise into the value store. */
export type Collect = (pages: Pages) => Promise<List>;

class View extends Collection {
  constructor(
    readonly length: number,
    private readonly read: (start: number) => AsyncIterable<Value[]>,
    private readonly source?: Collection,
  ) {
    super();
  }

  override checkRoom(): void {
    this.source?.checkRoom();
  }

  pages(start = 0): AsyncIterable<Value[]> {
    return this.read(start);
  }
}

/** A collection whose pages are computed each time that they are read, from those of `source` if it has one. */
export function view(
  length: number,
  read: (start: number) => AsyncIterable<Value[]>,
  source?: Collection,
): Collection {
  return new View(length, read, source);
}

export function isList(value: unknown): value is List {
  return Array.isArray(value) || value instanceof Collection;
}

export function isObject(value: unknown): value is ValueObject {
  return typeof value === 'object' && value !== null && !isList(value) && !(value instanceof Opaque);
}

export function typeOf(
  value: Value,
): 'null' | 'boolean' | 'number' | 'string' | 'array' | 'object' | Opaque['type'] {
  if (value === null) return 'null';
  if (value instanceof Opaque) return value.type;
  return isList(value) ? 'array' : (typeof value as 'boolean' | 'number' | 'string' | 'object');
}

export function pagesOf(list: List, start = 0): AsyncIterable<Value[]> | Value[][] {
  if (list instanceof Collection) return list.pages(start);
  return [start ? list.slice(start) : list];
}

export async function elementAt(list: List, index: number): Promise<Value | undefined> {
  if (Array.isArray(list)) return list[index];
  if (index < 0 || index >= list.length) return undefined;
  for await (const page of list.pages(index)) if (page.length) return page[0];
}

export function mapList(list: List, convert: (element: Value, index: number) => Value): List {
  if (Array.isArray(list)) return list.map(convert);
  return view(
    list.length,
    async function* (start) {
      let index = start;
      for await (const page of list.pages(start)) yield page.map((element) => convert(element, index++));
    },
    list,
  );
}

/** The elements from `start` up to `end`, both non-negative and cut to the length. */
export function sliceList(list: List, start: number, end: number): List {
  if (Array.isArray(list)) return list.slice(start, end);
  const length = Math.max(0, Math.min(end, list.length) - start);
  if (length === list.length) return list;
  return view(
    length,
    async function* (from) {
      let left = length - from;
      if (left <= 0) return;
      for await (const page of list.pages(start + from)) {
        yield page.length > left ? page.slice(0, left) : page;
        left -= page.length;
        if (left <= 0) return;
      }
    },
    list,
  );
}

export function hasCollection(value: Value): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (value instanceof Collection || value instanceof Lookup) return true;
  if (Array.isArray(value)) return value.some(hasCollection);
  for (const key in value) if (hasCollection(value[key])) return true;
  return false;
}

/** Reads every collection and every lookup in a value into memory. */
export function materialize(value: Value): Awaitable<Json> {
  return hasCollection(value) ? load(value, false) : (value as Json);
}

/** Like `materialize`, for a reader that can use a lookup as it is. */
export function materializeLists(value: Value): Awaitable<Json> {
  return hasCollection(value) ? load(value, true) : (value as Json);
}

async function load(value: Value, keepsLookups: boolean): Promise<Json> {
  if (value instanceof Lookup) return keepsLookups ? (value as Json) : materialize(await value.toObject());
  if (isList(value)) {
    const elements: Json[] = [];
    for await (const page of pagesOf(value)) {
      if (value instanceof Collection) value.checkRoom();
      for (const element of page)
        elements.push(hasCollection(element) ? await load(element, keepsLookups) : (element as Json));
    }
    return elements;
  }
  const object: Record<string, Json> = {};
  for (const [key, member] of Object.entries(value as ValueObject))
    setOwn(object, key, hasCollection(member) ? await load(member, keepsLookups) : (member as Json));
  return orderedLike(value as ValueObject, object);
}

/** Several times as fast as `structuredClone`, on a small row. */
export function copyOf(value: Value): Value {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!isObject(value)) return value;
  const copy: ValueObject = {};
  for (const [key, member] of Object.entries(value)) setOwn(copy, key, copyOf(member));
  return copy;
}
