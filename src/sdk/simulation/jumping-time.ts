import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { LONGEST_TIMER_MS, type Time } from '../../platform/system/time';

interface Timer {
  at: number;
  action(): void;
}

/** Time that passes as usual while there is work, and jumps to the next timer when there is none. */
export class JumpingTime implements Time {
  private skipped = 0;
  /** The soonest first. */
  private timers: Timer[] = [];
  private working = 0;
  private isLooking = false;
  private isClosed = false;
  private alarm?: NodeJS.Timeout;

  now(): number {
    return Date.now() + this.skipped;
  }

  elapsed(): number {
    return performance.now() + this.skipped;
  }

  after(ms: number, action: () => void): () => void {
    const timer = { at: this.elapsed() + ms, action };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    this.lookSoon();
    return () => void (this.timers = this.timers.filter((other) => other !== timer));
  }

  soon(action: () => void): void {
    this.after(0, action);
  }

  /** For work that may really wait, as a mock or a script does. A jump meanwhile would time it out. */
  async during<T>(work: () => T): Promise<Awaited<T>> {
    this.working++;
    try {
      return await work();
    } finally {
      this.working--;
      this.lookSoon();
    }
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.alarm);
  }

  /** By then all promises have gone as far as they can. These timers are not the ones that a test may have faked. */
  private lookSoon(): void {
    if (this.isLooking) return;
    this.isLooking = true;
    setImmediate(() => this.look());
  }

  private look(): void {
    this.isLooking = false;
    clearTimeout(this.alarm);
    const [next] = this.timers;
    if (!next || this.isClosed) return;
    const leftMs = Math.ceil(next.at - this.elapsed());
    if (leftMs > 0 && this.working) {
      this.alarm = setTimeout(() => this.lookSoon(), Math.min(leftMs, LONGEST_TIMER_MS));
      return;
    }
    this.skipped += Math.max(0, leftMs);
    this.timers.shift();
    next.action();
    this.lookSoon();
  }
}
