import { MOST_SLOTS, type LoopLimits, type LoopPolicy } from '../plan';

export const MOST_WORKERS = 64;
export const MOST_CONCURRENCY = 10_000;

/** A change to the limits of an open loop. A rate of 0 lifts the limit. */
export type Tuning = Partial<LoopLimits>;

export function tuned(limits: LoopLimits, tuning: Tuning = {}): LoopLimits {
  const changed = { ...limits, ...tuning };
  const auto = tuning.concurrency ? undefined : limits.auto;
  return { ...changed, auto, ratePerSecond: changed.ratePerSecond || undefined };
}

/** Under `concurrency: auto`, the most that it may find is what the crash window has room for. */
export function withinWindow(
  limits: LoopLimits,
  { crashWindow, bulkSize = 1 }: Pick<LoopPolicy, 'crashWindow' | 'bulkSize'>,
): LoopLimits {
  if (!limits.auto || !crashWindow) return limits;
  const most = Math.max(1, Math.floor(crashWindow / 2 / bulkSize));
  return { ...limits, concurrency: Math.min(limits.concurrency, most) };
}

/** What is wrong with limits that are each in range, if anything is: the field, and why. */
export function conflictIn(
  { concurrency, workers }: Partial<LoopLimits>,
  { ordered, crashWindow, bulkSize = 1 }: Pick<LoopPolicy, 'ordered' | 'crashWindow' | 'bulkSize'>,
): [field: string, reason: string] | undefined {
  if (workers && concurrency && concurrency > workers * MOST_SLOTS) {
    const needed = Math.ceil(concurrency / MOST_SLOTS);
    return [
      'concurrency',
      `must be at most ${MOST_SLOTS} for each worker, so ${concurrency} needs workers: ${needed}`,
    ];
  }
  if (ordered && workers && workers > 1) return ['workers', 'must be 1 in a loop with inOrderBy'];
  if (crashWindow && concurrency && crashWindow < 2 * concurrency * bulkSize) {
    return [
      'crashWindow',
      `must be at least twice the concurrency${bulkSize > 1 ? ' times bulk.size' : ''}, which is ${2 * concurrency * bulkSize}`,
    ];
  }
}
