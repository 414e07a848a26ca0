import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { FanfoldError, messageOf } from '../values/errors';
import type { Driver } from './driver';
import type { Shelf } from './shelf';

/** Every stored object is this line and then JSON, or a piece of bytes. The number is the version of the page format. */
const HEADER = 'fanfold/1\n';
/** Takes the place of that line where the rest has been through a codec. */
const ENCODED_HEADER = 'fanfold/1 encoded\n';
const RETRY_EVERY_MS = 500;
/** A shorter outage is not worth a word. */
const QUIET_MS = 10_000;

/** The store has failed. That is never an item's failure. */
export class StoreError extends FanfoldError {
  constructor(message: string, cause?: unknown) {
    super('STORE', message, { cause });
  }
}

function keyOf(content: Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

/** Is told, again and again, that the store has been failing for a while. */
export type OutageListener = (error: StoreError) => void;

/** Encodes what is stored, as by encrypting it. */
export interface PageCodec {
  encode(page: Uint8Array): Promise<Uint8Array>;
  /** An error begins with `what`. */
  decode(stored: Buffer, what: string): Promise<Buffer>;
}

function startsWith(content: Buffer, header: string): boolean {
  return content.toString('latin1', 0, header.length) === header;
}

/**
 * JSON texts, and pieces of bytes, under their hashes. The hash is of what is stored, so with a codec a key
 * cannot confirm a guess at the content, and the same content may have many keys.
 */
export class Objects {
  /** With `onOutage`, a failing driver is tried until it works: an outage then holds a run up, and loses nothing. */
  constructor(
    readonly driver: Driver,
    readonly onOutage?: OutageListener,
    readonly codec?: PageCodec,
  ) {}

  put(data: string | Uint8Array): Promise<string> {
    return this.patiently('written', () => this.write(data), this.onOutage);
  }

  async get(key: string): Promise<string> {
    return (await this.getBytes(key)).toString();
  }

  async getBytes(key: string): Promise<Buffer> {
    const content = await this.patiently('read', () => this.driver.get(key), this.onOutage);
    const page = this.placeOf(key);
    if (!content) {
      throw new StoreError(
        `${page} is missing. It was deleted, or FANFOLD_STORE is not the store that the run used.`,
      );
    }
    if (keyOf(content) !== key)
      throw new StoreError(`${page} is damaged: its content does not match its hash.`);
    return this.unwrap(key, content);
  }

  /** The same shelf, with what is on it in the form of pages, and as patient with an outage. */
  onShelf(shelf: Shelf): Shelf {
    const patiently = <T>(verb: string, operation: () => Promise<T>): Promise<T> =>
      this.patiently(verb, operation, this.onOutage);
    return {
      get: (name) =>
        patiently('read', () => shelf.get(name)).then((content) => content && this.unwrap(name, content)),
      put: (name, page, options) =>
        patiently('written', async () => shelf.put(name, await this.wrap(page), options)),
      delete: (name) => patiently('written', () => shelf.delete(name)),
      list: (folder) => shelf.list(folder),
    };
  }

  private async wrap(page: Uint8Array): Promise<Buffer> {
    return Buffer.concat(
      this.codec ? [Buffer.from(ENCODED_HEADER), await this.codec.encode(page)] : [Buffer.from(HEADER), page],
    );
  }

  private async unwrap(key: string, content: Buffer): Promise<Buffer> {
    if (startsWith(content, HEADER)) return content.subarray(HEADER.length);
    if (startsWith(content, ENCODED_HEADER)) return this.decode(key, content);
    throw new StoreError(
      `${this.placeOf(key)} is damaged, or was written by a newer Fanfold. Upgrade to read it.`,
    );
  }

  /** All of an object in which keys may be found, whatever its format. Undefined if there is none. */
  async inspect(key: string): Promise<Buffer | undefined> {
    const content = await this.driver.get(key);
    return content && startsWith(content, ENCODED_HEADER) ? this.decode(key, content) : content;
  }

  /** Fails at once if the store cannot be written, or the codec cannot read what it writes. */
  async check(): Promise<void> {
    const content = Buffer.from(`${HEADER}null`);
    await this.patiently('written', () => this.driver.put(keyOf(content), content));
    if (!this.codec) return;
    const encoded = Buffer.from(await this.codec.encode(content));
    if (!content.equals(await this.codec.decode(encoded, 'What the codec writes')))
      throw new FanfoldError('CODEC', 'The codec does not decode to what it was given to encode.');
  }

  private async write(data: string | Uint8Array): Promise<string> {
    const content = await this.wrap(typeof data === 'string' ? Buffer.from(data) : data);
    const key = keyOf(content);
    await this.driver.put(key, content);
    return key;
  }

  private async decode(key: string, content: Buffer): Promise<Buffer> {
    const page = this.placeOf(key);
    if (!this.codec)
      throw new StoreError(`${page} is encoded, and no codec is set. Name it with --codec or FANFOLD_CODEC.`);
    try {
      return await this.codec.decode(content.subarray(ENCODED_HEADER.length), page);
    } catch (cause) {
      throw new StoreError(messageOf(cause), cause);
    }
  }

  private placeOf(key: string): string {
    return `Page ${key} in the value store at ${this.driver.location}`;
  }

  private async patiently<T>(
    verb: string,
    operation: () => Promise<T>,
    onOutage?: OutageListener,
  ): Promise<T> {
    for (const quietUntil = Date.now() + QUIET_MS; ; await sleep(RETRY_EVERY_MS)) {
      try {
        return await operation();
      } catch (cause) {
        const where = `The value store at ${this.driver.location}`;
        const error = new StoreError(
          `${where} cannot be ${verb}: ${messageOf(cause)}. Mend it, or set FANFOLD_STORE.`,
          cause,
        );
        if (!onOutage) throw error;
        if (Date.now() > quietUntil) onOutage(error);
      }
    }
  }
}
