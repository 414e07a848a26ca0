import type { Covered } from '../engine/coverage';
import type { Origin } from '../engine/loop/loop-record';
import type { RunWarning } from '../engine/report';
import type { NodeRun, Steps } from '../engine/run';
import type { Failure } from '../platform/values/errors';
import type { JsonObject, List, Value } from '../platform/values/value';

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

/** An item that failed, as it waits for the next run. */
export interface CarriedItem {
  /** From `itemKey`. */
  key: string;
  value: Value;
  /** Its name in a source that is an object. */
  member?: string;
  origin: Origin;
  /** Absent if only items inside it failed. */
  error?: Failure;
  steps?: Steps;
  /** By cumulative consumer: which of its rows are committed already, with 0 for its own index. */
  committed?: Record<string, Covered>;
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
