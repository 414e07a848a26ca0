import path from 'node:path';
import { LRUCache } from 'lru-cache';
import type { StoreBytes } from '../values/bytes';
import { cellTypesOf, setCellTypes, type CellTypes } from '../values/cell-types';
import { weighsMore } from '../values/check';
import { Collection, MARKER, isObject, pagesOf, type Collect } from '../values/collection';
import { stringifyIfFaithful } from '../values/json';
import { orderOf, orderedLike, setOrder } from '../values/key-order';
import { LIMITS } from '../values/limits';
import { ListLookup, type Columns } from '../values/lookup';
import { JsonNumber } from '../values/numbers';
import type { Packed } from '../values/packed';
import { setOwn, type Awaitable, type Json, type JsonObject, type Value } from '../values/value';
import { DirectoryDriver } from './directory';
import type { Driver } from './driver';
import { HeldBytes, type InlineBytes } from './held-bytes';
import { collectInto } from './list-writer';
import { Objects, type OutageListener, type PageCodec } from './objects';
import { PAGE_BYTES } from './paging';
import { StoredBytes, storeBytes, type BytesReference } from './stored-bytes';
import { StoredCollection, type ListReference, type ListSource } from './stored-collection';

const CACHE_BYTES = 8 * 1024 * 1024;
const LOOKUPS_KEPT = {
  max: 32,
  maxSize: LIMITS.lookupBytes,
  ttl: 60_000,
  updateAgeOnGet: true,
  ttlAutopurge: true,
};

/**
 * In stored JSON, `{"$fanfold": <Reference>}` stands for a value in the store. A user's own key that
 * starts with `$fanfold` is stored with one `_` added, so no data can pass for a reference.
 */
export type Reference =
  | { value: string; bytes: number }
  | ListReference
  | BytesReference
  | InlineBytes
  | LookupReference
  | { digits: string; bytes: number };

/** `lookup` is the key of its `Columns`. */
type LookupReference = { lookup: string; size: number; bytes: number };

const MARK_IN_TEXT = `"${MARKER}`;
/** In a stored object: the order of its keys, where JavaScript would lose that. */
const ORDER = `${MARKER}.order`;
/** In a stored row: the types of its cells, where JSON would lose those. */
const CELLS = `${MARKER}.cells`;

export function referenceIn(packed: unknown): Reference | undefined {
  return isObject(packed) && Object.hasOwn(packed, MARKER) ? (packed[MARKER] as Reference) : undefined;
}

/** The value as JSON, unless something in it has another form in the store. */
function storedAsItIs(value: unknown): string | undefined {
  const text = stringifyIfFaithful(value);
  return text?.includes(MARK_IN_TEXT) ? undefined : text;
}

/** Reads a list that is computed from other stored values. `recipe` is what was stored in place of its pages. */
export type DerivedPages = (
  store: Store,
  recipe: never,
  from: number,
  through: number,
) => AsyncIterable<Value[]>;

export interface StoreOptions {
  onOutage?: OutageListener;
  codec?: PageCodec;
  derivedPages: DerivedPages;
}

/** Keeps large values out of Temporal: each is stored once, under its hash, and travels as a reference. */
export class Store {
  readonly objects: Objects;
  readonly derivedPages: ListSource['derivedPages'];
  private readonly cache = new LRUCache<string, { value: unknown }>({ maxSize: CACHE_BYTES });
  /** A value is cached from its second reading on. Most pages are read once, and are best let die young. */
  private readonly readOnce = new LRUCache<string, true>({ max: 4096 });
  private readonly reading = new Map<string, Promise<unknown>>();
  /** A value that was read from the store is not written again when it is passed on. */
  private readonly origins = new WeakMap<object, { value: string; bytes: number }>();
  /** Each activity unpacks its scope anew, and must not index a lookup anew. */
  private readonly lookups = new LRUCache<string, ListLookup>(LOOKUPS_KEPT);
  private readonly lookupReferences = new WeakMap<ListLookup, LookupReference>();

  constructor(driver: Driver, { onOutage, codec, derivedPages }: StoreOptions) {
    this.objects = new Objects(driver, onOutage, codec);
    this.derivedPages = (...range) => derivedPages(this, ...range);
  }

