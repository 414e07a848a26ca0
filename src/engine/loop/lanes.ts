import { laterPace } from './admission';
import type { Checkpoint } from './checkpoint';
import { addCost, spansIn } from './fold';
import type { Healths } from './health';
import type { LaneOrders, LaneProgress, LaneReport, Orders } from './orders';
import { MOST_SLOTS, type Dispatch, type LoopLimits, type LoopPolicy } from '../plan';
import { countIn, lowest, subtract, union, type Range } from './ranges';
import { mergeSpans, stopBound } from './spans';
import { afterLoss, runsAlone, type Loss, type Suspicion } from './suspicion';

/** Orders travel in a memo, so a lease is not made of too many pieces. */
const MOST_RANGES_IN_A_LEASE = 32;

/** What a loop knows of one lane. */
export interface LaneState extends LaneOrders {
  shared: boolean;
  /** It runs items that are suspected of killing workers, one at a time. */
  isAlone: boolean;
  /** It has not reported yet, so it may still be looking for a worker. */
  isPending?: true;
  /** The items that no other lane may be given. */
  ranges: Range[];
  grants: number;
  wants: number;
  /** The number of the orders in which its slots last grew. */
  grewAt: number;
  progress: LaneProgress;
  isOutOfBudget?: boolean;
  /** The values of `inOrderBy` that it has in flight, once it is closing. */
  running?: string[];
}

/** Plain JSON, which outlasts a continue-as-new. */
export interface LanesState {
  /** That of the latest orders. */
  number: number;
  started: number;
  open: Record<string, LaneState>;
  /** The budget that the lanes' shares were made from. */
  budget?: number;
  isOutOfBudget?: boolean;
  suspicion?: Suspicion;
  /** What its workers have told it of the servers that they call. */
  healths?: Healths;
}

const NO_PROGRESS: LaneProgress = { succeeded: 0, failed: 0, spent: 0, spans: [] };

/** Shares a loop's items and limits among its lanes. No item is in two, and the shares never add up to too much. */
export class Lanes {
  private latest = '';

  constructor(
    private readonly policy: LoopPolicy,
    private readonly loop: {
      total: number;
      dispatch: Dispatch;
      checkpoint: Checkpoint;
      leftOut?: Range[];
      removedFrom?: number;
    },
    readonly state: LanesState = { number: 0, started: 0, open: {} },
  ) {}

  private get all(): LaneState[] {
    return Object.values(this.state.open);
  }

  private get itemsInSlot(): number {
    return this.policy.bulkSize ?? 1;
  }

  /** No lane is open, and none is needed. */
  get isDone(): boolean {
    return !this.all.length && !this.free(this.bound()).length;
  }

  hear({ lane: name, number, follows, needs, granted, keeps, pace, ...report }: LaneReport): void {
    const lane = this.state.open[name];
    if (!lane || number <= lane.heard) return;
    const { wants, progress, isOutOfBudget, busy: running } = report;
    Object.assign(lane, { heard: number, isPending: undefined, progress, isOutOfBudget, running });
    if (granted === lane.grants) Object.assign(lane, { grant: undefined, wants });
    if (keeps) Object.assign(lane, { closing: true, ranges: keeps, grant: undefined, slots: 0 });
    if (keeps ?? follows >= lane.grewAt) lane.reserved = Math.max(needs, lane.slots);
    this.loop.checkpoint.pace = laterPace(this.loop.checkpoint.pace, pace);
  }

  /** The lane's latest checkpoint has become part of the loop's. */
  handIn(name: string, merged: Checkpoint): void {
    const lane = this.state.open[name];
    this.loop.checkpoint = { ...merged, pace: laterPace(merged.pace, this.loop.checkpoint.pace) };
    lane.progress = NO_PROGRESS;
  }

  /** What the lane has not handed in goes back to the loop. */
  end(name: string, loss?: Loss): void {
    const { state } = this;
    const { ranges, window = 0 } = state.open[name];
    const done = spansIn(this.loop.checkpoint.fold);
    delete state.open[name];
    if (loss && ranges.length)
      state.suspicion = afterLoss(state.suspicion, loss, subtract(ranges, done), window);
    if (!state.suspicion) return;
    state.suspicion.ranges = subtract(state.suspicion.ranges, union(done, [[this.bound() + 1, Infinity]]));
    if (!state.suspicion.ranges.length) state.suspicion = undefined;
  }

