import type { Clock } from './clock';

/** Timers are coarser than a fast rate's spacing, so such a rate may catch up by this much. */
const TIMER_SLACK_MS = 10;

/** The clocks that space out a loop's attempts. They are part of the checkpoint. */
export interface Pace {
  nextStartAt: number;
  /** From a `Retry-After`. */
  heldUntil: number;
}

/** The earliest time at which an attempt may start. */
export function nextSlot({ nextStartAt, heldUntil }: Pace): number {
  return Math.max(nextStartAt, heldUntil);
}

/** Claims the next slot under the rate limit and any `Retry-After`, and gives its time. */
export function claimSlot(pace: Pace, ratePerSecond: number | undefined, now: number): number {
  const slot = Math.max(now, nextSlot(pace));
  if (ratePerSecond) {
    const spacing = 1000 / ratePerSecond;
    // Keeping to the grid stops late timers from adding up. After a real gap the grid starts anew.
    const isOnGrid = slot - pace.nextStartAt <= Math.max(spacing / 2, TIMER_SLACK_MS);
    pace.nextStartAt = (isOnGrid ? pace.nextStartAt : slot) + spacing;
  }
  return slot;
}

/** Waits for a slot of its own. Claiming it first costs one timer, however many others are waiting. */
export async function awaitSlot(
  pace: Pace,
  ratePerSecond: number | undefined,
  clock: Clock,
  isPointless: () => boolean,
): Promise<void> {
  do {
    const waitMs = claimSlot(pace, ratePerSecond, clock.now()) - clock.now();
    if (waitMs > 0) await clock.until(isPointless, Math.ceil(waitMs));
  } while (clock.now() < pace.heldUntil && !isPointless());
}