  /** `location` is a directory or `s3://bucket/prefix`. */
  static async open(location: string, options: StoreOptions): Promise<Store> {
    if (!location.startsWith('s3://')) return new Store(new DirectoryDriver(path.resolve(location)), options);
    const { S3Driver } = await import('./s3.js');
    return new Store(new S3Driver(location), options);
  }

  close(): void {
    this.objects.driver.close();
  }

  /** Stores a value and gives its key. */
  async write(value: unknown): Promise<string> {
    return this.objects.put(await this.encode(value));
  }

  /** The value under a key. It is shared with other readers. */
  async read<T>(key: string): Promise<T> {
    const cached = this.cache.get(key);
    if (cached) return cached.value as T;
    let reading = this.reading.get(key);
    if (!reading) {
      reading = this.load(key).finally(() => this.reading.delete(key));
      this.reading.set(key, reading);
    }
    return reading as Promise<T>;
  }

  private async load(key: string): Promise<unknown> {
    const text = await this.objects.get(key);
    const value = await this.decode(text);
    if (this.readOnce.has(key)) this.cache.set(key, { value }, { size: text.length + 1 });
    else this.readOnce.set(key, true);
    return value;
  }

  /** The value itself if it takes at most `inlineBytes`, and otherwise a reference. */
  async pack<T>(value: T, inlineBytes: number): Promise<Packed<T>> {
    const origin = typeof value === 'object' && value !== null && this.origins.get(value);
    if (origin && origin.bytes > inlineBytes) return { [MARKER]: origin } as Packed<T>;
    const plain = storedAsItIs(value);
    if (plain !== undefined && plain.length <= inlineBytes) return value as Packed<T>;

    const referred = { bytes: 0 };
    const escaped = await this.escape(value as Value, referred);
    const text = JSON.stringify(escaped);
    if (text.length <= inlineBytes || (referenceIn(escaped) && !(value instanceof HeldBytes)))
      return escaped as Packed<T>;
    const bytes = Buffer.byteLength(text) + referred.bytes;
    return { [MARKER]: { value: await this.objects.put(text), bytes } } as Packed<T>;
  }

  /** Like `pack`, for a user's value, in which a large array is better stored page by page. */
  async packValue(value: Value, inlineBytes: number): Promise<Packed<Value>> {
    return this.pack(await this.page(value), inlineBytes);
  }

  /** The same value, with each large array in it turned into a stored collection. */
  async page(value: Value): Promise<Value> {
    if (typeof value !== 'object' || value === null || this.origins.has(value)) return value;
    const isLarge = weighsMore(value, PAGE_BYTES) || JSON.stringify(value).length > PAGE_BYTES;
    return isLarge ? this.pageArrays(value) : value;
  }

  /** One reference for a structure whose values are packed already. */
  async seal<T>(packed: T): Promise<Packed<T>> {
    const text = JSON.stringify(packed);
    return { [MARKER]: { value: await this.objects.put(text), bytes: text.length } } as Packed<T>;
  }

  /** Reads the values that references stand for. A list is not read until its pages are. */
  async unpack<T>(packed: Packed<T> | T): Promise<T> {
    const isPlain = !(JSON.stringify(packed) ?? '').includes(MARK_IN_TEXT);
    return (isPlain ? packed : await this.revive(packed as Json)) as T;
  }

  /** The value as stored JSON. The bytes of the lists that it refers to are added to `referred`. */
  encode(value: unknown, referred = { bytes: 0 }): Awaitable<string> {
    return (
      storedAsItIs(value) ?? this.escape(value as Value, referred).then((escaped) => JSON.stringify(escaped))
    );
  }

  decode(text: string): Awaitable<Value> {
    const parsed = JSON.parse(text) as Json;
    return text.includes(MARK_IN_TEXT) ? this.revive(parsed) : parsed;
  }

  readonly collect: Collect = (pages) => collectInto(this, pages);

  readonly storeBytes: StoreBytes = (chunks, label) => storeBytes(this.objects, chunks, label);

  private async pageArrays(value: Value): Promise<Value> {
    if (Array.isArray(value)) return this.collect([value]);
    if (!isObject(value)) return value;
    const paged: Record<string, Value> = {};
    for (const [key, member] of Object.entries(value)) {
      setOwn(paged, key, typeof member === 'object' ? await this.pageArrays(member) : member);
    }
    return orderedLike(value, paged);
  }

