import { lowest, subtract, union, type Range } from './ranges';

/** Work that has lost this many workers, with nothing saved between, runs alone. It is blamed if it loses one more. */
export const LOSSES_BEFORE_SUSPICION = 2;
/** Work outside items cannot be run alone to see whether it is to blame, so it is given more rope. */
export const MOST_IDLE_LOSSES = 6;

export const WORKER_LOST = {
  code: 'WORKER_LOST',
  message:
    'the worker died again and again while it ran this. Look for a crash or an exit in a plugin, or a lack of memory',
} as const;

/** What a chunked loop knows of its lost workers. */
export interface Suspicion {
  /** The unfinished items that may have been in flight on one. */
  ranges: Range[];
  /** How many were lost with no item saved between. */
  losses: number;
  /** Likewise, before any item was known to have started. */
  idleLosses: number;
  /** This item lost its worker while it ran alone. */
  guilty?: number;
}

/** What the last heartbeat of a lost lane says. */
export interface Loss {
  hasSaved: boolean;
  /** No item from this index on had started by then. */
  reached: number;
  /** This suspect was the only item in flight. */
  alone?: number;
}

export function runsAlone(suspicion: Suspicion | undefined): boolean {
  return suspicion !== undefined && suspicion.losses >= LOSSES_BEFORE_SUSPICION;
}

/** Narrows down which item is killing workers, if one is. `unfinished` is what the lane held and had not saved. */
export function afterLoss(
  before: Suspicion | undefined,
  loss: Loss,
  unfinished: Range[],
  window: number,
): Suspicion {
  const { hasSaved, reached, alone } = loss;
  if (before && alone !== undefined)
    return { ...before, idleLosses: 0, guilty: hasSaved ? before.guilty : alone };
  const ahead = subtract(unfinished, [[0, reached]]);
  const started = union(subtract(unfinished, ahead), lowest(ahead, window));
  const isAgain =
    !hasSaved && before !== undefined && subtract(started, subtract(started, before.ranges)).length > 0;
  return {
    ranges: union(before?.ranges ?? [], started),
    losses: isAgain ? before.losses + 1 : 1,
    idleLosses: hasSaved || reached ? 0 : (before?.idleLosses ?? 0) + 1,
    guilty: before?.guilty,
  };
}
