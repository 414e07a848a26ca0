import { time } from '../../platform/system/time';
import { Admission, type Allowance, type Pace } from '../loop/admission';
import type { Checkpoint } from '../loop/checkpoint';
import { Fold } from '../loop/fold';
import { LoopDriver, type LoopHost } from '../loop/driver';
import type { Undone } from '../outcome';
import type { LoopNode, StepNode } from '../plan';
import type { Item, Outcome, Scope } from '../run';
import type { Span } from '../loop/spans';
import type { CheckpointWriter } from '../log/checkpoint-writer';
import type { Awaitable } from '../../platform/values/value';
import { SystemClock } from './clock';
import { Groups, type Supply } from './groups';
import type { RunContext } from './context';
import { claimedNodeOf, fitsClaim, type Claim, claimsOn } from '../loop/claims';
import { type Range, includes, subtract } from '../loop/ranges';
import type { LogKeeper } from './step-log';

/** Items that never wait would keep the event loop from heartbeats, and from writing checkpoints meanwhile. */
const YIELD_EVERY_MS = 4;
/** Reading the clock is a measurable part of a quick item. */
const CLOCK_EVERY_ITEMS = 8;
/** After an item that kept the thread for longer than this, the worker's other work gets a share of that time. */
const LONG_BLOCK_MS = 200;
/** Where repeating an item is invisible, saving is only a matter of memory and of the live view. */
export const LOOSE_WINDOW = 16_384;
const SAVE_EVERY_MS = 100;
const LONGEST_GATHERING_MS = 50;

const smoothed = (average: number, latest: number): number => average + (latest - average) / 4;

export interface ItemRunner {
  attemptItem(loop: LoopNode, scope: Scope, keeper: LogKeeper<Item>): Awaitable<Outcome | undefined>;
  undoItem(loop: LoopNode, scope: Scope, keeper: LogKeeper<Item>): Promise<Undone | undefined>;
}

export interface DirectLoopOptions {
  scope: Scope;
  total: number;
  writer: CheckpointWriter;
  pace: Pace;
  allowance?: Allowance;
  /** The items that other lanes have finished. */
  others?: Span[];
  runner: ItemRunner;
  /** Its checkpoints go to Temporal as they are, so they can hold claims. */
  makesClaims?: boolean;
  /** Makes a checkpoint durable. If `isAskedFor`, a step is waiting for that. */
  publish(checkpoint: Checkpoint, isAskedFor: boolean): Awaitable<void>;
  /** False holds back the next item. */
  isReady?(): boolean;
  /** Whether there are items that the driver has not been given yet. */
  hasMore(): boolean;
}

/** Runs a loop's items inside an activity: a lane of an outer loop, or the whole of an inner one. */
export class DirectLoop implements LoopHost, LogKeeper<Item> {
  readonly clock = new SystemClock();
  readonly admission: Admission;
  readonly driver: LoopDriver;
  /** How many records have been added, how many of those are durable, and how many a step is waiting for. */
  private readonly records = { added: 0, saved: 0, askedFor: 0 };
  /** The node whose writes it claims, and the items that a durable checkpoint has claimed. */
  private readonly claimedNode?: StepNode;
  private claimed: Range[] = [];
  /** How many items have finished in this tick of the timer, and in the one before. */
  private finished = [0, 0];
  private nextSave?: Promise<void>;
  private lastTurn?: Promise<void>;
  /** How long an item and a save have been taking. */
  private itemMs = 0;
  private saveMs = 0;
  private savedHold = 0;
  private saving?: Promise<void>;
  private isSaveDue = false;
  private hasFailed = false;
  private readonly clockEvery: number;
  private asked = 0;
  private yieldAt = time.elapsed() + YIELD_EVERY_MS;
  private isYielding = false;
  /** When the event loop was last seen to turn. */
  private turnedAt = time.elapsed();