  closeAll(): void {
    for (const lane of this.all) lane.closing = true;
  }

  /** Gives the orders for how things stand now, and the lanes to start with them. */
  plan(given: LoopLimits, paused: boolean, nameFor: (number: number) => string): [Orders, start: string[]] {
    const { state } = this;
    const limits = runsAlone(state.suspicion) ? { ...given, concurrency: 1, workers: 1 } : given;
    for (const lane of this.all) if (!lane.shared && lane.grants === 1) lane.grant = undefined;
    const bound = this.bound();
    const isOverBudget = this.spent() >= (limits.budget ?? Infinity);
    const start = this.choose(limits, !paused && !isOverBudget && this.free(bound).length > 0, nameFor);
    this.shareSlots(limits);
    this.shareBudget(limits);
    const hasMore = this.shareItems(bound);
    state.isOutOfBudget =
      isOverBudget && (state.isOutOfBudget || hasMore || this.all.some((lane) => lane.isOutOfBudget));

    const { journal, pace } = this.loop.checkpoint;
    const lanes = Object.fromEntries(
      Object.entries(state.open).map(([name, lane]) => [name, this.tell(lane)]),
    );
    const orders = {
      paused,
      heldUntil: pace.heldUntil,
      heldBy: pace.heldBy,
      bound: bound < Infinity ? bound : undefined,
      hasMore,
      journal,
      suspicion: state.suspicion,
      lanes,
    };
    const text = JSON.stringify(orders);
    if (text !== this.latest) state.number++;
    this.latest = text;
    return [{ number: state.number, ...orders }, start];
  }

  spent(): number {
    return this.all.reduce(
      (sum, lane) => addCost(sum, lane.progress.spent),
      this.loop.checkpoint.fold.spent ?? 0,
    );
  }

  private bound(): number {
    const { fold } = this.loop.checkpoint;
    const reported = this.all.map(({ progress }) => progress.spans);
    return fold.stop?.index ?? stopBound(this.policy, mergeSpans(this.policy, spansIn(fold), ...reported));
  }

  private free(bound: number): Range[] {
    const { checkpoint, leftOut = [], removedFrom = 0 } = this.loop;
    // Nothing is removed until all the other items have ended.
    const isBeforeRemovals =
      subtract([[0, removedFrom]], union(spansIn(checkpoint.fold), leftOut)).length > 0;
    const total = isBeforeRemovals ? removedFrom : this.loop.total;
    const { suspicion } = this.state;
    const innocent = runsAlone(suspicion) ? subtract([[0, total]], suspicion!.ranges) : [];
    const taken = union(spansIn(checkpoint.fold), leftOut, innocent, ...this.all.map(({ ranges }) => ranges));
    return subtract([[0, Math.min(total, bound + 1)]], taken);
  }

  /** A lane that has no worker yet is the only one of its kind, so that few workers are not asked for many. */
  private choose(
    { concurrency, workers }: LoopLimits,
    hasWork: boolean,
    nameFor: (number: number) => string,
  ): string[] {
    const wanted =
      this.loop.dispatch === 'chunk' ? Math.min(workers, concurrency) : Math.ceil(concurrency / MOST_SLOTS);
    const shared = wanted > 1;
    const { ordered } = this.policy;
    const isAlone = runsAlone(this.state.suspicion);
    let open = 0;
    for (const lane of this.all.filter(({ closing }) => !closing)) {
      // Under `inOrderBy`, an item that was handed back must be read before those that the lane has already.
      const isOutOfOrder = ordered && this.free(this.bound()).length > 0;
      if (
        lane.shared !== shared ||
        lane.isAlone !== isAlone ||
        open === wanted ||
        (lane.isPending && !hasWork) ||
        isOutOfOrder
      )
        lane.closing = true;
      else open++;
    }
    if (ordered && this.all.some(({ running }) => !running)) return [];
    if (!hasWork || open === wanted || this.all.some((lane) => lane.isPending && !lane.closing)) return [];
    const name = nameFor(++this.state.started);
    this.state.open[name] = {
      ...{
        shared,
        isAlone,
        isPending: shared || undefined,
        ranges: [],
        grants: 0,
        wants: 0,
        progress: NO_PROGRESS,
      },
      ...{ slots: 0, reserved: 0, grewAt: 0, heard: 0 },
    };
    return [name];
  }

