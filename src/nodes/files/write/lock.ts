/** The last in line for each lock, so that only one caller in this process polls for it. */
const lastInLine = new Map<string, Promise<unknown>>();

/** Does the work under a lock of the operating system's, which ends with its process, however that ends. */
export function withLock<T>(lockFile: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const hold = async (): Promise<T> => {
    signal.throwIfAborted();
    // Its native module is loaded only by those who write.
    const { FileLock } = await import('../../../system/lock.js');
    const lock = new FileLock(lockFile);
    try {
      await lock.acquire({ signal });
      return await work();
    } finally {
      lock.close();
    }
  };
  const turn = (lastInLine.get(lockFile) ?? Promise.resolve()).then(hold, hold).finally(() => {
    if (lastInLine.get(lockFile) === turn) lastInLine.delete(lockFile);
  });
  lastInLine.set(lockFile, turn);
  return turn;
}
