import type { RunWarning } from '../engine/report';
import type { NodeRun } from '../engine/run';
import type { JsonObject, List } from '../values/value';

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
}

export interface StateOutcome {
  committed: boolean;
  warnings: RunWarning[];
}
