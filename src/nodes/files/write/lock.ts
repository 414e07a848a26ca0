import { Mutex } from 'async-mutex';

/** By name. Files share a few hundred names, so these are never dropped. */
const turns = new Map<string, Mutex>();

/** Does the work once no other in this process has the name. */
export function inTurn<T>(name: string, work: () => Promise<T>): Promise<T> {
  if (!turns.has(name)) turns.set(name, new Mutex());
  return turns.get(name)!.runExclusive(work);
}

/** Does the work under a lock of the operating system's, which ends with its process, however that ends. */
export function withLock<T>(lockFile: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  // Only one caller in this process polls for it.
  return inTurn(lockFile, async () => {
    signal.throwIfAborted();
    // Its native module is loaded only by those who write.
    const { FileLock } = await import('../../../platform/system/lock.js');
    const lock = new FileLock(lockFile);
    try {
      await lock.acquire({ signal });
      return await work();
    } finally {
      lock.close();
    }
  });
}
