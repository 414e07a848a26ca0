import { CancellationScope, isCancellation, sleep, workflowInfo } from '@temporalio/workflow';
import type { GraphHost } from '../engine/graph';
import type { LoopNode, PlanNode } from '../engine/plan';
import { INTERRUPTED, type NodeRun, type Output, type Scope } from '../engine/run';
import { childId, summaryOf } from '../protocol/ids';
import type { LoopInput } from '../protocol/loop';
import { guarded, local } from './activities';
import { detachedScope, type Control } from './control';
import type { runLoop } from './loop';

/** The engine's host inside a workflow: a node is an activity, a wait is a timer, and a loop is a child. */
export class TemporalHost implements GraphHost {
  /** Cancelling it interrupts what runs in it. */
  protected scope = detachedScope();

  constructor(
    private readonly job: string,
    private readonly control: Control,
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
    const task = { job: this.job, node: node.name, scope };
    const summary = scope.item ? `${node.name} [${scope.item.index}]` : node.name;
    const result =
      node.kind === 'step' && node.quick && !node.retry
        ? await CancellationScope.nonCancellable(() => local(summary).evaluateNode(task))
        : await guarded({ summary, policy: node.retry }, (activities, tries) =>
            activities.runNode(task, tries),
          );
    return result?.run ?? INTERRUPTED;
  }

  private async runLoop(loop: LoopNode, scope: Scope): Promise<NodeRun> {
    const { run } = await this.control.runChild<typeof runLoop>(
      'runLoop',
      { workflowId: childId(workflowInfo().workflowId, loop.name), staticSummary: summaryOf(loop.name) },
      { job: this.job, loop, scope, ...this.loopLimits() },
    );
    // An item whose inner loop was cut short from outside has not run.
    return scope.item && this.interrupted() && run.status === 'failed' ? INTERRUPTED : run;
  }
}