  constructor(
    private readonly context: RunContext,
    private readonly loop: LoopNode,
    private readonly options: DirectLoopOptions,
  ) {
    const { pace, allowance, others } = options;
    const isReady = (): boolean => this.hasYielded() && (options.isReady?.() ?? true);
    this.admission = new Admission(this.clock, context.holds, { pace, allowance, isReady });
    context.admissions = [...(context.admissions ?? []), this.admission];
    this.driver = new LoopDriver(loop, new Fold(loop, undefined, others), this.admission, this);
    this.claimedNode = options.makesClaims ? claimedNodeOf(loop) : undefined;
    const { bulkSize } = loop.policy;
    context.groups = bulkSize ? new Groups(this.supply(bulkSize)) : undefined;
    this.clockEvery = loop.body.every((node) => node.kind === 'step' && node.quick) ? CLOCK_EVERY_ITEMS : 1;
  }

  /** Saves what finishes while `drive` runs the driver. */
  async run(drive: () => Promise<void>): Promise<void> {
    const unlisten = this.context.interrupt.listen(() => this.clock.notify());
    const { groups, holds } = this.context;
    const timer = setInterval(() => {
      this.saveIf(this.isStale());
      // Some rows wait without a time limit, so a change that nobody told of must not strand them.
      groups?.lookSoon();
    }, SAVE_EVERY_MS);
    this.clock.onNotify = groups && (() => groups.lookSoon());
    const unlistenHolds = groups && holds.listen(() => groups.lookSoon());
    try {
      await drive();
    } finally {
      clearInterval(timer);
      groups?.close();
      unlistenHolds?.();
      unlisten();
      await this.saving;
    }
  }

  checkpoint({ final = false } = {}): Promise<Checkpoint> {
    return this.options.writer.checkpoint(this.driver.fold.state, this.admission.heldPace, { final });
  }

  attempt(item: Item): Awaitable<Outcome | undefined> {
    return this.options.runner.attemptItem(this.loop, this.scopeFor(item), this);
  }

  async undo(item: Item): Promise<Undone | undefined> {
    // A crash must not leave a step undone that its record says is in effect.
    await this.save(item);
    return this.interrupted()
      ? undefined
      : this.options.runner.undoItem(this.loop, this.scopeFor(item), this);
  }

  save(item: Item): Promise<void> {
    this.record(item);
    return this.inTurnAfter(this.awaitSave());
  }

  claim(item: Item, node: string): Awaitable<void> | false {
    if (node !== this.claimedNode?.name || !fitsClaim(item, node)) return false;
    // The next checkpoint claims all that are in flight.
    return includes(this.claimed, item.index) ? undefined : this.inTurnAfter(this.awaitSave());
  }

  record(item: Item, outcome?: Outcome): void {
    const { admission } = this;
    if (!outcome) item.hasBegun = true;
    this.options.writer.add(item, outcome);
    this.records.added++;
    if (!outcome) return;
    this.finished[0]++;
    this.itemMs = smoothed(this.itemMs, outcome.durationMs);
    this.context.job.services.countItem?.(this.loop.name, outcome.error !== undefined);
    // Saving at half of what is spare leaves the other half for the items that finish while that is under way.
    this.saveIf(
      ++admission.unsaved * 2 >= admission.window - admission.taken || admission.unsaved >= LOOSE_WINDOW / 4,
    );
  }

  interrupted(): boolean {
    return this.context.interrupt.fired || this.hasFailed;
  }

  private supply(bulkSize: number): Supply {
    const { driver, admission, options, context } = this;
    return {
      active: driver.active,
      mayStartMore(waiting) {
        if (
          driver.isEnding ||
          context.holds.paused ||
          admission.isOutOfBudget ||
          driver.isPastStop(driver.reached)
        )
          return false;
        const othersMayEnd = driver.active.size > waiting;
        if (driver.sequences.waiting && othersMayEnd) return true;
        const hasRoom = admission.taken < admission.slots && !driver.sequences.isFull;
        return (driver.hasItemsAtHand || options.hasMore()) && (hasRoom || othersMayEnd);
      },
      interrupted: () => context.interrupt.fired,
      // A lane whose slots have been taken away still sees its own items through.
      requestsAtOnce: () => Math.ceil(Math.max(admission.slots, admission.taken) / bulkSize),
    };
  }

  private scopeFor(item: Item): Scope {
    return { parent: this.options.scope, item, total: this.options.total, outputs: {} };
  }

