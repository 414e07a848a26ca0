import { formatDuration } from '../platform/values/duration';
import type { Failure } from '../platform/values/errors';
import { andThen, type Awaitable } from '../platform/values/value';
import { outputName, type Edge, type Graph, type PlanNode } from './plan';
import { INTERRUPTED, SKIPPED, isFatal, type NodeRun, type Output, type Scope } from './run';
import { Shortfalls, hasFallenShort, holdsBack, reportsOnFailures } from './shortfall';

const NODES_AT_ONCE = 4;
/** Each round adds about a dozen events to a history, which Temporal ends at 51,200. */
const MOST_ROUNDS = 2000;
const NO_OUTPUT: Output = Object.freeze({ result: null });

export interface GraphHost {
  /** Runs a node, with its `when`, its timeout and its own retries. It throws only if the engine is broken. */
  run(node: PlanNode, scope: Scope): Awaitable<NodeRun>;
  /** False if it was interrupted. */
  sleep(ms: number, node: PlanNode): Promise<boolean>;
  /** For a wait so long that it suspends the item: the time at which the item is to be interpreted again. */
  suspendsUntil?(ms: number): number | undefined;
  /** A timeout or a Stop has come. */
  interrupted(): boolean;
  /** Fewer than the usual four, for nodes that share a connection. */
  readonly nodesAtOnce?: number;
  /** At the top level, what follows a loop runs even after a timeout or a Stop. */
  readonly outlivesInterruption?: boolean;
}

/** Runs the nodes of one scope, and gives their runs by position. It stays synchronous as long as they do. */
export function runGraph(graph: Graph, scope: Scope, host: GraphHost): Awaitable<NodeRun[]> {
  return new Walk(graph, scope, host).run();
}

const orders = new WeakMap<Graph, number[]>();

/** The positions in the order of the document, except that a node comes after all that it waits for. */
export function orderOf(graph: Graph): number[] {
  let order = orders.get(graph);
  if (!order) {
    const placed = new Set<number>();
    const place = (position: number): void => {
      if (placed.has(position)) return;
      for (const edge of graph[position].after) place(edge.from);
      placed.add(position);
    };
    graph.forEach((_, position) => place(position));
    orders.set(graph, (order = [...placed]));
  }
  return order;
}

export function timeoutFailure(ms: number): Failure {
  return { code: 'TIMEOUT', message: `timed out after ${formatDuration(ms)}`, transient: true };
}

/** Whether an edge leads on from this run of its node. */
export function leads({ branch, orderOnly, on }: Edge, node: PlanNode, run: NodeRun): boolean {
  if (orderOnly || run.status === 'interrupted' || run.skips !== undefined) return false;
  if (run.status === 'skipped') return run.leads === true && on !== 'failure';
  const hasFailed = hasFallenShort(run);
  if (on === 'failure') return hasFailed;
  if (on === 'always') return true;
  if (node.kind === 'loop' && on === 'success') return !hasFailed;
  if (blocks(node, run) || (node.handled && hasFailed)) return false;
  // A routing node that failed took no branch, so none of its branches may be assumed.
  return branch === undefined || branch === run.branch;
}

/** A failed loop blocks nothing, since its End has emitted. */
function blocks(node: PlanNode, run: NodeRun): boolean {
  return run.status === 'interrupted' || (isFatal(node, run) && !run.output);
}

class Walk {
  private readonly order: number[];
  private readonly runs: NodeRun[];
  private readonly begun: boolean[];
  /** Nodes that pass on the right to run in a halted scope: a loop that was cut short, and what follows it. */
  private rescuers?: Set<number>;
  /** Nodes that ended as soon as they began. They count as running until their siblings have begun too. */
  private readonly atOnce: { position: number; run: NodeRun; rescued: boolean }[] = [];
  /** Nodes in a long wait. What follows them stays open, and the other branches go on. */
  private suspended?: Map<number, NodeRun>;
  /** Set once a node has ended that may hold writes back. */
  private shortfalls?: Shortfalls;
  private firstOpen = 0;
  private running = 0;
  private halted = false;
  private rescueHasFailed = false;
  private broken?: { error: unknown };
  private settle?: () => void;

  constructor(
    private readonly graph: Graph,
    private readonly scope: Scope,
    private readonly host: GraphHost,
  ) {
    this.order = orderOf(graph);
    this.runs = new Array<NodeRun>(graph.length);
    this.begun = new Array<boolean>(graph.length);
  }

  run(): Awaitable<NodeRun[]> {
    this.advance();
    if (!this.running) return this.result();
    return new Promise<void>((resolve) => (this.settle = resolve)).then(() => this.result());
  }

  private result(): NodeRun[] {
    if (this.broken) throw this.broken.error;
    if (!this.suspended) return this.runs;
    // After a halt nothing follows the wait, so the failure need not wait either.
    const open = (position: number): NodeRun =>
      this.halted ? SKIPPED : (this.suspended!.get(position) ?? INTERRUPTED);
    return this.graph.map((_, position) => this.runs[position] ?? open(position));
  }

  /**
   * Starts all that is ready before it looks at any result. Otherwise a node that ends at once would overtake
   * its siblings in an activity, as it cannot in a workflow, and the dispatch would change the outcome.
   */
  private advance(): void {
    const { order, begun, runs, atOnce } = this;
    const most = this.host.nodesAtOnce ?? NODES_AT_ONCE;
    do {
      while (atOnce.length) {
        const { position, run, rescued } = atOnce.shift()!;
        this.running--;
        this.end(position, run, rescued);
      }
      while (begun[order[this.firstOpen]]) this.firstOpen++;
      for (let at = this.firstOpen; at < order.length && this.running < most && !this.broken; at++) {
        const position = order[at];
        if (begun[position] || this.graph[position].after.some((edge) => !runs[edge.from])) continue;
        begun[position] = true;
        try {
          this.begin(position);
        } catch (error) {
          this.broken = { error };
        }
      }
    } while (atOnce.length);
    if (!this.running) this.settle?.();
  }

