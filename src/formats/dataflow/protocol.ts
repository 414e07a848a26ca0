import type { Message, ExecutionTrace, Omitted } from './message';
import type { GivenSettings } from './settings';
import type { PlanNode } from '../../engine/plan';
import type { RunStatus } from '../../engine/report';
import type { Packed } from '../../platform/values/packed';
import type { Json } from '../../platform/values/value';

// What clients, `runDataflow` and its activities say to each other. See pipeline.ts on changing it.

export interface DataflowRequest extends GivenSettings {
  /** A workflow, an array of them, or the text of either. */
  workflows?: Json;
}

/** The argument of `runDataflow`. Anyone may start it with plain `{workflows, message}`. */
export interface DataflowInput extends DataflowRequest {
  /** The SDK's way to pass what may be too large for Temporal. It takes the place of the other fields. */
  packed?: Packed<DataflowRequest>;
  /** Set by continue-as-new. */
  continued?: Loaded & { paused: boolean };
}

/** The keys under which a run is stored: what is fixed at its start, and its latest state. */
export interface Saved {
  run: string;
  state: string;
}

/** Where a run is, after an activity has advanced it. Its size does not depend on the message. */
export interface Turn extends Saved {
  /** The task that calls out next, as a step or a loop for the engine to run. */
  next?: { job: string; node: PlanNode };
  done?: true;
}

export interface Loaded {
  turn: Turn;
  /** The first workflow's id. */
  name: string;
  /** The cluster has the search attributes. */
  searchable: boolean;
}

export interface DataflowReport {
  id: string;
  status: RunStatus;
  /** What stopped the run. */
  error?: string;
  code?: string;
  /** Null while the run is open, and if it was refused or its store has failed. */
  message: Message | null;
  /** Only if it was asked for. */
  trace?: ExecutionTrace;
  /** What `audit` and `capture_changes` left out of the record, if anything. */
  omitted?: Omitted;
  paused?: true;
  /** It has been told to stop, and has not ended yet. */
  stopping?: true;
  /** It is open, and no worker serves it. */
  noWorker?: true;
}

/** The report as it travels: a large message or trace is a reference into the store. */
export interface PackedReport extends Omit<DataflowReport, 'message' | 'trace'> {
  message: Packed<Message> | null;
  trace?: Packed<ExecutionTrace>;
}

/** The result of a run's last local activity, whatever the ending. */
export interface DataflowRecorded {
  kind: 'dataflowReport';
  report: PackedReport;
}
