// What may still run after a loop that has not done all its work. docs/loops.md has the same rules.

import { hasWrites, type Edge, type Graph, type LoopNode, type PlanNode } from './plan';
import type { NodeRun, Shortfall } from './run';

/** Whether a loop failed, is partial, or had items and every one of them failed. */
export function hasFallenShort({ status, partial, itemsFailed }: NodeRun): boolean {
  return status === 'failed' || partial === true || itemsFailed === 'all';
}

/** Whether a node reports on a loop that has left something to repair. */
export function reportsOnFailures(
  { reports, reportsIfFailed }: PlanNode,
  graph: Graph,
  runs: NodeRun[],
): boolean {
  const runOf = (loop: string): NodeRun | undefined => runs[graph.findIndex(({ name }) => name === loop)];
  const isClean = (run?: NodeRun): boolean => run?.status === 'completed' && !run.partial && !run.itemsFailed;
  return Boolean(
    reports?.some((loop) => !isClean(runOf(loop))) ||
    reportsIfFailed?.some((loop) => runOf(loop)?.itemsFailed),
  );
}

/** Whether a node's run may keep later writes from running. */
export function holdsBack(node: PlanNode, run: NodeRun): boolean {
  return run.cutByTrial !== undefined || holdsBackForErrors(node, run);
}

function holdsBackForErrors(node: PlanNode, run: NodeRun): boolean {
  return (node as LoopNode).spelling === 'body' && hasFallenShort(run);
}

/** What is upstream of a node. */
interface Upstream {
  /** By the position of each loop that has fallen short: whether the way from it had `on: always` or `on: failure`. */
  isExpected: Map<number, boolean>;
  /** A loop of which a trial left items out. */
  cutByTrial?: string;
}

/** Follows the shortfalls of one scope along its edges. It is asked only about nodes whose edges have all ended. */
export class Shortfalls {
  private readonly upstream: Upstream[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly runs: NodeRun[],
    private readonly leads: (edge: Edge) => boolean,
  ) {}

  /** Why the node must not run, if it must not. */
  before(position: number): Shortfall | undefined {
    const { graph, runs } = this;
    const node = graph[position];
    if (!hasWrites(node)) return undefined;
    const { isExpected, cutByTrial } = this.upstreamOf(position);
    for (const [at, expected] of isExpected) {
      const loop = graph[at].name;
      const reports =
        node.reports?.includes(loop) || (node.reportsIfFailed?.includes(loop) && runs[at].itemsFailed);
      if (!expected && !reports) return { loop, cause: causeOf(runs[at]) };
    }
    // The items of a later loop are limited too.
    return cutByTrial !== undefined && node.kind !== 'loop'
      ? { loop: cutByTrial, cause: 'trial' }
      : undefined;
  }

  private upstreamOf(position: number): Upstream {
    return (this.upstream[position] ??= this.join(this.graph[position].after));
  }

  private join(edges: Edge[]): Upstream {
    const [waited, led, asked] = [
      new Map<number, boolean>(),
      new Map<number, boolean>(),
      new Map<number, boolean>(),
    ];
    let cutByTrial: string | undefined;
    for (const edge of edges) {
      const { from, on, orderOnly } = edge;
      const before = this.upstreamOf(from);
      cutByTrial ??= before.cutByTrial ?? this.runs[from].cutByTrial;
      const loops = new Map(before.isExpected);
      if (holdsBackForErrors(this.graph[from], this.runs[from])) loops.set(from, false);

      const isAsked = on === 'always' || on === 'failure';
      const into = !orderOnly && !this.leads(edge) ? waited : isAsked ? asked : led;
      for (const [loop, expected] of loops) into.set(loop, isAsked || (expected && into.get(loop) !== false));
    }
    // An edge that leads here counts for more than one that does not, and what the author asked for counts most.
    return { isExpected: new Map([...waited, ...led, ...asked]), cutByTrial };
  }
}

function causeOf({ status, partial }: NodeRun): Shortfall['cause'] {
  return status === 'failed' ? 'failed' : partial ? 'partial' : 'allFailed';
}

export function reasonFor({ loop, cause }: Shortfall): string {
  return {
    failed: `"${loop}" failed`,
    partial: `"${loop}" ended with items left`,
    allFailed: `every item of "${loop}" failed`,
    trial: `the trial left out items of "${loop}"`,
    trialFiles: `the trial has not written the real files of "${loop}"`,
  }[cause];
}