  private begin(position: number): void {
    const node = this.graph[position];
    const leading = node.after.filter((edge) => this.leads(edge));
    const isRoot = node.after.every((edge) => edge.orderOnly);
    const rescued = leading.some(({ on }) => on) || this.rescuers ? this.isRescued(node, leading) : false;
    const isForOthers = (node.onRemoval === true) !== (this.scope.item?.change === 'removed');
    if (isForOthers || (!isRoot && !leading.length)) return this.end(position, SKIPPED, false);
    if (this.host.interrupted() && !(rescued && this.host.outlivesInterruption)) {
      return this.end(position, this.host.outlivesInterruption ? SKIPPED : INTERRUPTED, false);
    }
    if (this.halted && !rescued) return this.end(position, SKIPPED, false);
    const heldBack = this.shortfalls?.before(position);
    if (heldBack) return this.end(position, { status: 'skipped', leads: true, heldBack }, rescued);

    const { parent, item, total, outputs } = this.scope;
    const input = isRoot ? undefined : leading.map((edge) => this.runs[edge.from].output ?? NO_OUTPUT);
    const scope: Scope = { parent, item, total, outputs, input };
    if ((node.reports ?? node.reportsIfFailed) && reportsOnFailures(node, this.graph, this.runs))
      scope.reports = true;
    const started = this.host.run(node, scope);
    const run = andThen(started, (ran) => (ran.holdMs === undefined ? ran : this.hold(node, scope, ran)));
    this.running++;
    if (!(run instanceof Promise)) return void this.atOnce.push({ position, run, rescued });

    const resume = (): void => {
      this.running--;
      this.advance();
    };
    run.then(
      (ran) => {
        this.end(position, ran, rescued);
        resume();
      },
      (error: unknown) => {
        this.broken ??= { error };
        resume();
      },
    );
  }

  /** Waits as a node asks, and runs it again for as long as it asks for that. The waits count toward its timeout. */
  private async hold(node: PlanNode, scope: Scope, first: NodeRun): Promise<NodeRun> {
    const { timeoutMs = Infinity } = node;
    let { waitedMs = 0, waitedMs: durationMs = 0 } = first;
    for (let round = 1, latest = first; ; round++) {
      const { holdMs = 0, again, waitedMs: _, ...run } = latest;
      const heldMs = Math.max(0, Math.min(holdMs, timeoutMs - waitedMs));
      const resumesAt = this.host.suspendsUntil?.(heldMs);
      if (resumesAt) return { status: 'interrupted', resumesAt };
      if (latest.holdMs !== undefined && !(await this.host.sleep(heldMs, node))) return INTERRUPTED;
      waitedMs += heldMs;
      durationMs += (run.durationMs ?? 0) + heldMs;
      if (heldMs < holdMs) return { status: 'failed', error: timeoutFailure(timeoutMs), durationMs };
      if (!again) return { ...run, durationMs };
      if (round === MOST_ROUNDS) {
        const message = `it has run ${MOST_ROUNDS} times, which is the limit. Let it wait longer between them`;
        return { status: 'failed', error: { code: 'LIMIT', message }, durationMs };
      }
      latest = await this.host.run(node, { ...scope, isAgain: true });
    }
  }

  private end(position: number, run: NodeRun, rescued: boolean): void {
    if (run.resumesAt) return void (this.suspended ??= new Map()).set(position, run);
    const node = this.graph[position];
    this.runs[position] = run;
    const output = run.error ? { ...(run.output ?? NO_OUTPUT), error: run.error } : run.output;
    if (output) this.scope.outputs[outputName(node)] = output;
    if (run.exports) Object.assign(this.scope.outputs, run.exports);
    if (run.status === 'interrupted' || isFatal(node, run) || run.skips !== undefined) this.halted = true;
    if (node.kind !== 'step' && holdsBack(node, run))
      this.shortfalls ??= new Shortfalls(this.graph, this.runs, (edge) => this.leads(edge));
    if (rescued && this.blocks(position)) this.rescueHasFailed = true;
    const cutShort = node.kind === 'loop' && run.output && (isFatal(node, run) || this.host.interrupted());
    if (cutShort || rescued) (this.rescuers ??= new Set()).add(position);
  }

  private leads(edge: Edge): boolean {
    return leads(edge, this.graph[edge.from], this.runs[edge.from]);
  }

  private blocks(position: number): boolean {
    return blocks(this.graph[position], this.runs[position]);
  }

  private isRescued(node: PlanNode, leading: Edge[]): boolean {
    // Clean-up runs whatever else has failed, but after a Stop only what follows a loop does.
    const cleansUp = ({ on, from }: Edge): boolean =>
      (on === 'always' || (on === 'failure' && !this.graph[from].handled)) &&
      (this.halted || this.runs[from].status === 'failed');
    if (leading.some(cleansUp) && !this.host.interrupted()) return true;
    const followsRescuer = [...leading, ...node.after.filter((edge) => edge.orderOnly)].some((edge) =>
      this.rescuers?.has(edge.from),
    );
    return followsRescuer && !this.rescueHasFailed && !node.after.some((edge) => this.blocks(edge.from));
  }
}
