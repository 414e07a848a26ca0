import type { Json, JsonObject } from '../platform/values/value';

/** Each version only adds to the one before. A worker that would ignore the additions must refuse it. */
export const PLAN_VERSION = 3;

/** The most items that one worker, or one workflow, has in flight for a loop. */
export const MOST_SLOTS = 512;

export const DEFAULT_OUTAGE_MS = 600_000;

/** A compiled pipeline: plain JSON, frozen when the run starts. */
export interface Plan {
  version: number;
  /** What `repeat` is where the document says nothing. Before version 3 it was `always`. */
  defaultRepeat?: Repeat;
  outline: Outline;
  /** The one of the document's `environments` that it was compiled for. */
  environment?: string;
  vars: JsonObject;
  /** By name, as they were written. */
  connections?: Record<string, JsonObject>;
  /** The JSON Schema of the run's input. */
  inputSchema?: Json;
  /** The values of `$state` that no run has committed yet. */
  firstState?: JsonObject;
  /** By node name, for steps, For-Eaches and transactions. Only activities read these. */
  sources: Record<string, NodeSource>;
}

/** What workflows need of a plan: order and policy, with no template in it. */
export interface Outline {
  name: string;
  timeoutMs?: number;
  historyDetail: HistoryDetail;
  graph: Graph;
  /** The nodes that run when the run has ended. */
  finally?: Graph;
  /** Every node, End nodes and orphans included, in the order of the document. */
  names: string[];
  /** The node whose output is the run's. For a loop it is the End. */
  output: string;
  /** It reads or changes what the pipeline keeps between runs. */
  hasState?: true;
  /** A run that commits no state is continued by the next. */
  isOneJob?: true;
}

/** A read changes nothing. An overwrite has the same effect however often it is sent. A write has its effect each time. */
export type CallKind = 'read' | 'overwrite' | 'write';

/** When a call may be sent again for the same item. Under `auto` that goes by its kind. */
export type Repeat = 'auto' | 'always' | 'untilDone' | 'never';

export type HistoryDetail = 'minimal' | 'standard' | 'full';

/** The nodes of one scope, in the order of the document. A loop, with its End, is one node. */
export type Graph = PlanNode[];
export type PlanNode = StepNode | LoopNode | TransactionNode;

export interface Edge {
  /** A position in the same graph. */
  from: number;
  /** The edge leads here only if that node took this branch. */
  branch?: string;
  /** The node waits, but the edge does not lead here: a node in its body named a node outside. */
  orderOnly?: true;
  /** The ending of that node on which the edge leads here. */
  on?: 'success' | 'failure' | 'always';
}

interface NodeBase {
  name: string;
  type: string;
  /** Empty for a root, which takes the input of its scope. */
  after: Edge[];
  onError: 'stopPipeline' | 'continueExecution';
  timeoutMs?: number;
  /** Absent unless `retryOnFail` or `retryOnTimeout` is set. */
  retry?: RetryPolicy;
  /** The nodes outside this one whose outputs it reads, or any node inside it does. */
  reads: string[];
  /** It, or a node inside it, has side effects. Staging a value is none; committing one may be. */
  callsOut: boolean;
  /** An edge leads from it on failure, so its error fails nothing else. */
  handled?: true;
  /** Set if the node itself makes a call, or commits what it stages. If a template decides, it is the most that it can be. */
  callKind?: CallKind;
  /** Absent means `always`. */
  repeat?: Exclude<Repeat, 'always'>;
  /** It only tells how these loops went. So it runs if one falls short, and is sent again when one is repaired. */
  reports?: string[];
  /** The same for the loops that only its `when` reads, provided that an item of theirs has failed. */
  reportsIfFailed?: string[];

  /** It is one of its loop's `onRemoved`, and runs for the keys that are gone in the place of the other nodes. */
  onRemoval?: true;
  /** It makes one call for each key. Its result is kept for so long, and by default for ever. */
  once?: { forMs?: number };
  /** Steps that take back its effect, each after the one before. */
  undo?: Graph;
}

export interface Bulk {
  /** The most rows in a request. */
  size: number;
  maxWaitMs: number;
}

export interface StepNode extends NodeBase {
  kind: 'step';
  /** Short and free of side effects, so that a workflow may run it as a local activity. */
  quick: boolean;
  /** It may hold its item back for a time. */
  waits?: true;
  /** It calls a user's own activity or workflow, which only a workflow can do. */
  foreign?: 'activity' | 'workflow';
  /** What the run does with its result: see the node's declaration. */
  role?: 'approval' | 'state';
  /** Set if the items of its loop share its calls. */
  bulk?: Bulk;
  /** Set on a batch consumer that is inside a batch. */
  batch?: {
    /** The For-Each whose End commits it. */
    owner: string;
    /** The config fields that are staged for each item. The rest are evaluated once, at the commit. */
    staged: string[];
  };
}

export interface LoopNode extends NodeBase {
  kind: 'loop';
  /** The End node's name, under which the LoopResult is read. */
  end: string;
  /** It has a `body`, or an End that its author wrote. Absent for a run of an earlier release, where it holds nothing back. */
  spelling?: 'body' | 'paired';
  body: Graph;
  policy: LoopPolicy;
  /** The nodes inside, at any depth, whose outputs are read after the loop. */
  exports: string[];
  /** The batch consumers inside, at any depth, whose `batch.owner` is this loop. */
  commits: string[];
}

export interface TransactionNode extends NodeBase {
  kind: 'transaction';
  body: Graph;
}

