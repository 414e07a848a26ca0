import type { HistoryDetail, LoopNode, Outline, Plan, Repeat } from '../engine/plan';
import type { Report, RunStatus } from '../engine/report';
import type { Inserted, ItemCounts, NodeRun, PriorLoop, Steps } from '../engine/run';
import type { Packed } from '../platform/values/packed';
import type { Json, Value } from '../platform/values/value';
import type { RunState } from './state';

// What clients, workflows and activities say to each other about a whole run. All of it lands in
// histories, which outlive releases: add fields, and never change the meaning of one.

/** The workflow types that are whole runs. */
export const RUN_TYPES = ['runPipeline', 'runDataflow'];
/** All of Fanfold's workflow types. */
export const WORKFLOW_TYPES = [
  ...RUN_TYPES,
  'runLoop',
  'runLane',
  'runItem',
  'runCall',
  'accumulate',
  'keep',
];

/** Keyword search attributes. They are set only where they are registered; the memo always has the same. */
export const SEARCH_ATTRIBUTES = { pipeline: 'FanfoldPipeline', status: 'FanfoldStatus' } as const;

/** A run's memo, from which runs are listed. */
export interface RunMemo {
  environment?: string;
  /** The same for two runs that have one pipeline, environment and input. */
  job?: string;
  /** The lineage of the run that it continues. */
  continues?: string;
  pipeline?: string;
  status?: RunStatus;
  trial?: true;
  dryRun?: true;
  /** Of its outermost loops together, once it has ended. */
  items?: ItemCounts;
}

/** The argument of `runPipeline`. Anyone may start it with plain `{pipeline, input}`. */
export interface PipelineInput {
  /** A document, or its text in YAML or JSON. */
  pipeline?: Json;
  input?: Json;
  /** Tries only the first items of each outermost loop. */
  limit?: number;
  /** Asks for a dry run. A worker of an earlier release finds no pipeline in this, where it would ignore a flag. */
  dryRunOf?: PipelineInput;
  /** One of the document's `environments`. */
  env?: string;
  /** Sends everything anew, whatever earlier runs did. */
  again?: boolean;
  /** The SDK's way to pass what may be too large for Temporal. Its fields take the place of those above. */
  packed?: Packed<Request>;
}

export interface Request {
  pipeline?: Json;
  input?: Value;
  limit?: number;
  env?: string;
  again?: boolean;
  repair?: Repair;
  earlier?: Earlier;
}

/** What an unfinished run did, with all that it continued. */
export interface Earlier {
  lineage: string;
  /** Its `RunMemo.job`. */
  job: string;
  /** The new run goes on from it. Otherwise that only makes sure not to repeat it. */
  isContinued: boolean;
  loops: Record<string, EarlierLoop>;
  /** Its top-level steps that are to be reused. */
  steps: Steps;
  /** By top-level consumer: the rows that are not to be added again. */
  inserted?: Record<string, Inserted[]>;
}

export interface EarlierLoop extends PriorLoop, Pick<Manifest, 'id' | 'lineage'> {
  loop: LoopNode;
  historyDetail: HistoryDetail;
}

/** What a retry takes over from the run that it repairs. */
export interface Repair {
  /** That run's id. */
  of: string;
  /** Its `Manifest.lineage`, so that items keep their idempotency keys. */
  lineage: string;
  state?: RunState;
  /** By name: the top-level nodes that do not run again. */
  reused: Record<string, NodeRun>;
  /** By name: the outermost loops that go on from where they were. */
  loops: Record<string, PriorLoop>;
  /** The loops that start afresh, under new keys, since they pass on what a repaired loop gives. */
  outdated?: string[];
  /** By name: what the cumulative consumers that run again were given before. */
  inserted?: Record<string, Inserted[]>;
  /** Those of the top-level nodes that run again. */
  steps?: Steps;
  /** The `defaultRepeat` of the run that it repairs. */
  defaultRepeat?: Repeat;
  /** Only from version 2. By name: the `origin` of the nodes that got no answer. */
  unsettled?: Record<string, string>;
}

/** All that is fixed when a run starts. It is stored once, and activities are given its key. */
export interface Manifest {
  id: string;
  /** Temporal's run id, which tells apart two runs that had one workflow id. */
  execution: string;
  /** The `execution` of the run that this one repairs at however many removes, or else its own. */
  lineage: string;
  startedAt: string;
  /** The pipeline as it was given: a document, or its text. */
  pipeline: Json;
  plan: Plan;
  /** If the pipeline has any. */
  state?: RunState;
  input: Value;
  limit?: number;
  /** It changes nothing outside itself, and waits for nobody. */
  dryRun?: true;
  again?: boolean;
  repair?: Repair;
  earlier?: Earlier;
}

export interface Compiled {
  kind: 'compiled';
  /** The key of the run's stored Manifest. Every activity is given it. */
  job: string;
  outline: Outline;
  reused: Record<string, NodeRun>;
  steps?: Steps;
  dryRun?: true;
  /** For a trial that writes files: where they go. */
  trialFolder?: string;
  labels?: Pick<RunMemo, 'environment' | 'job' | 'continues'>;
  /** The cluster has the search attributes. */
  searchable?: boolean;
  lostAfterMs?: number;
}

/** What came of a node, as the result of its activity or child workflow. Its values are packed. */
export interface NodeResult {
  kind: 'node';
  node: string;
  run: NodeRun;
  steps?: Steps;
}

/** The result of a run's last local activity, whatever the ending. The report's outputs are packed. */
export interface Recorded {
  kind: 'report';
  report: Report;
  /** The top-level nodes' runs, by position. */
  runs: Packed<NodeRun[]>;
  /** Their steps, since version 3. */
  steps?: Packed<Steps>;
}
