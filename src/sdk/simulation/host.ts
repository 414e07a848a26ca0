import { runGraph, type GraphHost } from '../../engine/graph';
import { sleep } from '../../engine/item/clock';
import { closeLoop } from '../../engine/item/close-loop';
import { DirectHost } from '../../engine/item/host';
import { Interrupt } from '../../engine/item/interrupt';
import type { Job } from '../../engine/item/job';
import { StateKeeper } from '../../engine/item/memory/state-keeper';
import { NO_KEEPER, StepLog } from '../../engine/item/step-log';
import type { RunContext } from '../../engine/item/context';
import { Holds } from '../../engine/loop/admission';
import { firstCheckpoint } from '../../engine/loop/checkpoint';
import { dispatchFor } from '../../engine/loop/driver';
import { stopAfter, type Interruption } from '../../engine/loop/verdict';
import { changesState, keptUnder, type PlanNode } from '../../engine/plan';
import { FINALLY_MS, GRACE_MS, reportOf, runVariable, withFinally, type Report } from '../../engine/report';
import type { NodeRun, Scope } from '../../engine/run';
import { commitRun } from '../../keepers/state/commit';
import { time } from '../../platform/system/time';
import type { ValueObject } from '../../platform/values/value';

/** Runs top-level nodes as an activity runs an item's, where a worker would give each to Temporal. */
class TopLevelHost implements GraphHost {
  protected interrupt = new Interrupt();
  protected interruption?: Interruption;
  private readonly log = new StepLog({}, NO_KEEPER);

  /** `runs` is where it notes what came of each node. `ended` is `$run`. */
  constructor(
    private readonly job: Job,
    private readonly runs: Map<PlanNode, NodeRun>,
    private readonly ended?: ValueObject,
  ) {}

  async run(node: PlanNode, given: Scope): Promise<NodeRun> {
    const { job, interrupt, log } = this;
    const scope = { ...given, run: this.ended };
    const context: RunContext = { job, interrupt, holds: new Holds(), log };
    const startedAt = time.now();
    let run = await new DirectHost(context).run(node, scope);
    if (node.kind === 'loop' && run.trail) {
      const { source, journal, total } = run.trail;
      // Unlike an inner loop, one that is cut short still comes to its End.
      if (run.status === 'interrupted') {
        const closing = {
          source: source!,
          checkpoint: { ...firstCheckpoint(), journal },
          interruption: this.interruption,
        };
        run = await closeLoop({ job, interrupt: new Interrupt(), holds: new Holds() }, node, scope, closing);
      }
      run = { ...run, dispatch: dispatchFor(node.policy, total), durationMs: time.now() - startedAt };
    }
    this.runs.set(node, run);
    return run;
  }

  sleep(ms: number): Promise<boolean> {
    return sleep(ms, this.interrupt);
  }

  interrupted(): boolean {
    return this.interrupt.fired;
  }

  /** Gives a function that cancels that. */
  interruptIn(ms: number): () => void {
    const { interrupt } = this;
    return time.after(ms, () => interrupt.fire());
  }
}

/** After a timeout or a Stop, it still leaves time for the nodes that follow a loop. */
class RunHost extends TopLevelHost {
  readonly outlivesInterruption = true;
  declare interruption?: Interruption;

  /** Gives a function that cancels the timeout. */
  begin(timeoutMs: number | undefined): () => void {
    const startedAt = time.now();
    // A loop that has spent its budget would wait for a person.
    this.interrupt.listen(() => this.interruptFor(stopAfter(time.now() - startedAt)));
    if (timeoutMs === undefined) return () => {};
    return time.after(timeoutMs, () => this.interruptFor({ cause: 'pipelineTimeout', afterMs: timeoutMs }));
  }

  override interrupted(): boolean {
    return this.interruption !== undefined;
  }

  private interruptFor(interruption: Interruption): void {
    if (this.interruption) return;
    this.interruption = interruption;
    this.interrupt.fire();
    this.interrupt = new Interrupt();
    this.interruptIn(GRACE_MS);
  }
}

/** A whole run in this process. It gives the report, and the runs of the top-level nodes that began. */
export async function runHere(job: Job): Promise<{ report: Report; runs: Map<PlanNode, NodeRun> }> {
  const { manifest, services, plan } = job;
  const { outline } = plan;
  const runs = new Map<PlanNode, NodeRun>();
  const outputs: Scope['outputs'] = {};
  const host = new RunHost(job, runs);
  const cancelTimeout = host.begin(outline.timeoutMs);
  const ended = await runGraph(outline.graph, { outputs }, host);
  cancelTimeout();
  let report = reportOf(manifest.id, outline, ended, host.interruption);

  if (outline.hasState) {
    const { store, environment } = services;
    const mayCommit = report.status.startsWith('completed') && outline.graph.some(changesState);
    const pack = async <T>(value: T): Promise<T> => value && ((await store.pack(value, Infinity)) as T);
    const packed: NodeRun[] = [];
    for (const run of ended)
      packed.push({ ...run, trail: await pack(run.trail), output: await pack(run.output) });
    const keeper = new StateKeeper(environment.keepers, store, keptUnder(plan));
    const { committed = false, warnings = [] } = mayCommit
      ? await commitRun(keeper, store, manifest, packed)
      : {};
    report.stateCommitted = committed;
    if (warnings.length) report.warnings = [...(report.warnings ?? []), ...warnings];
  }
  if (outline.finally) {
    const last = new TopLevelHost(job, runs, runVariable(report));
    const cancel = last.interruptIn(FINALLY_MS);
    report = withFinally(report, outline, await runGraph(outline.finally, { outputs }, last));
    cancel();
  }
  return { report, runs };
}
