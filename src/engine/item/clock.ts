import { time } from '../../platform/system/time';
import type { Clock } from '../clock';
import type { Interrupt } from './interrupt';

/** False if it was interrupted. */
export function sleep(ms: number, interrupt: Interrupt): Promise<boolean> {
  if (interrupt.fired) return Promise.resolve(false);
  return new Promise((resolve) => {
    const wake = (hasSlept: boolean): void => {
      cancel();
      unlisten();
      resolve(hasSlept);
    };
    const cancel = time.after(ms, () => wake(true));
    const unlisten = interrupt.listen(() => wake(false));
  });
}

export class SystemClock implements Clock {
  readonly now = time.now;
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
      const cancel = timeoutMs === undefined ? undefined : time.after(timeoutMs, wake);
      this.waiters.add(waiter);
    });
  }

  notify(): void {
    this.onNotify?.();
    for (const waiter of this.waiters) if (waiter.holds()) waiter.wake();
  }
}
