/** An activity that has lost this many workers runs alone, and is blamed if it loses one more. */
export const LOSSES_BEFORE_SUSPICION = 2;
/** Work outside items cannot be run alone to see whether it is to blame, so it is given more rope. */
export const MOST_IDLE_LOSSES = 6;

/**
 * Temporal counts a lost worker as an attempt, and Fanfold must not. So an activity keeps its own
 * counts: in its heartbeat details, and in its argument when a workflow schedules it anew.
 */
export interface Tries {
  /** Attempts that failed by themselves. */
  made: number;
  lost: number;
  /** When the first attempt began, if this is not it. */
  since?: number;
  /** Nothing else of the run was executing on the worker. */
  alone?: true;
  /** The key of what `collectResumable` has saved. */
  saved?: string;
}

/** The details of an activity's failure: its final result, or what is needed to schedule it anew. */
export type FailureDetails<Result> = { result: Result } | { tries: Tries };

export const WORKER_LOST = {
  code: 'WORKER_LOST',
  message:
    'the worker died again and again while it ran this. Look for a crash or an exit in a plugin, or a lack of memory',
} as const;
