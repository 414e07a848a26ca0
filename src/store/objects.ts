import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { FanfoldError, messageOf } from '../values/errors';
import type { Driver } from './driver';

/** Every stored object is this line and then JSON. The number is the version of the page format. */
const HEADER = 'fanfold/1\n';
const RETRY_EVERY_MS = 500;

/** The store has failed. That is never an item's failure. */
export class StoreError extends FanfoldError {
  constructor(message: string, cause?: unknown) {
    super('STORE', message, { cause });
  }
}

function keyOf(content: Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

/** JSON texts under their hashes. */
export class Objects {
  /** `patienceMs` is how long a failing driver is tried again, so that a brief outage only slows a run down. */
  constructor(
    readonly driver: Driver,
    private readonly patienceMs: number,
  ) {}

  async put(text: string): Promise<string> {
    const content = Buffer.from(HEADER + text);
    const key = keyOf(content);
    await this.patiently('written', () => this.driver.put(key, content), this.patienceMs);
    return key;
  }

  async get(key: string): Promise<string> {
    const content = await this.patiently('read', () => this.driver.get(key), this.patienceMs);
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
    return content.toString('utf8', HEADER.length);
  }

  /** Fails at once if the store cannot be written. */
  async check(): Promise<void> {
    const content = Buffer.from(`${HEADER}null`);
    await this.patiently('written', () => this.driver.put(keyOf(content), content), 0);
  }

  private async patiently<T>(verb: string, operation: () => Promise<T>, patienceMs: number): Promise<T> {
    for (const giveUpAt = Date.now() + patienceMs; ; await sleep(RETRY_EVERY_MS)) {
      try {
        return await operation();
      } catch (error) {
        if (Date.now() < giveUpAt) continue;
        const where = `The value store at ${this.driver.location}`;
        throw new StoreError(
          `${where} cannot be ${verb}: ${messageOf(error)}. Mend it, or set FANFOLD_STORE.`,
          error,
        );
      }
    }
  }
}
