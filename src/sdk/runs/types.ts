import type { Dispatch } from '../../engine/plan';
import type { NodeReport as EngineNodeReport, Report, RunStatus } from '../../engine/report';
import type { ItemCounts, NodeStatus } from '../../engine/run';
import type { Json, JsonObject } from '../../platform/values/value';

export type { Dispatch, ItemCounts, NodeStatus, RunStatus };

/** A document, or the path of a file that holds one in YAML or JSON. */
export type PipelineSource = string | object;

export interface StartOptions {
  /** What the pipeline reads as `$trigger.result`. */
  input?: unknown;
  /** Properties of the input, over `input`. Text is read as the type that the pipeline's schema gives the property. */
  set?: Record<string, Json>;
  /** If a run with this id exists, nothing is started: that run is picked up. */
  id?: string;
  /** Tries only the first so many items of each outermost loop. */
  limit?: number;
  /** Makes the reads, and records the writes without sending them. */
  dryRun?: boolean;
  /** One of the pipeline's `environments`. Default: the client's. */
  env?: string;
  /** Goes on from the latest run with the same input: its items that succeeded are reused. */
  continue?: boolean;
  /** Sends everything anew, also what is remembered as unchanged. */
  again?: boolean;
  /** Without an `id`: sends nothing if that would repeat what the latest run, an unfinished one, did. `fanfold run` sets it. */
  checkLatest?: boolean;
  /** The run is to outlive this client, so it is refused if only this client's own worker could run it. */
  detach?: boolean;
}

export interface ScheduleOptions extends Pick<StartOptions, 'input' | 'set'> {
  cron: string;
  /** Default: the pipeline's name. */
  id?: string;
  /** An IANA name. Default: UTC. */
  timezone?: string;
  /** With false, a time that was missed while the server was down does not run late. Default: true. */
  catchUp?: boolean;
}

/** JSON Lines or CSV, as `items` wrote it and a person has edited it: a path, or the file itself. */
export type ItemsFile = string | { name: string; content: Uint8Array };

export interface RetryOptions {
  /** A corrected pipeline. */
  pipeline?: PipelineSource;
  /** Corrected items, by index or by a path such as `8.3`. Where several loops have that item to run, by `<loop name>:<index>`. */
  setItems?: Record<string, Json>;
  /** Takes corrections from a file. `setItems` applies over them. */
  items?: ItemsFile;
  /** Runs only these failures: by key if the loop has an `itemKey`, and otherwise by index or path. `<loop name>:<path>` means one outermost loop's. */
  only?: (string | number)[];
  /** Runs only the failures with these codes. */
  codes?: string[];
  /** For a step that may or may not have taken effect: send it again under the same key, or take it as done. */
  unknown?: 'resend' | 'done';
  /** For a write that has succeeded, and whose request has changed: send it anew, or go on with its first result. */
  changed?: 'resend' | 'keep';
}

export interface TuneOptions {
  /** An outermost For-Each. Default: the one that is open. */
  loop?: string;
  concurrency?: number;
  /** Item attempts a second. 0 lifts the limit. */
  rate?: number;
  workers?: number;
  budget?: number;
}

export type NodeReport = EngineNodeReport<Json>;

/** In it, a value over 1 MiB is a `ValueReference`. */
export interface RunReport extends Report<Json> {
  startedAt: string;
  /** Only once it has ended. */
  durationMs?: number;
  paused?: true;
  /** It has been told to stop, and has not ended yet. */
  stopping?: true;
  /** It is open, and no worker serves it. */
  noWorker?: true;
  /** The approval that it waits at. */
  waitingFor?: WaitingFor;
  /** A server's limit or outage holds back its requests. */
  waiting?: Waiting;
  /** The run is paused since a loop has spent its budget. */
  pausedBy?: 'budget';
  environment?: string;
  /** The run that it waits for, whose turn it is at a loop that remembers. */
  waitingForRun?: string;
  /** It was started with a limit. */
  trial?: true;
  /** For a trial that writes files: the folder that has them, on its worker. */
  trialFolder?: string;
  /** It waits for a worker that has these secrets. */
  missingSecrets?: string[];
  /** It held back every write. */
  dryRun?: true;
  /** The run that repairs this one. */
  retriedBy?: string;
  /** The run that this one repairs. */
  retryOf?: string;
}

export interface Waiting {
  reason: string;
  /** When it goes on. In an outage, when it gives up unless the server is back. */
  until: string;
}

export interface WaitingFor {
  node: string;
  show: Json;
}

export interface AnswerOptions {
  /** Which approval is meant. Default: the one in the report's `waitingFor`. */
  node?: string;
}

/** Stands for a value that is too large to show. `run.results(node)` streams it. */
export interface ValueReference extends JsonObject {
  reference: { run: string; node: string };
  bytes: number;
}

export interface RunFilter {
  pipeline?: string;
  status?: RunStatus;
  /** A part of the id or of the pipeline's name, in any letter case. */
  search?: string;
  /** How many of the matching runs to pass over. */
  offset?: number;
  /** Default: 100. */
  limit?: number;
}

export interface RunSummary extends Pick<
  RunReport,
  'paused' | 'stopping' | 'waitingFor' | 'noWorker' | 'environment' | 'trial' | 'dryRun'
> {
  id: string;
  kind: 'pipeline' | 'dataflow';
  pipeline: string;
  status: RunStatus;
  startedAt: string;
  durationMs?: number;
  /** What paused it, if not a person. */
  pausedBy?: 'budget';
  /** Of its outermost loops together. For an open run, so far. */
  items?: ItemCounts;
  /** Its page in Temporal's UI, where that is known. */
  temporalUrl?: string;
}

/** The calls of one node, in a dry run. */
export interface NodeCalls {
  node: string;
  /** How often it read. */
  reads: number;
  /** The calls that were held back, or for a commit the rows. Absent if there was none. */
  held?: number;
  isCommit: boolean;
  /** The first that was held back, or else the first read. */
  first?: JsonObject;
}
