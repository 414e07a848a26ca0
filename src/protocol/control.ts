import type { Tuning } from '../engine/loop/limits';

// How a run is steered. See pipeline.ts on changing it.

/** People and clients send these three to a run. Its history puts them in order. */
export const PAUSE_SIGNAL = 'pause';
export const RESUME_SIGNAL = 'resume';
/** Takes a `Tune`. */
export const TUNE_SIGNAL = 'tune';

export interface Tune extends Tuning {
  loop: string;
}

/** A workflow passes on all of them to its children as one `ControlMessage`. */
export const CONTROL_SIGNAL = 'control';

/** Signals between workflows can overtake each other, so each says how things stand, and the highest number wins. */
export interface ControlMessage {
  number: number;
  paused: boolean;
  /** By the name of an outermost loop. */
  tuning?: Record<string, Tuning>;
}

/** A loop tells its run that its budget is spent, or no longer is. Takes a `BudgetMessage`. */
export const BUDGET_SIGNAL = 'budget';

export interface BudgetMessage {
  number: number;
  loop: string;
  isSpent: boolean;
}

/** An activity tells its outermost loop of a server's limit. Takes the time at which that ends, and the node that met it. */
export const HOLD_SIGNAL = 'hold';
/** A worker tells its outermost loop what it knows of the servers that it calls. Takes `Healths`. */
export const HEALTH_SIGNAL = 'health';

/** Signals do not reach activities, so they read these fields of a workflow's memo. */
export const PAUSED_MEMO = 'paused';
export const HELD_MEMO = 'heldUntil';
export const HELD_BY_MEMO = 'heldBy';
export const HEALTH_MEMO = 'health';
export const ORDERS_MEMO = 'orders';

/** What every child workflow is given. A released version gave only `paused`. */
export interface Inherited {
  paused: boolean;
  control?: ControlMessage;
  /** A worker that has been silent for this long is taken to be lost. */
  lostAfterMs?: number;
}

/** From a worker that cannot do a run's work. Only readers of the history heed it. */
export const MISSING_SECRETS_SIGNAL = 'missingSecrets';

export interface MissingSecrets {
  names: string[];
  /** When the work is offered to the workers again. */
  until: number;
}
