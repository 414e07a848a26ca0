import type { Checkpoint } from '../engine/checkpoint';
import { Fold } from '../engine/fold';
import { LoopDriver, type LoopHost } from '../engine/loop';
import type { LoopNode } from '../engine/plan';
import { itemsOf, type Item, type Outcome, type Scope } from '../engine/run';
import { CheckpointWriter } from '../journal/checkpoint-writer';
import type { Awaitable } from '../values/value';
import type { Surroundings } from './call';
import { SystemClock } from './clock';
import type { Opening } from './open-loop';
import { entriesOf } from './source';

/** Items that never wait would keep the event loop from heartbeats, and from writing checkpoints meanwhile. */
const YIELD_EVERY_MS = 4;
/** Reading the clock is a measurable part of a quick item. */
const CLOCK_EVERY_ITEMS = 8;
/** Where repeating an item is invisible, saving is only a matter of memory and of the live view. */
const LOOSE_WINDOW = 16_384;
const SAVE_EVERY_MS = 100;

export interface DirectLoopOptions {
  attempt(scope: Scope, made: number): Awaitable<Outcome | undefined>;
  /** Makes a checkpoint durable. Without it the loop lives and dies with its activity. */
  publish?(checkpoint: Checkpoint, driver: LoopDriver): Promise<void>;
  /** The most items that may be in flight or finished but unpublished, counting this one. */
  window?(item: Item): number | undefined;
  closing?(): boolean;
  /** True holds back the next item. It is asked again ten times a second. */
  isPaused?(): boolean;
}

/** Runs a loop's items inside an activity: a chunk of an outer loop, or the whole of an inner one. */
export class DirectLoop implements LoopHost {
  readonly clock = new SystemClock();
  readonly driver: LoopDriver;
  private readonly fold: Fold;
  private readonly pace: Checkpoint['pace'];
  private recorded = 0;
  private saved = 0;
  private saving?: Promise<void>;
  private saveAgain = false;
  private broken?: { error: unknown };
  private yieldAt = performance.now() + YIELD_EVERY_MS;
  private yielding = false;

  private constructor(
    private readonly around: Surroundings,
    private readonly loop: LoopNode,
    private readonly scope: Scope,
    private readonly opening: Opening,
    private readonly writer: CheckpointWriter,
    private readonly options: DirectLoopOptions,
  ) {
    this.fold = new Fold(loop, structuredClone(opening.checkpoint.fold));
    this.pace = itemsOf(scope).length ? around.job.paceOf(loop) : { ...opening.checkpoint.pace };
    this.driver = new LoopDriver(loop.policy, this.fold, this.pace, this);
  }

  static async open(
    around: Surroundings,
    loop: LoopNode,
    scope: Scope,
    opening: Opening,
    options: DirectLoopOptions,
  ): Promise<DirectLoop> {
    const { services, plan } = around.job;
    const writer = await CheckpointWriter.open(
      services.store,
      loop,
      plan.outline.historyDetail,
      opening.checkpoint,
    );
    return new DirectLoop(around, loop, scope, opening, writer, options);
  }

  /** Gives the last checkpoint, which has not been published. */
  async run(): Promise<Checkpoint> {
    const { source, checkpoint } = this.opening;
    const unlisten = this.around.interrupt.listen(() => this.clock.notify());
    const timer = setInterval(() => {
      // Asking keeps the answer fresh for when a slow item ends.
      this.options.isPaused?.();
      this.save();
    }, SAVE_EVERY_MS);
    try {
      await this.driver.run(
        entriesOf(this.around.job.services.store, source, checkpoint.journal, checkpoint.fold.next),
      );
    } finally {
      clearInterval(timer);
      unlisten();
      await this.saving;
    }
    if (this.broken) throw this.broken.error;
    return this.writer.checkpoint(this.fold.state, this.pace, { final: true });
  }

  attempt(item: Item, made: number): Awaitable<Outcome | undefined> {
    return this.options.attempt(
      { parent: this.scope, item, total: this.opening.source.items.length, outputs: {} },
      made,
    );
  }

  record(item: Item, outcome: Outcome): void {
    this.writer.add(item, outcome);
    this.recorded++;
    this.around.job.services.countItem?.(this.loop.name, outcome.error !== undefined);
    if (this.options.window?.(item) || this.recorded - this.saved >= LOOSE_WINDOW / 4) this.save();
  }

  ready(inFlight: number, item: Item): boolean {
    if (this.options.isPaused?.()) return false;
    if (inFlight + this.recorded - this.saved >= (this.options.window?.(item) ?? LOOSE_WINDOW)) return false;
    if (!this.yielding && (item.index % CLOCK_EVERY_ITEMS || performance.now() < this.yieldAt)) return true;
    if (!this.yielding) {
      this.yielding = true;
      setImmediate(() => {
        this.yielding = false;
        this.yieldAt = performance.now() + YIELD_EVERY_MS;
        this.clock.notify();
      });
    }
    return false;
  }

  closing(): boolean {
    return this.interrupted() || (this.options.closing?.() ?? false);
  }

  interrupted(): boolean {
    return this.around.interrupt.fired || this.broken !== undefined;
  }

  /** One save is under way at a time, and the next covers all that finished meanwhile. */
  private save(): void {
    this.saveAgain = true;
    this.saving ??= this.saveAll();
  }

  private async saveAll(): Promise<void> {
    try {
      while (this.saveAgain && !this.broken) {
        // This lets the replies that arrived together be saved together.
        await new Promise(setImmediate);
        this.saveAgain = false;
        const { recorded } = this;
        const checkpoint = await this.writer.checkpoint(this.fold.state, this.pace);
        await this.options.publish?.(checkpoint, this.driver);
        this.saved = recorded;
        this.clock.notify();
      }
    } catch (error) {
      this.broken = { error };
      this.clock.notify();
    }
    this.saving = undefined;
  }
}
