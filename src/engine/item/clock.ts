import type { Clock } from '../clock';
import type { Interrupt } from './interrupt';

/** Node runs a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Gives a function that cancels the timer. */
export function after(ms: number, action: () => void): () => void {
  let timer: NodeJS.Timeout;
  const arm = (left: number): void => {
    timer =
      left > LONGEST_TIMER_MS
        ? setTimeout(arm, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS)
        : setTimeout(action, left);
  };
  arm(ms);
  return () => clearTimeout(timer);
}

/** False if it was interrupted. */
export function sleep(ms: number, interrupt: Interrupt): Promise<boolean> {
  if (interrupt.fired) return Promise.resolve(false);
  return new Promise((resolve) => {
    const wake = (hasSlept: boolean): void => {
      cancel();
      unlisten();
      resolve(hasSlept);
    };
    const cancel = after(ms, () => wake(true));
    const unlisten = interrupt.listen(() => wake(false));
  });
}

export class SystemClock implements Clock {
  readonly now = Date.now;
  readonly random = Math.random;
  private readonly waiters = new Set<{ holds(): boolean; wake(): void }>();
  /** Is told of each `notify`. */
  onNotify?: () => void;

  until(holds: () => boolean, timeoutMs?: number): Promise<void> {
    if (holds()) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel?.();
        this.waiters.delete(waiter);
        resolve();
      };
      const waiter = { holds, wake };
      const cancel = timeoutMs === undefined ? undefined : after(timeoutMs, wake);
      this.waiters.add(waiter);
    });
  }

  notify(): void {
    this.onNotify?.();
    for (const waiter of this.waiters) if (waiter.holds()) waiter.wake();
  }
}