  /** Resolves once a checkpoint that is made from now on is durable. All who ask until it is made share the wait. */
  private awaitSave(): Promise<void> {
    const { records, context } = this;
    if (this.nextSave) return this.nextSave;
    const needed = (records.askedFor = ++records.added);
    this.saveIf(true);
    this.clock.notify();
    return (this.nextSave = this.clock
      .until(() => records.saved >= needed || this.interrupted())
      .then(() => {
        // The step goes by the interrupt alone.
        if (this.hasFailed) context.interrupt.fire();
      }));
  }

  /** Steps that shared a save go on one by one. Together they could keep the thread for longer than a worker may be silent. */
  private inTurnAfter(save: Promise<void>): Promise<void> {
    if (this.loop.policy.bulkSize) return save;
    return (this.lastTurn = Promise.all([this.lastTurn, save])
      .then(() => new Promise<void>(time.soon))
      .then(() => this.clock.until(() => this.interrupted() || this.hasYielded())));
  }

  /** A slow loop claims no item ahead: the wait costs it little, and a crash then leaves only those in flight unknown. */
  private claims(): Claim[] | undefined {
    const { claimedNode, driver, admission, finished } = this;
    if (!claimedNode) return undefined;
    const ahead =
      claimedNode.bulk || claimedNode.repeat === 'never'
        ? 0
        : Math.min(admission.window - driver.active.size, 4 * (finished[0] + finished[1] - 1));
    return claimsOn(claimedNode, [...driver.active.values(), ...driver.upcoming(Math.max(0, ahead))]);
  }

  private hasYielded(): boolean {
    if (this.isYielding) return false;
    const lateMs = ++this.asked % this.clockEvery ? -1 : time.elapsed() - this.yieldAt;
    if (lateMs < 0) return true;
    this.isYielding = true;
    const resume = (): void => {
      this.isYielding = false;
      this.yieldAt = time.elapsed() + YIELD_EVERY_MS;
      this.clock.notify();
    };
    const wasBlocked = lateMs > LONG_BLOCK_MS && time.elapsed() - this.turnedAt > LONG_BLOCK_MS;
    if (wasBlocked) time.after(Math.min(LONG_BLOCK_MS, lateMs / 10), resume);
    else time.soon(resume);
    return false;
  }

  private isStale(): boolean {
    this.turnedAt = time.elapsed();
    const hasStalled = !this.finished[0] && this.finished[1] > 1 && this.claimed.length > 0;
    this.finished = [0, hasStalled ? 0 : this.finished[0]];
    return hasStalled || this.records.saved < this.records.added || this.savedHold < this.context.holds.until;
  }

  /** One save is under way at a time, and the next covers all that finished meanwhile. */
  private saveIf(isDue: boolean): void {
    if (!isDue || this.hasFailed) return;
    this.isSaveDue = true;
    this.saving ??= this.saveAll();
  }

  /** Lets more items into the next save: those whose replies are in, or a whole window if that is quicker than a save. */
  private async gather(): Promise<void> {
    const { records, admission, saveMs } = this;
    const isEnough = (): boolean => records.askedFor > records.saved || admission.unsaved >= admission.window;
    if (2 * this.itemMs < saveMs) await this.clock.until(isEnough, Math.ceil(saveMs));
    await new Promise<void>(time.soon);
  }

  private async saveAll(): Promise<void> {
    const { records, admission } = this;
    try {
      while (this.isSaveDue) {
        await this.gather();
        const startedAt = time.elapsed();
        const [{ added, askedFor, saved }, { unsaved }] = [records, admission];
        this.savedHold = this.context.holds.until;
        this.nextSave = undefined;
        const claims = this.claims();
        const claimed = claims && !this.claimedNode!.bulk ? claims[0].ranges : [];
        // Until the server has answered, either checkpoint may be the one that it has.
        this.claimed = subtract(this.claimed, subtract(this.claimed, claimed));
        await this.options.publish({ ...(await this.checkpoint()), claims }, askedFor > saved);
        this.claimed = claimed;
        this.saveMs = smoothed(this.saveMs, Math.min(LONGEST_GATHERING_MS, time.elapsed() - startedAt));
        records.saved = added;
        admission.unsaved -= unsaved;
        this.isSaveDue =
          records.askedFor > added ||
          (admission.unsaved > 0 && admission.unsaved * 2 >= admission.window - admission.taken);
        this.clock.notify();
      }
    } catch (error) {
      this.hasFailed = true;
      this.driver.fail(error);
    }
    this.saving = undefined;
  }
}
