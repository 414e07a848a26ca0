import type { KeyIndex } from './key-index';
import { Opaque } from './opaque';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

/**
 * JSON in which any array may be a Collection instead. Values are shared, so never change one.
 * Here and in `Json`, what is typed as an object may be an `Opaque`, which `isObject` tells apart.
 */
export type Value = null | boolean | number | string | List | ValueObject;
export type List = Value[] | Collection;
export interface ValueObject {
  [key: string]: Value;
}

/** Reserved in stored JSON: see store/store.ts. */
export const MARKER = '$fanfold';

/** An array that may be too large for memory. To users it is an array like any other. */
export abstract class Collection {
  abstract readonly length: number;

  /** The elements from `start` on, a page at a time. Pages before `start` are not read. */
  abstract pages(start?: number): AsyncIterable<Value[]>;

  /** Throws `LIMIT` if the heap is nearly full. Whoever gathers the pages asks before each. */
  checkRoom(): void {}

  /** Lets the store find out with one `JSON.stringify` that a value needs its slow path. */
  toJSON(): string {
    return MARKER;
  }
}

/** An object that may be too large for memory, as `keyBy` gives one. To users it is an object like any other. */
export abstract class Lookup extends Opaque {
  readonly #size: number;

  constructor(size: number) {
    super();
    this.#size = size;
  }

  /** How many keys it has. */
  get size(): number {
    return this.#size;
  }

  get type(): 'object' {
    return 'object';
  }

  /** In constant time, and after the first call at once. */
  abstract get(key: string): Awaitable<Value | undefined>;

  /** Its keys, and its values as JSON, for another thread. */
  abstract index(): Promise<KeyIndex>;

  abstract toObject(): Promise<ValueObject>;

  protected shown(): string {
    return MARKER;
  }

  /** Like a collection's elements, its values had their secrets hidden on their way into the store. */
  mapText(): this {
    return this;
  }
}

/** Hot paths return a plain result where they can: a promise for each node of each item is measurable. */
export type Awaitable<T> = T | Promise<T>;

export function andThen<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Assigns a key that came from user data, where `__proto__` is a key like any other. */
export function setOwn<T>(object: Record<string, T>, key: string, value: T): void {
  if (key === '__proto__') {
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  } else {
    object[key] = value;
  }
}

/** Orders strings by code point. `<` compares UTF-16 units, which puts emoji before U+E000..U+FFFF. */
export function compareCodePoints(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) {
    if (a.charCodeAt(i) !== b.charCodeAt(i)) return a.codePointAt(i)! - b.codePointAt(i)!;
  }
  return a.length - b.length;
}

/** Null, or text that is empty or only spaces. */
export function isBlank(value: unknown): boolean {
  return typeof value === 'string' ? value.trim() === '' : value === null || value === undefined;
}
