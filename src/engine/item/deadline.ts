import { after } from './clock';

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
      this.leftMs -= performance.now() - this.startedAt;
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
    this.startedAt = performance.now();
    this.cancelTimer = after(Math.max(0, this.leftMs), this.expire);
  }
}
