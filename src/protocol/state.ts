import type { RunWarning } from '../engine/report';
import type { NodeRun, Steps } from '../engine/run';
import type { JsonObject, List } from '../platform/values/value';

/** A pipeline's state as it was when a run began. A retry has that of the run that it repairs. */
export interface RunState {
  /** The run may commit only while this is still the latest commit. */
  head: string | null;
  /** `$state` */
  values: JsonObject;
  /** By loop: `CarriedItem`s. */
  carried: Record<string, List>;
  /** In a retry, by `setState` node: what it staged before, and does not work out again. */
  staged?: Record<string, JsonObject>;
}

/** The argument of the activity that commits a run's state. */
export interface StateTask {
  job: string;
  /** The top-level nodes' runs, by position, with their values packed. */
  runs: NodeRun[];
  steps?: Steps;
  /** It failed or was stopped, so it commits nothing, and only leaves its record for the next run. */
  isCutShort?: true;
}

export interface StateOutcome {
  committed: boolean;
  warnings: RunWarning[];
}
