import { runGraph, type GraphHost } from '../graph';
import { outcomeOf, type Undone } from '../outcome';
import { isForeign, type LoopNode, type PlanNode } from '../plan';
import { retryDelay } from '../retry';
import { INTERRUPTED, type NodeRun, type Outcome, type Scope } from '../run';
import { hasInnerFailure, rememberRun } from '../steps';
import { andThen, type Awaitable } from '../../platform/values/value';
import { sleep } from './clock';
import { recordRequests } from './fingerprint';
import { runInnerLoop, type ItemRunner } from './inner-loop';
import { openLoop } from './open-loop';
import { withCost } from './per-item';
import { attemptCallOut } from './repeat';
import { attemptStep } from './step';
import { awaitTurn, forItem, type Surroundings } from './surroundings';
import { attemptTransaction } from './transaction';
import { undoItem } from './undo';

const hostIn = (around: Surroundings): DirectHost => new DirectHost(around);

/** The engine's host inside an activity: nodes, waits and inner loops are direct calls. */
export class DirectHost implements GraphHost, ItemRunner {
  readonly nodesAtOnce?: number;

  constructor(private readonly around: Surroundings) {
    if (around.transaction) this.nodesAtOnce = 1;
  }

  run(node: PlanNode, scope: Scope): Awaitable<NodeRun> {
    const { memory } = this.around;
    const run = this.runNode(node, scope);
    if (!memory || (node.kind !== 'loop' && !node.undo)) return run;
    return andThen(run, (ran) => {
      rememberRun(node, scope, ran, memory.item, Date.now());
      return ran;
    });
  }

  sleep(ms: number): Promise<boolean> {
    return sleep(ms, this.around.interrupt);
  }

  interrupted(): boolean {
    return this.around.interrupt.fired;
  }

  /** One attempt at a node that is not a loop. */
  attempt(node: Exclude<PlanNode, LoopNode>, scope: Scope): Awaitable<NodeRun> {
    const { around } = this;
    if (node.kind === 'step' && node.quick) {
      const { ran } = around;
      if (!ran) return attemptStep(around, node, scope);
      return Object.hasOwn(ran, node.name)
        ? ran[node.name]
        : andThen(attemptStep(around, node, scope), (run) => (ran[node.name] = run));
    }
    if (isForeign(node)) {
      const prepare = (): Awaitable<NodeRun> => attemptStep(around, node, scope);
      return attemptCallOut(around, node, scope, () => around.callForeign!(around, node, prepare));
    }
    return attemptCallOut(around, node, scope, () =>
      node.kind === 'step'
        ? attemptStep(around, node, scope)
        : attemptTransaction(around, node, scope, hostIn),
    );
  }

  /** One attempt at the item in `scope`, whose `steps` it keeps up to date. `save` makes those durable. */
  attemptItem(loop: LoopNode, scope: Scope, save: () => Promise<void>): Awaitable<Outcome | undefined> {
    const { job } = this.around;
    const item = scope.item!;
    const { remembers, isInner } = job.recording(loop);
    const memory = remembers ? { item, unrecorded: [], save } : undefined;
    const host = (memory ?? this.around.memory) ? new DirectHost(forItem(this.around, memory)) : this;
    const startedAt = performance.now();
    return andThen(runGraph(loop.body, scope, host), (runs) => {
      const outcome = outcomeOf(
        loop.body,
        item.index,
        runs,
        (item.made ?? 0) + 1,
        Math.round(performance.now() - startedAt),
      );
      const costed =
        outcome && loop.policy.budget !== undefined ? withCost(job, loop, scope, outcome) : outcome;
      return andThen(costed, (ended) => {
        const mayRunAgain = isInner || !ended || ended.error || hasInnerFailure(ended);
        return memory && mayRunAgain ? recordRequests(host.around).then(() => ended) : ended;
      });
    });
  }

  undoItem(loop: LoopNode, scope: Scope): Promise<Undone | undefined> {
    return undoItem(this.around, loop, scope, hostIn);
  }

  private runNode(node: PlanNode, scope: Scope): Awaitable<NodeRun> {
    if (node.kind === 'loop') return this.runLoop(node, scope);
    // The retries of a user's own activity or workflow are part of its call.
    return node.retry && !isForeign(node)
      ? this.retrying(node, () => this.attempt(node, scope))
      : this.attempt(node, scope);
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
      await this.sleep(delay);
      await awaitTurn(this.around, 'retry');
      if (this.interrupted()) return INTERRUPTED;
    }
  }

  private async runLoop(loop: LoopNode, scope: Scope): Promise<NodeRun> {
    const { around } = this;
    const startedAt = Date.now();
    const opening = await this.retrying(loop, () =>
      openLoop(around, loop, scope, around.memory?.item.steps?.[loop.name]),
    );
    return 'status' in opening
      ? opening
      : runInnerLoop(around, loop, scope, { ...opening, startedAt }, hostIn);
  }
}
