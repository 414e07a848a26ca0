import { time } from '../../platform/system/time';
import { runGraph, type GraphHost } from '../graph';
import { outcomeOf, type Undone } from '../outcome';
import { type LoopNode, type PlanNode } from '../plan';
import { retryDelay } from '../retry';
import { INTERRUPTED, type Item, type NodeRun, type Outcome, type Scope } from '../run';
import { rememberRun, rewind } from '../steps';
import { andThen, type Awaitable } from '../../platform/values/value';
import { sleep } from './clock';
import { runInnerLoop } from './inner-loop';
import { openLoop } from './open-loop';
import { Parking, parkingPlaceIn } from './parking';
import { withCost } from './per-item';
import { attemptStep } from './step';
import { awaitTurn, forItem, type RunContext } from './context';
import { attemptTransaction } from './transaction';
import { undoItem } from './undo';
import type { ItemRunner } from './direct-loop';
import { type LogKeeper, StepLog } from './step-log';
import { mayRunAgain } from '../log/records';

/** A longer wait suspends its item, so that it needs no worker and survives a crash. */
const LONGEST_SLEEP_MS = 3000;

const hostIn = (context: RunContext): DirectHost => new DirectHost(context);

/** The engine's host inside an activity: nodes, waits and inner loops are direct calls. */
export class DirectHost implements GraphHost, ItemRunner {
  readonly nodesAtOnce?: number;

  /** `canSuspend` is for the body of an item, which its loop can come back to. */
  constructor(
    private readonly context: RunContext,
    private readonly canSuspend = false,
  ) {
    if (context.transaction) this.nodesAtOnce = 1;
  }

  run(node: PlanNode, scope: Scope): Awaitable<NodeRun> {
    const { log, parking } = this.context;
    if (!log) return this.runNode(node, scope);
    const replayed = parking?.replay(node);
    if (replayed) return replayed;
    const isQuick = node.kind === 'step' && node.quick && !node.waits;
    if (isQuick && !node.undo) return this.runNode(node, scope);
    // A write saves the log itself, just before it is sent.
    const savesFirst = log.hasUnsavedWrite && !isQuick && (node.callKind ?? 'read') === 'read';
    const run = savesFirst ? log.save().then(() => this.runNode(node, scope)) : this.runNode(node, scope);
    return andThen(run, (ran) => {
      rememberRun(node, scope, ran, log.item, time.now());
      return ran;
    });
  }

  sleep(ms: number): Promise<boolean> {
    return sleep(ms, this.context.interrupt);
  }

  suspendsUntil(ms: number): number | undefined {
    return this.canSuspend && ms > LONGEST_SLEEP_MS ? time.now() + ms : undefined;
  }

  interrupted(): boolean {
    return this.context.interrupt.fired && !this.context.parking?.isReplaying;
  }

  /** One attempt at a node that is not a loop. */
  attempt(node: Exclude<PlanNode, LoopNode>, scope: Scope): Awaitable<NodeRun> {
    const { context } = this;
    if (node.kind === 'transaction') return attemptTransaction(context, node, scope, hostIn);
    const { ran } = context;
    if (!ran || !node.quick) return attemptStep(context, node, scope);
    return Object.hasOwn(ran, node.name)
      ? ran[node.name]
      : andThen(attemptStep(context, node, scope), (run) => (ran[node.name] = run));
  }

  /** One attempt at the item in `scope`, whose `steps` it keeps up to date. The `keeper` makes those durable. */
  attemptItem(loop: LoopNode, scope: Scope, keeper: LogKeeper<Item>): Awaitable<Outcome | undefined> {
    const { job } = this.context;
    const item = scope.item!;
    const { remembers } = job.recording(loop);
    const log = remembers ? new StepLog(item, keeper) : undefined;
    const place = this.context.groups ? parkingPlaceIn(loop.body) : -1;
    const parking = place < 0 ? undefined : new Parking(loop.body, place);
    const host =
      (log ?? this.context.log) ? new DirectHost(forItem(this.context, log, parking), remembers) : this;
    const startedAt = time.elapsed();
    const end = (runs: NodeRun[]): Awaitable<Outcome | undefined> => {
      const outcome = outcomeOf(
        loop.body,
        item.index,
        runs,
        (item.made ?? 0) + 1,
        Math.round(time.elapsed() - startedAt),
      );
      const costed =
        outcome && loop.policy.budget !== undefined ? withCost(job, loop, scope, outcome) : outcome;
      return andThen(costed, (ended) => {
        if (!log || (ended && !mayRunAgain(loop, job.recording(loop), ended))) return ended;
        if (ended?.error) rewind(loop.body, item.steps, ended.fatal);
        if (!ended && !this.interrupted()) suspend(item, runs, time.elapsed() - startedAt);
        return log.complete().then(() => ended);
      });
    };
    if (parking) return parking.run(() => runGraph(loop.body, scope, host), end);
    return andThen(runGraph(loop.body, scope, host), end);
  }

  undoItem(loop: LoopNode, scope: Scope, keeper: LogKeeper<Item>): Promise<Undone | undefined> {
    return undoItem(forItem(this.context, new StepLog(scope.item!, keeper)), loop, scope, hostIn);
  }

  private runNode(node: PlanNode, scope: Scope): Awaitable<NodeRun> {
    if (node.kind === 'loop') return this.runLoop(node, scope);
    // The retries of a user's own activity or workflow are part of its call.
    return node.retry && !this.context.job.callsForeign(node)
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
      await awaitTurn(this.context, 'retry');
      if (this.interrupted()) return INTERRUPTED;
    }
  }

  private async runLoop(loop: LoopNode, scope: Scope): Promise<NodeRun> {
    const { context } = this;
    const startedAt = time.now();
    const opening = await this.retrying(loop, () =>
      openLoop(context, loop, scope, context.log?.item.steps?.[loop.name]),
    );
    return 'status' in opening
      ? opening
      : runInnerLoop(context, loop, scope, { ...opening, startedAt }, hostIn);
  }
}

/** Sets the item to go on when the first of its waits is over. */
function suspend(item: Item, runs: NodeRun[], elapsedMs: number): void {
  const now = time.now();
  const dueAt = Math.min(...runs.map(({ resumesAt = Infinity }) => resumesAt));
  if (dueAt < Infinity)
    Object.assign(item, { isWaiting: true, dueAt, since: item.since ?? now - Math.round(elapsedMs) });
}
