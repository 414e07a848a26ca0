import type { Steps } from '../engine/run';

/**
 * A lost worker is no attempt, so an activity keeps its own counts: in its heartbeat details, and in its
 * argument when a workflow schedules it anew.
 */
export interface Tries {
  /** Tells it from the others of its workflow. */
  id?: number;
  /** Attempts that failed by themselves. */
  made: number;
  /** Workers lost since it last saved a page. */
  lost: number;
  /** When the first attempt began, if this is not it. */
  since?: number;
  /** Nothing else of the run was executing on the worker. */
  alone?: true;
  /** The key of what `collectResumable` has saved. */
  saved?: string;
  /** What its steps have done for the item, with their values packed. */
  steps?: Steps;
  /** Outside loops: the limit that its server has announced. */
  hold?: { until: number; by?: string };
  /** It was cancelled before it did anything. */
  isUntouched?: true;
}

/** The details of an activity's failure: its final result, what it is scheduled anew with, or how far it came. */
export type FailureDetails<Result> = { result: Result } | { tries: Tries } | { last: Tries };

/**
 * Temporal tells a workflow nothing of an activity that is cancelled between two attempts. So one that has had an
 * effect sends this signal before it fails. It takes the `Tries`, and the `id` says whose they are.
 */
export const TRIES_SIGNAL = 'tries';
