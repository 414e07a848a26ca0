import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { FanfoldError, messageOf } from '../values/errors';
import type { Driver } from './driver';

/** Every stored object is this line and then JSON, or a piece of bytes. The number is the version of the page format. */
const HEADER = 'fanfold/1\n';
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

/** JSON texts, and pieces of bytes, under their hashes. */
export class Objects {
  /** With `onOutage`, a failing driver is tried until it works: an outage then holds a run up, and loses nothing. */
  constructor(
    readonly driver: Driver,
    private readonly onOutage?: OutageListener,
  ) {}

  async put(data: string | Uint8Array): Promise<string> {
    const content =
      typeof data === 'string' ? Buffer.from(HEADER + data) : Buffer.concat([Buffer.from(HEADER), data]);
    const key = keyOf(content);
    await this.patiently('written', () => this.driver.put(key, content), this.onOutage);
    return key;
  }

  async get(key: string): Promise<string> {
    return (await this.getBytes(key)).toString();
  }

  async getBytes(key: string): Promise<Buffer> {
    const content = await this.patiently('read', () => this.driver.get(key), this.onOutage);
    const page = `Page ${key} in the value store at ${this.driver.location}`;
    if (!content) {
      throw new StoreError(
        `${page} is missing. It was deleted, or FANFOLD_STORE is not the store that the run used.`,
      );
    }
    if (keyOf(content) !== key)
      throw new StoreError(`${page} is damaged: its content does not match its hash.`);
    if (content.toString('latin1', 0, HEADER.length) !== HEADER) {
      throw new StoreError(`${page} was written by a newer Fanfold. Upgrade to read it.`);
    }
    return content.subarray(HEADER.length);
  }

  /** Fails at once if the store cannot be written. */
  async check(): Promise<void> {
    const content = Buffer.from(`${HEADER}null`);
    await this.patiently('written', () => this.driver.put(keyOf(content), content));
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
