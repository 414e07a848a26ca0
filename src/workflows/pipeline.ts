import { CancellationScope, condition, patched, setCurrentDetails, workflowInfo } from '@temporalio/workflow';
import { runGraph } from '../engine/graph';
import type { PlanNode } from '../engine/plan';
import { GRACE_MS, itemsIn, reportOf, type Report } from '../engine/report';
import { INTERRUPTED, SKIPPED, type Item, type NodeRun, type Scope } from '../engine/run';
import { stopAfter, type Interruption } from '../engine/loop/verdict';
import { summaryOf } from '../protocol/ids';
import type { LoopInput } from '../protocol/loop';
import type { Compiled, PipelineInput } from '../protocol/pipeline';
import { local, timing } from './proxies';
import { Approvals } from './approvals';
import { Control, atTime, detachedScope, onCancel } from './control';
import { causeOf, workflowFailure } from './failures';
import { runFinally } from './finally';
import { TemporalHost } from './host';
import { label } from './label';
import { withStateCommit } from './state';

/** The top level of a run, where a timeout or a Stop still leaves time for the nodes after a loop. */
class RunHost extends TemporalHost {
  readonly outlivesInterruption = true;
  interruption?: Interruption;
  private graceHasBegun = false;
  private readonly approvals = new Approvals(() => this.interrupted());
  private readonly running = new Set<PlanNode>();
  private readonly runDeadline: LoopInput['runDeadline'];

  constructor(
    private readonly compiled: Compiled,
    control: Control,
    startedAt: number,
    log: Pick<Item, 'steps'>,
  ) {
    super(compiled.job, control, { log });
    const { timeoutMs } = compiled.outline;
    if (timeoutMs !== undefined) {
      this.runDeadline = { at: startedAt + timeoutMs, limitMs: timeoutMs };
      atTime(this.runDeadline.at, () => this.interruptFor({ cause: 'pipelineTimeout', afterMs: timeoutMs }));
    }
    onCancel(() => this.interruptFor(stopAfter(Date.now() - startedAt)));
  }

  override interrupted(): boolean {
    return this.interruption !== undefined;
  }

  override async run(node: PlanNode, scope: Scope): Promise<NodeRun> {
    if (this.interruption && !this.graceHasBegun) {
      this.graceHasBegun = true;
      atTime(Date.now() + GRACE_MS, () => this.interrupt());
    }
    const { interruption, control } = this;
    if (control.paused && !this.compiled.reused[node.name] && patched('pause-holds-nodes')) {
      await condition(() => !control.paused || this.interruption !== interruption);
      if (this.interruption !== interruption) return SKIPPED;
    }
    this.showRunning(() => this.running.add(node));
    try {
      const reused = this.compiled.reused[node.name];
      const run = reused ?? (await super.run(node, scope));
      const asks = !reused && node.kind === 'step' && node.role === 'approval' && run.status === 'completed';
      if (asks) return await this.approvals.wait(node);
      // A wait that was interrupted before its timer began must not begin it in the time for clean-up.
      return run.holdMs !== undefined && this.interruption !== interruption ? INTERRUPTED : run;
    } catch (error) {
      return { status: 'failed', error: causeOf(error) };
    } finally {
      this.showRunning(() => this.running.delete(node));
    }
  }

  protected override loopLimits(): Pick<LoopInput, 'runDeadline' | 'interruption'> {
    return { runDeadline: this.runDeadline, interruption: this.interruption };
  }

  private showRunning(change: () => void): void {
    change();
    const lines = [...this.running].map(({ name, kind }) =>
      kind === 'loop' ? `${summaryOf(name)} (its counts are on its child workflow)` : summaryOf(name),
    );
    setCurrentDetails(lines.length ? `Running: ${lines.join(', ')}` : '');
  }

  private interruptFor(interruption: Interruption): void {
    if (this.interruption) return;
    this.interruption = interruption;
    this.interrupt();
    this.scope = detachedScope();
    this.control.release();
  }
}

/** Interprets a pipeline. Its result is the report, in which large values are references into the store. */
export async function runPipeline(input: PipelineInput = {}): Promise<Report> {
  const { workflowId: id, firstExecutionRunId: execution } = workflowInfo();
  const startedAt = Date.now();
  const control = new Control({ paused: false });

  const compiled = await CancellationScope.nonCancellable(() =>
    local('Compile').compile(input ?? {}, { id, execution, startedAt: new Date(startedAt).toISOString() }),
  ).catch((error: unknown) => Promise.reject(workflowFailure(causeOf(error))));
  const { outline, searchable, dryRun } = compiled;
  timing.lostAfterMs = compiled.lostAfterMs ?? timing.lostAfterMs;
  label(
    { ...compiled.labels, pipeline: outline.name, status: 'running', ...(dryRun && { dryRun }) },
    searchable,
  );

  const log = { steps: compiled.steps };
  const host = new RunHost(compiled, control, startedAt, log);
  const outputs: Scope['outputs'] = {};
  const runs = await runGraph(outline.graph, { outputs }, host);
  const ended = await withStateCommit(
    compiled,
    reportOf(id, outline, runs, host.interruption),
    runs,
    log.steps,
  );
  const report = outline.finally ? await runFinally(compiled, control, ended, outputs) : ended;
  await CancellationScope.nonCancellable(() => local('Report').recordReport(report, runs, log.steps));
  label({ status: report.status, items: itemsIn(report) }, searchable);

  if (report.status === 'cancelled') await CancellationScope.current().cancelRequested;
  if (report.status === 'failed') throw workflowFailure({ code: report.code!, message: report.error! });
  return report;
}
