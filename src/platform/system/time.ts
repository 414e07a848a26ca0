import { AsyncLocalStorage } from 'node:async_hooks';

/** Node runs a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The time that nodes and items go by. */
export interface Time {
  /** As `Date.now`. */
  now(): number;
  /** As `performance.now`. */
  elapsed(): number;
  /** Gives a function that cancels the timer. */
  after(ms: number, action: () => void): () => void;
  /** As `setImmediate`. */
  soon(action: () => void): void;
}

const system: Time = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(ms, action) {
    let timer: NodeJS.Timeout;
    const arm = (left: number): void => {
      timer =
        left > LONGEST_TIMER_MS
          ? setTimeout(arm, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS)
          : setTimeout(action, left);
    };
    arm(ms);
    return () => clearTimeout(timer);
  },
  soon: (action) => void setImmediate(action),
};

const given = new AsyncLocalStorage<Time>();
let users = 0;

const current = (): Time => (users > 0 && given.getStore()) || system;

/** The system's time, except inside `withTime`. */
export const time: Time = {
  now: () => current().now(),
  elapsed: () => current().elapsed(),
  after: (ms, action) => current().after(ms, action),
  soon: (action) => current().soon(action),
};

/** Does some work by another time. The rest of the process keeps its own. */
export async function withTime<T>(other: Time, work: () => Promise<T>): Promise<T> {
  users++;
  try {
    return await given.run(other, work);
  } finally {
    // While it is enabled, every promise in the process costs more.
    if (--users === 0) given.disable();
  }
}
