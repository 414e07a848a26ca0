import { time } from '../../platform/system/time';

/** A timeout whose clock can be stopped for a wait that is not the work's own. */
export class Deadline {
  private waits = 0;
  private startedAt = 0;
  private cancelTimer?: () => void;
  private expire?: () => void;

  constructor(private leftMs: number) {}

  start(expire: () => void): void {
    this.expire = expire;
    this.run();
  }

  cancel(): void {
    this.expire = undefined;
    this.cancelTimer?.();
  }

  /** The clock stands still until the promise settles. */
  async untimed<T>(promise: Promise<T>): Promise<T> {
    if (this.waits++ === 0 && this.expire) {
      this.cancelTimer!();
      this.leftMs -= time.elapsed() - this.startedAt;
    }
    try {
      return await promise;
    } finally {
      this.waits--;
      this.run();
    }
  }

  private run(): void {
    if (this.waits || !this.expire) return;
    this.startedAt = time.elapsed();
    this.cancelTimer = time.after(Math.max(0, this.leftMs), this.expire);
  }
}
