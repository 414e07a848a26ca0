import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  isCancellation,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { GraphHost } from '../engine/graph';
import { allNodes, isForeign, type LoopNode, type PlanNode } from '../engine/plan';
import {
  INTERRUPTED,
  SKIPPED,
  type Item,
  type NodeRun,
  type Output,
  type Scope,
  type Steps,
} from '../engine/run';
import { rememberRun } from '../engine/steps';
import { childId, summaryOf } from '../protocol/ids';
import type { LoopInput } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import { guarded, local, type Guarded } from './proxies';
import { runCaller } from './caller';
import { detachedScope, type Control } from './control';

/** The engine's host inside a workflow: a node is an activity, a wait is a timer, and a loop is a child. */
export class TemporalHost implements GraphHost {
  /** Cancelling it interrupts what runs in it. */
  protected scope = detachedScope();
  /** A node that does more than compute has run. */
  private isUnderWay = false;

  constructor(
    private readonly job: string,
    protected readonly control: Control,
    /** The record of the steps of the item or the run, and for an item the workflow id of its outermost loop. */
    private readonly item: { outermost?: string; log?: Pick<Item, 'steps'> } = {},
  ) {}

  interrupt(): void {
    this.scope.cancel();
  }

  interrupted(): boolean {
    return this.scope.consideredCancelled;
  }

  run(node: PlanNode, whole: Scope): Promise<NodeRun> {
    const outputs: Record<string, Output> = {};
    for (const name of node.reads) if (whole.outputs[name]) outputs[name] = whole.outputs[name];
    const scope = { ...whole, outputs };
    return this.within(() => (node.kind === 'loop' ? this.runLoop(node, scope) : this.runNode(node, scope)));
  }

  sleep(ms: number, node: PlanNode): Promise<boolean> {
    return this.within(async () => {
      try {
        if (ms) await sleep(ms, { summary: summaryOf(node.name) });
        return true;
      } catch (error) {
        if (isCancellation(error)) return false;
        throw error;
      }
    });
  }

  /** What a loop must be told of the run's own timeout or Stop. */
  protected loopLimits(): Pick<LoopInput, 'runDeadline' | 'interruption'> {
    return {};
  }

  private within<T>(work: () => Promise<T>): Promise<T> {
    return new CancellationScope({ cancellable: true, parent: this.scope }).run(work);
  }

  private async runNode(node: PlanNode, scope: Scope): Promise<NodeRun> {
    if (CancellationScope.current().consideredCancelled) return INTERRUPTED;
    const { outermost, log } = this.item;
    const task = { job: this.job, node: node.name, scope, outermost };
    const summary = scope.item ? `${node.name} [${scope.item.index}]` : node.name;
    const options: Guarded = {
      summary,
      policy: node.retry,
      tries: { made: 0, lost: 0, steps: stepsOf(node, log?.steps) },
    };
    const withSteps = { ...task, steps: options.tries!.steps };
    const caller = { control: this.control, parentId: workflowInfo().workflowId, summary };
    const isQuick = node.kind === 'step' && node.quick && !node.retry;
    const beginsItem = !this.isUnderWay;
    // A claim on a key of `once` has to be kept up, which takes an activity.
    const result =
      isForeign(node) && !node.once
        ? await runCaller(withSteps, { ...caller, node })
        : isQuick
          ? await CancellationScope.nonCancellable(() => local(summary).evaluateNode(withSteps))
          : await guarded(options, (activities, tries) => activities.runNode({ ...task, beginsItem }, tries));
    this.isUnderWay ||= !isQuick || result?.run?.holdMs !== undefined;
    const { steps } = result ?? options.tries!;
    if (log && steps) log.steps = { ...log.steps, ...steps };
    // A top-level node that was held until a Stop has not run at all.
    const run = result?.run ?? (!scope.item && options.tries!.isUntouched ? SKIPPED : INTERRUPTED);
    if (scope.item) rememberRun(node, scope, run, log!, Date.now());
    return run;
  }

  private async runLoop(loop: LoopNode, scope: Scope): Promise<NodeRun> {
    const { log } = this.item;
    const { run } = await this.runLoopChild(loop, scope);
    this.isUnderWay = true;
    this.control.noteBudget({ number: Infinity, loop: loop.name, isSpent: false });
    if (scope.item) rememberRun(loop, scope, run, log!, Date.now());
    // An item whose inner loop was cut short from outside has not run.
    return scope.item && this.interrupted() && run.status === 'failed' ? INTERRUPTED : run;
  }

  /** A loop's workflow fails only if its history does not replay. Another then goes on from what that shows. */
  private async runLoopChild(
    loop: LoopNode,
    scope: Scope,
    salvaged?: Pick<LoopInput, 'continued'>,
  ): Promise<NodeResult> {
    const {
      job,
      item: { outermost, log },
    } = this;
    const workflowId = childId(workflowInfo().workflowId, loop.name);
    try {
      return await this.control.runChild<(input: LoopInput) => Promise<NodeResult>>(
        'runLoop',
        { workflowId, staticSummary: summaryOf(loop.name) },
        { job, loop, scope, outermost, step: log?.steps?.[loop.name], ...this.loopLimits(), ...salvaged },
      );
    } catch (error) {
      if (!(error instanceof ChildWorkflowFailure && error.cause instanceof ApplicationFailure)) throw error;
      const found = await CancellationScope.nonCancellable(() =>
        local(`Salvage ${loop.name}`).salvageLoop({ job, node: loop.name }, workflowId),
      );
      return this.runLoopChild(loop, scope, found);
    }
  }
}

/** The records of a node, and of the nodes in it. */
function stepsOf(node: PlanNode, steps: Steps | undefined): Steps | undefined {
  const names = new Set([...allNodes([node])].map(({ name }) => name));
  return steps && Object.fromEntries(Object.entries(steps).filter(([name]) => names.has(name)));
}
