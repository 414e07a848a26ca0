import { SystemClock } from '../engine/item/clock';
import type { Interrupt } from '../engine/item/interrupt';
import type { Job } from '../engine/item/job';

/** A room that all may share, unless one asks to be alone in it. */
class Isolation {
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

const runs = new WeakMap<Job, Isolation>();
const suspects = new Isolation();

/**
 * Lets work that is suspected of killing workers run with nothing else of its run beside it, and no suspect of
 * another run, which might be the guilty one. Gives the function to call when the work is done.
 */
export async function isolate(job: Job, isSuspect: boolean, interrupt: Interrupt): Promise<() => void> {
  if (!runs.has(job)) runs.set(job, new Isolation());
  const leaveRun = await runs.get(job)!.enter(isSuspect, interrupt);
  if (!isSuspect) return leaveRun;
  const leaveSuspects = await suspects.enter(true, interrupt);
  return () => {
    leaveSuspects();
    leaveRun();
  };
}
