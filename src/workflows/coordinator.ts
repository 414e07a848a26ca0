import {
  CancellationScope,
  ParentClosePolicy,
  condition,
  defineSignal,
  setCurrentDetails,
  setHandler,
  sleep,
  startChild,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { mergeFolds, spansIn } from '../engine/loop/fold';
import { Lanes, type LanesState } from '../engine/loop/lanes';
import { tuned } from '../engine/loop/limits';
import type { Orders } from '../engine/loop/orders';
import { limitsIn } from '../engine/plan';
import { canStop } from '../engine/loop/spans';
import { MOST_IDLE_LOSSES, WORKER_LOST } from '../engine/loop/suspicion';
import {
  BUDGET_SIGNAL,
  HEALTH_MEMO,
  HEALTH_SIGNAL,
  HELD_BY_MEMO,
  HELD_MEMO,
  HOLD_SIGNAL,
  ORDERS_MEMO,
  type BudgetMessage,
} from '../protocol/control';
import { childId, summaryOf } from '../protocol/ids';
import {
  LANE_SIGNAL,
  ORDERS_SIGNAL,
  type LaneInput,
  type LaneMessage,
  type LoopProgress,
} from '../protocol/loop';
import type { Failure } from '../platform/values/errors';
import { local, timing } from './proxies';
import { runChunkLane } from './chunk-lane';
import { cancelWorkflow, signalWorkflow } from './control';
import { causeOf, workflowFailure } from './failures';
import { ItemLane } from './item-lane';
import type { runLane } from './lane';
import type { LoopState } from './loop-state';
import { type Healths, mergeHealths } from '../engine/loop/health';

/**
 * A slow item keeps its workflow from continuing as new. So a loop runs items as its own activities or children
 * only if they are too few to fill its history meanwhile.
 */
const MOST_ITEMS_OF_ITS_OWN = 256;
/** How often it makes sure that nobody has terminated a lane. */
const CHECK_LANES_EVERY_MS = 600_000;

const LANE_TERMINATED: Failure = {
  code: 'TERMINATED',
  message: 'a workflow that ran some of its items was ended from outside',
};

/** Starts a loop's lanes, gives them their orders, and gathers what they finish into the loop's checkpoint. */
export class Coordinator {
  readonly lanes: Lanes;
  private readonly id = workflowInfo().workflowId;
  private readonly inbox: LaneMessage[] = [];
  /** The lane that runs in this workflow, if there is one. */
  private own?: { name: string; items?: ItemLane };
  /** What was last said, by whom it was said to. */
  private readonly said = new Map<string, string>();
  private readonly cancelled = new Set<string>();
  private signalsUnderWay = 0;
  private hasNews = false;
  private isChecking = false;
  private failure?: Failure;

  constructor(
    private readonly state: LoopState,
    private readonly outermost: string | undefined,
    carried?: LanesState,
  ) {
    this.lanes = new Lanes(state.loop.policy, state.opened, carried);
    setHandler(defineSignal<[LaneMessage]>(LANE_SIGNAL), (message) => void this.inbox.push(message));
    setHandler(defineSignal<[number, string?]>(HOLD_SIGNAL), (until, by) => {
      const { pace } = state.opened.checkpoint;
      if (until > pace.heldUntil) [pace.heldUntil, pace.heldBy] = [until, by];
      // The item that ends in this same task must not make room for another.
      this.own?.items?.hold(until, by);
      this.hasNews = true;
    });
    setHandler(defineSignal<[Healths]>(HEALTH_SIGNAL), (healths) => {
      this.lanes.state.healths = mergeHealths(this.lanes.state.healths, healths);
      this.hasNews = true;
    });
  }

  get progress(): LoopProgress {
    const { opened, control } = this.state;
    const { total, dispatch, checkpoint } = opened;
    const progress = {
      total,
      succeeded: checkpoint.fold.successCount,
      failed: checkpoint.fold.errorCount,
      dispatch,
      paused: control.paused,
    };
    for (const [name, lane] of Object.entries(this.lanes.state.open)) {
      const { succeeded, failed } =
        (name === this.own?.name && this.own.items?.lane.progress) || lane.progress;
      progress.succeeded += succeeded;
      progress.failed += failed;
    }
    return progress;
  }

  /** False if the loop must continue as new first. */
  async run(): Promise<boolean> {
    const { lanes, inbox } = this;
    const { loop, control, items, opened } = this.state;
    const { firstExecutionRunId } = workflowInfo();
    // An inner loop's id comes again with its outer item's next attempt.
    const nameFor = (number: number): string => `~${number}-${firstExecutionRunId.slice(-6)}`;
    for (let isFirst = true; ; isFirst = false) {
      while (inbox.length) await this.take(inbox.shift()!);
      this.hasNews = false;
      const { paused, tuning } = control;
      if (this.failure) {
        // As in a Stop. Were they only paused, an item that waits to try again would keep the loop open for ever.
        items.cancel();
        lanes.closeAll();
      }
      const isEnding = items.consideredCancelled;
      this.showProgress();
      if (lanes.isDone || (isEnding && !Object.keys(lanes.state.open).length)) break;
      const mayContinue = !isFirst && !isEnding && !this.own && workflowInfo().continueAsNewSuggested;
      if (mayContinue && !this.signalsUnderWay) return false;

      const limits = tuned(
        opened.limits ?? limitsIn(loop.policy),
        this.outermost ? undefined : tuning?.[loop.name],
      );
      const [orders, start] = lanes.plan(limits, paused || isEnding, nameFor);
      this.give(orders, start);
      for (const name of start) await this.start(name, orders);
      await condition(
        () =>
          inbox.length > 0 ||
          this.hasNews ||
          control.paused !== paused ||
          control.tuning !== tuning ||
          items.consideredCancelled !== isEnding ||
          (mayContinue && !this.signalsUnderWay),
      );
    }
    if (this.failure) throw workflowFailure(this.failure);
    return true;
  }

  private showProgress(): void {
    const { succeeded, failed, total, dispatch } = this.progress;
    setCurrentDetails(`${succeeded} succeeded and ${failed} failed, of ${total} items (${dispatch})`);
  }

  private async take({ lane: name, report, checkpoint, end }: LaneMessage): Promise<void> {
    const { lanes, state } = this;
    if (!lanes.state.open[name]) return;
    if (checkpoint) {
      const whole = state.opened.checkpoint;
      const merged = await local('Gather outcomes')
        .mergeLane({ job: state.job, node: state.loop.name }, whole, checkpoint)
        .catch((error: unknown) => {
          this.failure ??= causeOf(error);
          state.hasLostItems = true;
          return {
            checkpoint: { ...whole, fold: mergeFolds(state.loop.policy, whole.fold, checkpoint.fold) },
          };
        });
      lanes.handIn(name, merged.checkpoint);
    }
    if (report) lanes.hear(report);
    if (!end) return;
    lanes.end(name, end.loss);
    this.said.delete(name);
    if (this.own?.name === name) this.own = undefined;
    state.hasLostItems ||= end.hasLostItems;
    this.failure ??= end.failure;
    if ((lanes.state.suspicion?.idleLosses ?? 0) >= MOST_IDLE_LOSSES) this.failure ??= WORKER_LOST;
  }

  /** Whether this differs from what was last said to that listener. */
  private isNew(listener: string, message: unknown): boolean {
    const text = JSON.stringify(message);
    return text !== this.said.get(listener) && this.said.set(listener, text).has(listener);
  }

  private give(orders: Orders, starting: string[]): void {
    const { loop, items, opened } = this.state;
    const { open, healths, isOutOfBudget = false } = this.lanes.state;
    if (orders.heldUntil && this.isNew(HELD_MEMO, orders.heldUntil))
      upsertMemo({ [HELD_MEMO]: orders.heldUntil, ...(orders.heldBy && { [HELD_BY_MEMO]: orders.heldBy }) });
    if (healths && this.isNew(HEALTH_MEMO, healths)) upsertMemo({ [HEALTH_MEMO]: healths });
    if (opened.dispatch === 'chunk' && this.isNew(ORDERS_MEMO, orders.number))
      upsertMemo({ [ORDERS_MEMO]: orders });
    if (loop.policy.budget !== undefined && this.isNew(BUDGET_SIGNAL, isOutOfBudget)) {
      const message: BudgetMessage = {
        number: ++this.lanes.state.number,
        loop: loop.name,
        isSpent: isOutOfBudget,
      };
      this.signal(workflowInfo().parent!.workflowId, BUDGET_SIGNAL, message);
    }
    this.own?.items?.lane.follow(orders);
    for (const [name, { isPending, closing }] of Object.entries(open)) {
      if (name === this.own?.name) continue;
      const own = ordersFor(name, orders);
      const isChanged = this.isNew(name, { ...own, number: 0, journal: 0 });
      if (starting.includes(name)) continue;
      if (isChanged && opened.dispatch !== 'chunk') this.signalLane(name, own);
      if ((items.consideredCancelled || (isPending && closing)) && !this.cancelled.has(name)) {
        this.cancelled.add(name);
        cancelWorkflow(childId(this.id, name));
        this.signalLane(name, own);
      }
      this.checkLater();
    }
  }

  private async start(name: string, orders: Orders): Promise<void> {
    const { job, loop, control, items } = this.state;
    const { checkpoint, ...opened } = this.state.opened;
    const { open } = this.lanes.state;
    const { shared } = open[name];
    const { id: loopId, outermost = loopId } = this;
    const others = canStop(loop.policy) ? spansIn(checkpoint.fold) : [];
    const input: LaneInput = {
      ...{ kind: 'lane', job, node: loop.name, name, shared, loopId, outermost, opened, others },
      ...{ pace: checkpoint.pace, orders: ordersFor(name, orders), lostAfterMs: timing.lostAfterMs },
    };
    const post = (message: LaneMessage): void => void this.inbox.push(message);
    const isChunk = opened.dispatch === 'chunk';
    const isLone = !shared && Object.keys(open).length === 1;

    if (isLone && isChunk) {
      this.own = { name };
      void new CancellationScope({ cancellable: true, parent: items })
        .run(() => runChunkLane(input))
        .then(post);
    } else if (isLone && opened.total <= MOST_ITEMS_OF_ITS_OWN) {
      const context = { job, loop, opened, loopId, outermost, control, items };
      const lane = new ItemLane(
        input,
        context,
        async (message) => post(message),
        () => this.showProgress(),
      );
      this.own = { name, items: lane };
      void lane.run().then(post);
    } else {
      const child = await startChild<typeof runLane>('runLane', {
        workflowId: childId(loopId, name),
        parentClosePolicy: ParentClosePolicy.ABANDON,
        workflowTaskTimeout: workflowInfo().taskTimeoutMs,
        staticSummary: summaryOf(loop.name),
        args: [isChunk ? input : { ...input, loop }],
      });
      child.result().catch(() => this.noteGone(name));
      this.checkLater();
    }
  }

  /** A lane that ends sends its last message first, so this counts only for one that never did. */
  private noteGone(lane: string): void {
    this.inbox.push({ lane, end: { failure: LANE_TERMINATED, hasLostItems: true } });
  }

  private signalLane(name: string, orders: Orders): void {
    this.signal(childId(this.id, name), ORDERS_SIGNAL, orders, () => this.noteGone(name));
  }

  private signal(workflowId: string, signal: string, argument: unknown, onGone?: () => void): void {
    this.signalsUnderWay++;
    void signalWorkflow(workflowId, signal, argument)
      .catch(() => onGone?.())
      .finally(() => this.signalsUnderWay--);
  }

  /** After a continue-as-new, only a signal that finds nobody tells that a lane is gone. */
  private checkLater(): void {
    if (this.isChecking || !workflowInfo().continuedFromExecutionRunId) return;
    this.isChecking = true;
    void sleep(CHECK_LANES_EVERY_MS, { summary: 'Check lanes' }).then(() => {
      this.isChecking = false;
      this.hasNews = true;
      for (const name of Object.keys(this.lanes.state.open)) {
        if (name !== this.own?.name)
          this.signal(childId(this.id, name), ORDERS_SIGNAL, { number: 0 }, () => this.noteGone(name));
      }
    });
  }
}

function ordersFor(name: string, orders: Orders): Orders {
  return { ...orders, lanes: { [name]: orders.lanes[name] } };
}