  /** A slot moves only when the lane that had it has let it go. The rate and the crash window go with the slots. */
  private shareSlots({ concurrency, auto, ratePerSecond }: LoopLimits): void {
    const working = this.all.filter(({ closing, isPending }) => !closing && !isPending);
    const usable = Math.min(concurrency, Math.max(1, working.length) * MOST_SLOTS);
    const reserved = (lanes: LaneState[]): number => lanes.reduce((sum, lane) => sum + lane.reserved, 0);
    const closing = this.all.filter((lane) => lane.closing);
    const total = Math.max(0, Math.min(usable, concurrency - reserved(closing)));
    for (const lane of closing) lane.slots = 0;
    for (const [at, lane] of working.entries()) {
      const fair = Math.floor((total + working.length - 1 - at) / working.length);
      const slots = Math.min(fair, Math.max(lane.reserved, lane.reserved + concurrency - reserved(this.all)));
      if (slots > lane.slots) lane.grewAt = this.state.number + 1;
      lane.slots = slots;
      lane.reserved = Math.max(lane.reserved, slots);
    }
    for (const lane of this.all) {
      const slots = Math.max(1, lane.closing ? lane.reserved : lane.slots);
      const share = lane.shared || lane.closing ? Math.min(1, slots / usable) : 1;
      lane.ratePerSecond = ratePerSecond && ratePerSecond * share;
      lane.auto = auto && !lane.isAlone ? share : undefined;
      const window = Math.max(
        2 * slots * this.itemsInSlot,
        Math.floor(((this.policy.crashWindow ?? 0) * slots) / usable),
      );
      lane.window = lane.isAlone ? 1 : window;
    }
  }

  /** What a lane was allowed counts as spent until it ends, since it does not report each item. */
  private shareBudget({ budget, workers }: LoopLimits): void {
    if (budget === undefined) return;
    const isNew = budget !== this.state.budget;
    this.state.budget = budget;
    for (const lane of this.all) {
      if (isNew || lane.closing || !lane.shared) lane.budget = lane.progress.spent;
    }
    for (const lane of this.all) {
      const { spent } = lane.progress;
      if (lane.closing || lane.isPending || (lane.budget ?? 0) > spent) continue;
      const promised = this.all.reduce(
        (sum, other) => sum + Math.max(0, (other.budget ?? 0) - other.progress.spent),
        0,
      );
      const left = Math.max(0, addCost(budget - promised, -this.spent()));
      lane.budget = Math.max(addCost(spent, lane.shared ? left / workers : left), spent);
      // A share too small to show would leave the lane waiting for a pause that never comes.
      if (lane.budget === spent) lane.budget = addCost(spent, left);
    }
  }

  /** True if some are left. */
  private shareItems(bound: number): boolean {
    let free = this.free(bound);
    for (const lane of this.all) {
      if (!free.length || lane.closing || lane.grant || (lane.shared && !lane.wants)) continue;
      // Toward the end leases shrink, so that the lanes finish together.
      const most = Math.max(lane.slots * this.itemsInSlot, Math.ceil(countIn(free) / (2 * this.all.length)));
      const ranges = lane.shared
        ? lowest(free, Math.min(lane.wants, most)).slice(0, MOST_RANGES_IN_A_LEASE)
        : free;
      lane.grant = { number: ++lane.grants, ranges };
      lane.ranges = union(lane.ranges, ranges);
      lane.wants = 0;
      free = subtract(free, ranges);
    }
    return free.length > 0;
  }

  private tell(lane: LaneState): LaneOrders {
    const { slots, auto, ratePerSecond, window, budget, heard, reserved, grant, closing } = lane;
    const busy = this.all.flatMap((other) => (other !== lane && other.running) || []);
    return {
      slots,
      auto,
      ratePerSecond,
      window,
      budget,
      heard,
      reserved,
      grant,
      closing,
      ...(busy.length > 0 && { busy }),
    };
  }
}
