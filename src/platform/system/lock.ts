import { closeSync, constants, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryLock, unlock } from 'fs-native-extensions';

const POLL_MS = 5;

/**
 * An advisory lock, which the system takes back from a process that dies. It belongs to the open file rather
 * than to the process: two in one process exclude each other, and a child that inherits `fd` shares it.
 */
export class FileLock {
  readonly fd: number;

  constructor(readonly path: string) {
    this.fd = openSync(path, constants.O_RDWR | constants.O_CREAT);
  }

  tryAcquire({ shared = false } = {}): boolean {
    return tryLock(this.fd, { shared });
  }

  /** Polls, since a blocking wait would take a thread from Node's small pool and hold up the process's exit. */
  async acquire({ shared, signal }: { shared?: boolean; signal?: AbortSignal } = {}): Promise<void> {
    while (!this.tryAcquire({ shared })) await sleep(POLL_MS, undefined, { signal });
  }

  /** False if it has an owner. Someone who only asks whether it has one holds it for a moment too. */
  async acquireUnlessOwned(): Promise<boolean> {
    while (!this.tryAcquire()) {
      if (this.hasOwner()) return false;
      await sleep(1);
    }
    return true;
  }

  release(): void {
    unlock(this.fd);
  }

  async holding<T>(work: () => Promise<T>): Promise<T> {
    await this.acquire();
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  /** Whether another holder keeps this kind of lock from being taken. Not for a lock that this one holds. */
  isRefused(options?: { shared: boolean }): boolean {
    if (!this.tryAcquire(options)) return true;
    this.release();
    return false;
  }

  /** Asks with a shared lock, so that two who ask at once do not take each other for the owner. */
  hasOwner(): boolean {
    return this.isRefused({ shared: true });
  }

  close(): void {
    closeSync(this.fd);
  }
}