  private async escape(value: Value, referred: { bytes: number }): Promise<Json> {
    if (typeof value !== 'object' || value === null) return value;
    if (value instanceof StoredCollection) {
      referred.bytes += value.reference.bytes;
      return { [MARKER]: value.reference };
    }
    if (value instanceof ListLookup) {
      const reference = this.lookupReferences.get(value) ?? (await this.writeLookup(value));
      referred.bytes += reference.bytes;
      return { [MARKER]: reference };
    }
    if (value instanceof StoredBytes) return { [MARKER]: value.reference };
    if (value instanceof HeldBytes) return { [MARKER]: await value.reference(this.storeBytes) };
    if (value instanceof JsonNumber)
      return { [MARKER]: { digits: value.digits, bytes: value.digits.length } };
    if (value instanceof Collection) return this.escape(await this.collect(pagesOf(value)), referred);
    const convert = (member: Value): Promise<Json> => this.escape(member, referred);
    const escaped = await rebuild(value, convert, (key) => (key.startsWith(MARKER) ? `${key}_` : key));
    const order = orderOf(value)?.filter((key) => Object.hasOwn(value, key));
    const cells = cellTypesOf(value);
    return Object.assign(escaped, order && { [ORDER]: order }, cells && { [CELLS]: cells });
  }

  private async writeLookup(lookup: ListLookup): Promise<LookupReference> {
    const referred = { bytes: 0 };
    const text = await this.encode(await this.page(await lookup.columns()), referred);
    const reference = {
      lookup: await this.objects.put(text),
      size: lookup.size,
      bytes: text.length + referred.bytes,
    };
    this.keep(lookup, reference);
    return reference;
  }

  private keep(lookup: ListLookup, reference: LookupReference): ListLookup {
    this.lookupReferences.set(lookup, reference);
    this.lookups.set(reference.lookup, lookup, { size: Math.min(reference.bytes, LIMITS.lookupBytes) });
    return lookup;
  }

  private async revive(json: Json): Promise<Value> {
    if (typeof json !== 'object' || json === null) return json;
    const reference = referenceIn(json);
    if (!reference) {
      const convert = (member: Json): Promise<Value> => this.revive(member);
      const {
        [ORDER]: order,
        [CELLS]: cells,
        ...members
      } = (ORDER in json || CELLS in json ? json : {}) as JsonObject;
      const unescape = (key: string): string => (key.startsWith(MARKER) ? key.slice(0, -1) : key);
      const revived = await rebuild(order || cells ? members : json, convert, unescape);
      return setCellTypes(setOrder(revived, order as string[] | undefined), cells as CellTypes | undefined);
    }
    if ('list' in reference) return new StoredCollection(this, reference);
    if ('lookup' in reference) {
      const read = (): Promise<Columns> => this.read(reference.lookup);
      const lookup =
        this.lookups.get(reference.lookup) ?? this.keep(new ListLookup(reference.size, read), reference);
      return lookup as ListLookup & JsonObject;
    }
    if ('content' in reference) return new StoredBytes(this.objects, reference) as StoredBytes & JsonObject;
    if ('base64' in reference) return HeldBytes.from(reference) as HeldBytes & JsonObject;
    if ('digits' in reference) return new JsonNumber(reference.digits) as JsonNumber & JsonObject;
    const value = await this.read<Value>(reference.value);
    if (typeof value === 'object' && value !== null) this.origins.set(value, reference);
    return value;
  }
}

/** A copy of an array or object, with the arrays and objects in it converted, and its keys renamed. */
async function rebuild<From extends Value, To extends Value>(
  container: From[] | Record<string, From>,
  convert: (member: From) => Promise<To>,
  rename: (key: string) => string,
): Promise<To[] | Record<string, To>> {
  const isNested = (member: From): boolean => typeof member === 'object' && member !== null;
  if (Array.isArray(container)) {
    const copy: To[] = [];
    for (const member of container)
      copy.push(isNested(member) ? await convert(member) : (member as unknown as To));
    return copy;
  }
  const copy: Record<string, To> = {};
  for (const [key, member] of Object.entries(container)) {
    setOwn(copy, rename(key), isNested(member) ? await convert(member) : (member as unknown as To));
  }
  return copy;
}
