import { pagesOf } from './collection';
import { FanfoldError } from './errors';
import { stringifyIfFaithful } from './json';
import { KeyIndexWriter, entryOf, type KeyIndex, valueAt } from './key-index';
import { LIMITS } from './limits';
import {
  Collection,
  Lookup,
  MARKER,
  setOwn,
  type Awaitable,
  type List,
  type Value,
  type ValueObject,
} from './value';

/** Its keys, and the row of each. */
export type Columns = { keys: List; rows: List };

interface Loaded {
  index: KeyIndex;
  /** By entry: the rows that plain JSON would change. */
  others: Map<number, Value>;
}

/** A `Lookup` that is two lists. A worker indexes them on first use. */
export class ListLookup extends Lookup {
  readonly #read: () => Awaitable<Columns>;
  #loading?: Promise<Loaded>;
  #loaded?: Loaded;

  constructor(size: number, read: () => Awaitable<Columns>) {
    super(size);
    this.#read = read;
  }

  columns(): Awaitable<Columns> {
    return this.#read();
  }

  get(key: string): Awaitable<Value | undefined> {
    if (!this.#loaded) return this.index().then(() => this.get(key));
    const { index, others } = this.#loaded;
    const entry = entryOf(index, key);
    return entry < 0 ? undefined : (others.get(entry) ?? (JSON.parse(valueAt(index, entry)) as Value));
  }

  /** It throws a `DuplicateKey` if a key comes twice. */
  async index(): Promise<KeyIndex> {
    this.#loading ??= this.#load();
    try {
      return (this.#loaded ??= await this.#loading).index;
    } catch (error) {
      // The store may answer next time.
      this.#loading = undefined;
      throw error;
    }
  }

  async toObject(): Promise<ValueObject> {
    const object: ValueObject = {};
    await this.#visit((key, row) => setOwn(object, key, row));
    return object;
  }

  async #load(): Promise<Loaded> {
    const writer = new KeyIndexWriter(this.size);
    const others = new Map<number, Value>();
    let bytes = 0;
    await this.#visit((key, row) => {
      let json = stringifyIfFaithful(row);
      if (json === undefined || json.includes(MARKER)) {
        others.set(writer.count, row);
        json = JSON.stringify(row);
      }
      if ((bytes += key.length + json.length) > LIMITS.lookupBytes) {
        const limit = `${LIMITS.lookupBytes / 2 ** 30} GiB`;
        throw new FanfoldError(
          'LIMIT',
          `the rows of keyBy() are over the limit of ${limit}. Keep fewer columns, with map()`,
        );
      }
      if (!writer.add(key, json)) throw new DuplicateKey(key, entryOf(writer.index, key), writer.count);
    });
    return { index: writer.index, others };
  }

  async #visit(visit: (key: string, row: Value) => void): Promise<void> {
    const { keys, rows } = await this.#read();
    const keyPages = (async function* () {
      yield* pagesOf(keys);
    })();
    let keyPage: Value[] = [];
    let at = 0;
    for await (const page of pagesOf(rows)) {
      if (rows instanceof Collection) rows.checkRoom();
      for (const row of page) {
        while (at === keyPage.length) [keyPage, at] = [(await keyPages.next()).value!, 0];
        visit(keyPage[at++] as string, row);
      }
    }
  }
}

export class DuplicateKey extends Error {
  constructor(
    readonly key: string,
    readonly first: number,
    readonly second: number,
  ) {
    super(`elements ${first} and ${second} have the same key`);
  }
}
