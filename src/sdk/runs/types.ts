import type { Change } from '../../engine/loop/loop-record';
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

export interface PipelineState {
  values: JsonObject;
  /** How many failed items wait for the next run. */
  carried: number;
}

export interface StateChange {
  /** New values by name. */
  set?: JsonObject;
  /** The keys of carried items to give up on. */
  drop?: string[];
  /** Keys for `remember` and `once` to forget. */
  forget?: string[];
  /** Loops whose whole memory goes: to the loop with the given name, or with null nowhere. */
  move?: Record<string, string | null>;
}

/** A key that a loop remembers, or with `node` one for which `once` has made its call. */
export interface RememberedLine {
  loop?: string;
  node?: string;
  key: string;
  /** As it last succeeded, or else as it last ran. */
  item?: Json;
  results: JsonObject;
  /** Why it has not succeeded since it last ran. */
  error?: string;
  code?: string;
}

/** An item that waits for the next run. */
export interface CarriedLine {
  loop: string;
  key: string;
  item: Json;
  /** Absent if only items inside it failed. */
  error?: string;
  code?: string;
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

export interface ItemFilter {
  /** Items that a Stop or a timeout interrupted are listed only when they are asked for. */
  status?: NodeStatus | 'interrupted';
  /** An index in the node's own loop. */
  index?: number;
  /** The lowest index of the outermost loop to read from. Nothing before it is read. */
  from?: number;
  /** The highest index of the outermost loop to read. */
  through?: number;
  /** Of an inner For-Each: how it fared as a whole for each item of the loop around it, in place of its own items. */
  asStep?: boolean;
  /** Only the items with this key. Their lines have `item`. */
  key?: string;
  /** An expression over `item`, `index` and `key`: only the items that satisfy it. Their lines have `item`. */
  where?: string;
  /** Only the items with this text, in any letter case, in their key, error or values. Their lines have `item`. */
  text?: string;
  /** Only the failures with this code. */
  code?: string;
  /** Only the failures of one group of `errors`: its `message`. */
  cause?: string;
  /** Only those with a write that was sent again although it may have taken effect. */
  resent?: boolean;
  /** Of a For-Each: an item in which an inner item failed has that one's `error` and `code`, and counts as a failure for `status` and `code`. */
  inside?: boolean;
  /** Gives every line its `item`, from the stored source. */
  withItems?: boolean;
}

/** The failures that have one cause. */
export interface ErrorGroup {
  node: string;
  code: string;
  /** With its numbers and quoted parts blanked. */
  message: string;
  count: number;
  /** The first item that failed so, by its index in its own loop. */
  firstIndex: number;
  /** In nested loops: that item's indexes from the outermost loop in. */
  firstPath?: number[];
  /** That item's whole message. */
  example: string;
}

/** What happened to one item, in a loop or in one node of its body. */
export interface ItemLine {
  index: number;
  /** In nested loops: the indexes from the outermost loop in, this one included. */
  path?: number[];
  status: NodeStatus | 'interrupted';
  /** Why it was skipped. */
  reason?: string;
  durationMs: number;
  attemptCount: number;
  error?: string;
  code?: string;
  /** Under the filter's `inside`: how many of its inner items failed, if it did not fail itself. */
  failedInside?: number;
  /** It ran past the item at which errors stopped the loop, and adds nothing to the result. */
  afterStop?: true;
  /** The node completed, and its `undo` then took that back. */
  undone?: true;
  /** A write was sent again although it may have taken effect. */
  resent?: true;
  /** A write got no answer, and a retry was told to take it as done. */
  settled?: true;
  /** In a loop that remembers. */
  change?: Change;
  /** Its result is that of an earlier call: its own, or another's with its key of `once`. */
  reused?: true;
  /** The branch that a `condition` or a `switch` took. */
  branch?: string;
  key?: string;
  /** For a failed item: names it and its run, so that `retry --items` corrects no other. */
  itemRef?: string;
  /** For a failed item, under `historyDetail: full`, and where the filter asks for it. */
  item?: Json;
  /** Under `historyDetail: full`. */
  output?: Json;
  /** What a step sent, if it failed or under `historyDetail: full`. A dry run adds `sent: false` to what it held back. */
  request?: JsonObject;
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

export interface WatchOptions {
  /** Adds a `loop` frame whenever an outermost loop's counts change. */
  loops?: boolean;
  /** Gives the frames that there are now, and waits for no more. */
  once?: boolean;
  signal?: AbortSignal;
}

export interface Iteration {
  index: number;
  /** In nested loops: the indexes from the outermost loop in. */
  path?: number[];
  status: NodeStatus;
  output: Json;
  error?: string;
}

export interface IterationFrame extends Iteration {
  type: 'iteration';
  node: string;
}

export interface ProgressFrame {
  type: 'progress';
  node: string;
  started: number;
  completed: number;
  failed: number;
  /** Null in an inner loop, whose items are not known ahead. */
  total: number | null;
  latest: Iteration;
}

export interface LoopFrame extends ItemCounts {
  type: 'loop';
  node: string;
  paused: boolean;
  waiting?: Waiting;
  ended: boolean;
}

export interface EndFrame {
  type: 'end';
  status: RunStatus;
}

export type Frame = IterationFrame | ProgressFrame | LoopFrame | EndFrame;

export interface ScheduleOptions extends Pick<StartOptions, 'input' | 'set'> {
  cron: string;
  /** Default: the pipeline's name. */
  id?: string;
  /** An IANA name. Default: UTC. */
  timezone?: string;
  /** With false, a time that was missed while the server was down does not run late. Default: true. */
  catchUp?: boolean;
}

export interface ScheduleSummary {
  id: string;
  pipeline: string;
  cron: string;
  nextRunAt?: string;
}

export interface PruneOptions {
  /** Younger values are kept, since a run that is just starting may not have named them yet. Default: 10 minutes. */
  olderThanMs?: number;
  /** Prunes a store that other namespaces have used too, and so deletes what only their runs need. */
  takeOver?: boolean;
  /** Counts, and deletes nothing. */
  dryRun?: boolean;
}

export interface PruneResult {
  deleted: number;
  deletedBytes: number;
  kept: number;
}
