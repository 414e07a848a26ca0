import type { ErrorGroup, ItemLine, RememberedLine, RunReport, RunSummary } from '../../sdk/client';
import type { Change, Message } from '../../formats/dataflow';
import type { DataflowReport } from '../../formats/dataflow/protocol';
import type { Edge, HistoryDetail } from '../../engine/plan';
import type { Finding, NodeTypeDescription } from '../../language/pipeline';
import type { JsonSchema } from '../../language/pipeline/shape';
import type { JsonObject } from '../../platform/values/value';

// What the server and the pages say to each other.

export type {
  ErrorGroup,
  ItemCounts,
  ItemLine,
  Iteration,
  NodeCalls,
  NodeReport,
  PipelineState,
  RememberedLine,
  RunReport,
  RunStatus,
  RunSummary,
} from '../../sdk/client';
export type { Limits } from '../../sdk/runs/limits';
export type { Change, Finding, JsonSchema, NodeTypeDescription };

export type Path = (string | number)[];

export interface Point {
  x: number;
  y: number;
}

/** A pipeline as it is drawn. Both spellings of a loop give a head, the nodes inside, and an end. */
export interface Diagram<Node extends DiagramNode = DiagramNode> {
  nodes: Node[];
  edges: DiagramEdge[];
}

export interface DiagramNode {
  /** Its name, if it has one of its own. */
  id: string;
  name: string;
  type: string;
  kind: 'step' | 'loop' | 'transaction' | 'end';
  /** The head of the region that it is in. For an end, that is the one it closes. */
  parent?: string;
  /** Its ways out, if it routes. Null stands for any branch. */
  branches?: (string | null)[];
  position?: Point;
  /** The node in whose `undo` it is. */
  undoes?: string;
  /** The list that it stands in, if that runs at a time of its own. */
  part?: 'onRemoved' | 'finally';
  /** It closes a `body`, and is not in the document itself. */
  generated?: boolean;
}

export type Outcome = NonNullable<Edge['on']>;

export interface DiagramEdge {
  from: string;
  to: string;
  branch?: string;
  on?: Outcome;
  /** It stands for no `after`: it only shows where a `body` begins or ends. */
  fixed?: boolean;
  /** It leads to a node of an `undo`, and is fixed. */
  undo?: boolean;
}

export interface RunListing {
  runs: RunSummary[];
  hasMore: boolean;
}

export interface PipelineRunView {
  kind: 'pipeline';
  /** Without the outputs, which are fetched one at a time. */
  report: RunReport;
  temporalUrl?: string;
  /** These two are absent until a worker has taken the run up. */
  diagram?: Diagram;
  historyDetail?: HistoryDetail;
  /** Why each loop that gave up did so. */
  stopReasons: { loop: string; reason: string }[];
}

export interface DataflowRunView {
  kind: 'dataflow';
  report: Omit<DataflowReport, 'message' | 'trace'>;
  temporalUrl?: string;
  /** From the trace, or from the audit trail of a run that has none. */
  steps: TraceStep[];
  trace: 'whole' | 'truncated' | 'none';
  message?: Omit<Message, 'audit_trail'>;
}

export type RunView = PipelineRunView | DataflowRunView;

export interface TraceStep {
  workflow: string;
  task: string | null;
  /** Unknown if it ran, and its audit entry was not kept. */
  status: 'completed' | 'skipped' | 'failed' | 'unknown';
  error?: string;
  durationMs?: number;
  loopCounter?: number;
  elementIndex?: number;
  /** Absent if they were not recorded. */
  changes?: Change[];
}

export interface ItemRow extends Omit<ItemLine, 'output'> {
  path: number[];
  /** The start of an item that is too large to come along. */
  excerpt?: string;
}

export interface ItemPage {
  rows: ItemRow[];
  /** Where the next page starts, unless this is the last. */
  next?: number[];
}

export interface ItemView {
  /** Absent if the item has not ended. */
  line?: ItemLine;
  steps: (Partial<ItemLine> & Pick<ItemLine, 'status'> & { node: string })[];
}

/** What one run of a line of retries did with an item. */
export interface ItemRound extends Required<ItemView> {
  run: string;
  isCorrected: boolean;
}

export interface PipelineRuns {
  /** The latest real runs in one environment, the oldest first. */
  runs: RunSummary[];
  /** Those that any of its latest runs had. */
  environments: string[];
}

export interface MemoryPage {
  lines: RememberedLine[];
  hasMore: boolean;
}

export interface Failures {
  /** The most frequent, of `causeCount`. */
  causes: ErrorGroup[];
  causeCount: number;
  codes: string[];
  /** Those in inner loops, less the unknown outcomes. */
  inner: number;
  unknown: {
    /** Those that may or may not have taken effect, at any depth. */
    steps: number;
    /** The outermost items that failed for that reason. */
    items: number;
    /** The interrupted items that may have such a step under way. */
    cutShort: number;
  };
}

export interface PipelineFile {
  text: string;
  /** Tells, at the next save, whether the file has changed on disk. */
  version: string;
}

export interface PipelineListing {
  root: string;
  files: { path: string; name: string }[];
}

export interface Catalog {
  types: (NodeTypeDescription & { connectionFields: string[] })[];
  node: JsonSchema;
  document: JsonSchema;
}

export interface DesignNode extends DiagramNode {
  /** Where it is in the document. For a generated end, where its head is. */
  path: Path;
  /** As it is written, without its body. */
  written: JsonObject;
  orphan?: boolean;
  /** Its `after` has an entry that gives no edge. */
  hasLooseEdge?: boolean;
}

export interface DesignFinding extends Finding {
  /** The id of the tile that it is about. */
  tile?: string;
}

/** A pipeline's text, and all that the designer shows of it. */
export interface Design {
  text: string;
  enabled: boolean;
  findings: DesignFinding[];
  /** Without its nodes. Absent if the text cannot be read as an object. */
  document?: JsonObject;
  diagram: Diagram<DesignNode>;
  /** The nodes that may change something outside the run. */
  writers: string[];
}

/** A file that has changed on disk, beside the text in the designer. */
export interface Conflict {
  disk: PipelineFile;
  lines: { text: string; only?: 'mine' | 'disk' }[];
  /** Both sets of changes in one text, unless they touch the same lines. */
  merged?: string;
}
