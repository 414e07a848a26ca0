import { open } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 10;

/** The last in line for each lock, so that only one caller in this process polls for it. */
const lastInLine = new Map<string, Promise<unknown>>();

/** Does the work under a lock of the operating system's, which ends with its process, however that ends. */
export function withLock<T>(lockFile: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const hold = async (): Promise<T> => {
    signal.throwIfAborted();
    const { tryLock } = await import('fs-native-extensions');
    const handle = await open(lockFile, 'a');
    try {
      // `waitForLock` cannot be aborted.
      while (!tryLock(handle.fd)) await sleep(POLL_MS, undefined, { signal });
      return await work();
    } finally {
      await handle.close();
    }
  };
  const turn = (lastInLine.get(lockFile) ?? Promise.resolve()).then(hold, hold).finally(() => {
    if (lastInLine.get(lockFile) === turn) lastInLine.delete(lockFile);
  });
  lastInLine.set(lockFile, turn);
  return turn;
}
