import { hash, randomUUID } from 'node:crypto';
import { time } from '../../../platform/system/time';
import { StoreError } from '../../../platform/store/objects';
import { type Shelf, ScratchShelf } from '../../../platform/store/shelf';
import type { Store } from '../../../platform/store/store';
import { messageOf } from '../../../platform/values/errors';
import type { Output } from '../../run';

// A key of `once` is an object in the store, which a conditional write claims. A workflow could not take that many.

export const ONCE_FOLDER = 'once';
const ONCE_VERSION = 1;
/** A lock is held for two requests to the store, so one this old is a dead worker's. */
const STALE_LOCK_MS = 60_000;

export interface OnceEntry {
  node: string;
  key: string;
  /** The idempotency key of the step that made the call. */
  owner: string;
  /** Set once the call has succeeded. */
  output?: Output;
  /** Until when the result holds, or else until when its owner is taken to be at work. */
  until?: number;
  /** Its call is a write, whose outcome is unknown if its owner is gone. */
  mustNotRepeat?: boolean;
  /** Differs with each write, so that one can replace exactly what it has read. */
  nonce?: string;
}

const digest = (text: string): string => hash('sha256', text).slice(0, 32);

/** The keys of one pipeline's `once` nodes. */
export class OnceStore {
  private readonly shelf: Shelf;
  private readonly folder: string;

  /** With `isScratch`, nothing that it writes reaches the store. */
  constructor(
    private readonly store: Store,
    keptUnder: string,
    isScratch = false,
  ) {
    const { shelf } = store.objects.driver;
    this.shelf = store.objects.onShelf(shelf && !isScratch ? shelf : new ScratchShelf(shelf));
    this.folder = `${ONCE_FOLDER}/${digest(keptUnder)}`;
  }

  nameOf(node: string, key: string): string {
    const id = digest(JSON.stringify([node, key]));
    return `${this.folder}/${id.slice(0, 2)}/${id}`;
  }

  async get(name: string): Promise<OnceEntry | undefined> {
    const content = await this.shelf.get(name);
    if (!content) return undefined;
    let entry: OnceEntry & { version: number };
    try {
      entry = (await this.store.decode(content.toString())) as never;
    } catch (cause) {
      throw new StoreError(`${name} in the value store is damaged: ${messageOf(cause)}`, cause);
    }
    if (entry.version > ONCE_VERSION)
      throw new StoreError(`${name} was written by a newer Fanfold. Upgrade to read it.`);
    return entry;
  }

  async put(name: string, entry: OnceEntry, options?: { ifAbsent: boolean }): Promise<boolean> {
    const text = await this.store.encode({ ...entry, version: ONCE_VERSION, nonce: randomUUID() });
    return this.shelf.put(name, Buffer.from(text), options);
  }

  /** Puts an entry in the place of the one that was read, or of none. False if another got there first. */
  async replace(name: string, seen: OnceEntry | undefined, entry: OnceEntry): Promise<boolean> {
    if (!seen) return this.put(name, entry, { ifAbsent: true });
    const lock = `${name}.${seen.nonce}`;
    if (!(await this.shelf.put(lock, Buffer.from(`${time.now()}`), { ifAbsent: true }))) {
      if (Number(await this.shelf.get(lock)) < time.now() - STALE_LOCK_MS) await this.shelf.delete(lock);
      return false;
    }
    try {
      return (await this.get(name))?.nonce === seen.nonce && (await this.put(name, entry));
    } finally {
      await this.shelf.delete(lock);
    }
  }

  delete(name: string): Promise<void> {
    return this.shelf.delete(name);
  }

  async *entries(): AsyncIterable<[name: string, OnceEntry]> {
    for await (const name of this.shelf.list(this.folder)) {
      const entry = !name.includes('.') && (await this.get(name));
      if (entry) yield [name, entry];
    }
  }
}
