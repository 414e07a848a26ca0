import { runGraph, type GraphHost } from '../engine/graph';
import { outcomeOf } from '../engine/outcome';
import type { LoopNode, PlanNode } from '../engine/plan';
import { retryDelay } from '../engine/retry';
import { INTERRUPTED, type NodeRun, type Outcome, type Scope } from '../engine/run';
import { andThen, type Awaitable } from '../values/value';
import type { Surroundings } from './call';
import { after, sleep } from './clock';
import { closeLoop } from './close-loop';
import { Interrupt } from './interrupt';
import { DirectLoop } from './loop';
import { openLoop } from './open-loop';
import { attemptStep } from './step';
import { attemptTransaction } from './transaction';

/** The engine's host inside an activity: nodes, waits and inner loops are direct calls. */
export class DirectHost implements GraphHost {
  readonly nodesAtOnce?: number;

  constructor(private readonly around: Surroundings) {
    if (around.transaction) this.nodesAtOnce = 1;
  }

  run(node: PlanNode, scope: Scope): Awaitable<NodeRun> {
    if (node.kind === 'loop') return this.runLoop(node, scope);
    return node.retry ? this.retrying(node, () => this.attempt(node, scope)) : this.attempt(node, scope);
  }

  sleep(ms: number): Promise<boolean> {
    return sleep(ms, this.around.interrupt);
  }

  interrupted(): boolean {
    return this.around.interrupt.fired;
  }

  /** One attempt at a node that is not a loop. */
  attempt(node: Exclude<PlanNode, LoopNode>, scope: Scope): Awaitable<NodeRun> {
    if (node.kind === 'step') return attemptStep(this.around, node, scope);
    return attemptTransaction(this.around, node, scope, (around) => new DirectHost(around));
  }

  /** One attempt at the item in `scope`. */
  attemptItem(loop: LoopNode, scope: Scope, made: number): Awaitable<Outcome | undefined> {
    const startedAt = performance.now();
    return andThen(runGraph(loop.body, scope, this), (runs) =>
      outcomeOf(loop.body, scope.item!.index, runs, made + 1, Math.round(performance.now() - startedAt)),
    );
  }

  private async retrying<T extends object>(
    node: PlanNode,
    attempt: () => Awaitable<T | NodeRun>,
  ): Promise<T | NodeRun> {
    for (let attempts = 1; ; attempts++) {
      const result = await attempt();
      if (!('status' in result)) return result;
      const delay = retryDelay(node.retry, result.error, attempts, Math.random);
      if (delay === undefined) return attempts > 1 ? { ...result, attempts } : result;
      if (!(await this.sleep(delay))) return INTERRUPTED;
    }
  }

  private async runLoop(loop: LoopNode, scope: Scope): Promise<NodeRun> {
    const startedAt = Date.now();
    const opening = await this.retrying(loop, () => openLoop(this.around, loop, scope));
    if ('status' in opening) return opening;

    const { timeoutMs } = loop;
    const interrupt = new Interrupt();
    const unlisten = this.around.interrupt.listen(() => interrupt.fire());
    const cancelTimer =
      timeoutMs === undefined ? undefined : after(startedAt + timeoutMs - Date.now(), () => interrupt.fire());
    const around = { ...this.around, interrupt, bookmark: undefined };
    const host = new DirectHost(around);
    try {
      const items = await DirectLoop.open(around, loop, scope, opening, {
        attempt: (itemScope, made) => host.attemptItem(loop, itemScope, made),
        isPaused: around.isPaused,
      });
      const checkpoint = await items.run();
      if (this.interrupted()) return INTERRUPTED;
      const interruption = interrupt.fired
        ? ({ cause: 'loopTimeout', afterMs: timeoutMs! } as const)
        : undefined;
      const run = await closeLoop(this.around, loop, scope, {
        source: opening.source,
        checkpoint,
        interruption,
      });
      return { ...run, durationMs: Date.now() - startedAt };
    } finally {
      cancelTimer?.();
      unlisten();
    }
  }
}