export type Dispatch = 'activity' | 'child' | 'chunk';

/** What may come from templates, and may be tuned while the loop runs. */
export interface LoopLimits {
  concurrency: number;
  /** It finds its own concurrency, up to that one. */
  auto?: true;
  workers: number;
  ratePerSecond?: number;
  budget?: number;
}

/** Where a limit is a template, it has the highest value that the template may give. */
export interface LoopPolicy extends Partial<LoopLimits> {
  concurrency: number;
  crashWindow?: number;
  /** Set if its body has a bulk node. Each of its slots is then a request, and holds this many items. */
  bulkSize?: number;
  /** It has an `inOrderBy`. */
  ordered?: true;
  onDuplicate?: 'keepFirst' | 'keepLast' | 'fail';
  /** Its failed items go ahead of the next run's source. */
  carryOver?: true;
  /** It runs only the items that have changed since they last succeeded. */
  remember?: true;
  stopOnFirst: boolean;
  /** Set under `continueWithRetry`. */
  itemRetry?: RetryPolicy;
  /** 0 is off. The two thresholds are 0 under `stopOnFirst`. */
  maxErrorCount: number;
  errorThresholdPercent: number;
  errorThresholdMinItems: number;
  partialResultsOnError: boolean;
  resultMode: 'none' | 'errorsOnly' | 'last' | 'all';
  dispatch: Dispatch;
  /** Set under `auto` if the body can be chunked: more items than this take `chunk` instead. */
  chunkAbove?: number;
  /** The body's one foreign node, if all else in it is quick. A lane then makes that call itself under `activity`. */
  onlyCall?: string;
}

export interface RetryPolicy {
  /** The first attempt included. */
  maxAttempts: number;
  initialDelayMs: number;
  maxDelayMs: number;
  multiplier: number;
  jitterFactor: number;
  /** Transient errors other than `TIMEOUT` are retried. */
  onFail: boolean;
  onTimeout: boolean;
  /** How long it waits for a server that is down or at its limit, using no attempt. Absent before version 3. */
  outageMs?: number;
}

/** The parts of a node that hold templates, as they were written. */
export interface NodeSource {
  /** For a For-Each, a `SourceConfig`. */
  config: JsonObject;
  when?: Json;
  onceKey?: Json;
  /** The loop variables in scope by name, other than `item`, `index` and `key`. */
  variables: Record<string, LoopVariable>;
  /** The variables that the node's own templates or script name, without the `$`. */
  uses: string[];

  /** For a For-Each whose limits hold templates: those fields of its config. */
  limits?: JsonObject;
  /** For a For-Each: the templates that are evaluated for each item, and the loop variables that they see. */
  perItem?: {
    itemKey?: Json;
    inOrderBy?: Json;
    cost?: Json;
    compare?: Json;
    maxRemovedPercent?: Json;
    reads: string[];
  } & Pick<NodeSource, 'variables'>;
}

export interface LoopVariable {
  /** 0 is the outermost loop. */
  depth: number;
  of: 'item' | 'index' | 'previous';
}

/** How a For-Each gets its items. Every field may hold templates. */
export interface SourceConfig<Source = Json> {
  sourceArray: Source;
  iterate?:
    | { by: 'keys'; only?: string[]; except?: string[] }
    | { by: 'split'; separator: string }
    | { by: 'column'; column: string }
    | { by: 'groups'; size: number };
  range?: [number, number];
  onNull?: 'fail' | 'empty';
  wrap?: boolean;
}

/** Every node of a graph, at any depth, outer nodes first. */
export function* allNodes(graph: Graph): Generator<PlanNode> {
  for (const node of graph) {
    yield node;
    if (node.kind !== 'step') yield* allNodes(node.body);
    if (node.undo) yield* allNodes(node.undo);
  }
}

/** The nodes that run once: those of the graph, and those of `finally`. */
export function topLevelOf(outline: Outline): Graph {
  return [...outline.graph, ...(outline.finally ?? [])];
}

/** The name under which a node's output is read. */
export function outputName(node: PlanNode): string {
  return node.kind === 'loop' ? node.end : node.name;
}

export function isForeign(node: PlanNode): node is StepNode & Required<Pick<StepNode, 'foreign'>> {
  return node.kind === 'step' && node.foreign !== undefined;
}

/** Whether it, or a node in it, makes a write or an overwrite. */
export function hasWrites(node: PlanNode): boolean {
  return [...allNodes([node])].some(({ callKind }) => callKind && callKind !== 'read');
}

/** The name under which a pipeline's state, memory, buffers and schedules are kept. Each environment has its own. */
export function keptUnder({
  outline,
  environment,
}: Pick<Plan, 'environment'> & { outline: { name: string } }): string {
  return environment === undefined ? outline.name : `${outline.name}@${environment}`;
}

export function changesState(node: PlanNode): boolean {
  return node.kind === 'loop'
    ? node.policy.carryOver === true
    : node.kind === 'step' && node.role === 'state';
}

export function limitsIn({ concurrency, auto, workers = 1, ratePerSecond, budget }: LoopPolicy): LoopLimits {
  return { concurrency, auto, workers, ratePerSecond, budget };
}

export function keepsResults({ policy }: LoopNode): boolean {
  return policy.resultMode === 'all' || policy.resultMode === 'last';
}

/** Whether a loop has an `onRemoved` that can run. */
export function removesItems({ body, policy }: LoopNode): boolean {
  return !policy.carryOver && body.some(({ onRemoval }) => onRemoval);
}
