import { SystemClock } from '../direct/clock';
import type { Interrupt } from '../direct/interrupt';

/** Lets an activity that is suspected of killing workers run with nothing else of its run beside it. */
export class Isolation {
  private readonly clock = new SystemClock();
  private running = 0;
  private suspects = 0;

  /** Gives the function to call on leaving. It returns early if it is interrupted. */
  async enter(alone: boolean, interrupt: Interrupt): Promise<() => void> {
    const weight = alone ? 1 : 0;
    const mayEnter = (): boolean => interrupt.fired || (alone ? !this.running : !this.suspects);
    this.suspects += weight;
    if (!mayEnter()) {
      const unlisten = interrupt.listen(() => this.clock.notify());
      while (!mayEnter()) await this.clock.until(mayEnter);
      unlisten();
    }
    this.running++;
    return () => {
      this.running--;
      this.suspects -= weight;
      this.clock.notify();
    };
  }
}
