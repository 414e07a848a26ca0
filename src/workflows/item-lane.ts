import { CancellationScope, condition, metricMeter, sleep, workflowInfo } from '@temporalio/workflow';
import { Admission, Holds } from '../engine/loop/admission';
import { firstCheckpoint, type Checkpoint } from '../engine/loop/checkpoint';
import { Fold } from '../engine/loop/fold';
import { Lane } from '../engine/loop/lane';
import { LoopDriver, type LoopHost, type Work } from '../engine/loop/driver';
import type { JournalState } from '../engine/loop/loop-record';
import type { LaneReport } from '../engine/loop/orders';
import type { Undone } from '../engine/outcome';
import { subtract, type Range } from '../engine/loop/ranges';
import type { Item, Outcome } from '../engine/run';
import { ITEMS_METRIC, type LaneInput, type LaneMessage } from '../protocol/loop';
import { guarded, local, type Guarded } from './proxies';
import { workflowClock } from './clock';
import { causeOf } from './failures';
import { attemptItem, itemScope, type ItemContext } from './item-attempt';
import { hasWrites } from '../engine/plan';

// One workflow task's commands must fit in 4 MB.
const PAGES_IN_A_TASK = 8;
const BYTES_IN_A_TASK = 512 * 1024;

/** A server fires only a few timers a second for one workflow, so under a rate limit items wait for themselves. */
const LEAD_MS = 600;

/** A lane whose items are activities or child workflows. When its history is long it closes, and another goes on. */
export class ItemLane implements LoopHost {
  readonly lane: Lane;
  private readonly driver: LoopDriver;
  /** The records that are not handed in yet, by index. */
  private readonly records = new Map<number, [Item, Outcome?]>();
  private readonly untouched = new WeakSet<Item>();
  private readonly counter = metricMeter.createCounter(ITEMS_METRIC);
  /** Each child is given the loop's plan. */
  private readonly bytesOfAStart: number;
  private task = { at: 0, bytes: 0 };
  private pages = 0;
  private hasAttempted = false;
  private hasLostItems?: true;

  constructor(
    private readonly input: LaneInput,
    private readonly context: ItemContext,
    private readonly send: (message: LaneMessage) => Promise<void>,
    private readonly onOutcome: () => void = () => {},
  ) {
    const { name, shared, others, pace, orders, opened } = input;
    const { loop } = context;
    const isReady = (): boolean => this.thisTask().bytes < BYTES_IN_A_TASK;
    const admission = new Admission(workflowClock, new Holds(), {
      pace: { ...pace },
      leadMs: LEAD_MS,
      isReady,
    });
    this.bytesOfAStart = JSON.stringify([opened.scope, opened.dispatch === 'child' && loop]).length;
    this.driver = new LoopDriver(loop, new Fold(loop, undefined, others), admission, this);
    const host = { handsIn: true, read: this.read.bind(this), send: this.report.bind(this) };
    this.lane = new Lane(name, shared, loop, this.driver, host, orders);
  }

  /** Gives its last message. */
  async run(): Promise<LaneMessage> {
    const { driver, lane } = this;
    const end: LaneMessage['end'] = {};
    // However short a history is to be, each lane makes an attempt or passes over a page.
    const hasMoved = (): boolean => this.hasAttempted || (this.pages > 1 && driver.isIdle);
    void condition(() => workflowInfo().continueAsNewSuggested && hasMoved()).then(() => lane.close());
    await lane.run().catch((error: unknown) => (end.failure = causeOf(error)));
    // Even if the engine has failed, a retry must know what has finished.
    const checkpoint = await this.handIn().catch((error: unknown) => void (end.failure ??= causeOf(error)));
    return { lane: lane.name, checkpoint, end: { ...end, hasLostItems: this.hasLostItems } };
  }

  async attempt(item: Item, waitMs: number): Promise<Outcome | undefined> {
    const { slots, pace } = this.driver.admission;
    const task = this.thisTask();
    this.hasAttempted = true;
    const wasReady = task.bytes < BYTES_IN_A_TASK;
    task.bytes += this.bytesOfAStart + JSON.stringify(item).length;
    if (wasReady && task.bytes >= BYTES_IN_A_TASK) void sleep(1, { summary: 'Yield' });
    const { outcome, steps, isUntouched, waiting } = await this.cancellable(() =>
      attemptItem(this.context, item, {
        waitMs: waitMs || undefined,
        ratePerSecond: pace.ratePerSecond,
        slots,
      }),
    );
    Object.assign(item, { steps }, waiting);
    if (isUntouched && !item.made && !item.hasBegun) this.untouched.add(item);
    return outcome;
  }

  async undo(item: Item): Promise<Undone | undefined> {
    const { job, loop, outermost } = this.context;
    const task = { job, node: loop.name, scope: itemScope(this.context, item), outermost };
    const options: Guarded = {
      summary: `Undo ${loop.name} [${item.index}]`,
      tries: { made: 0, lost: 0, steps: item.steps },
    };
    const result = await this.cancellable(() =>
      guarded(options, (activities, tries) => activities.undoItem(task, tries)),
    );
    item.steps = (result ?? options.tries!).steps;
    return result;
  }

  record(item: Item, outcome?: Outcome): void {
    if (!outcome && this.untouched.has(item)) return;
    // The journal's writer counts revisions on its own copy, and a lane may hand one item in twice.
    if (!outcome) Object.assign(item, { hasBegun: true, revision: (item.revision ?? 0) + 1 });
    this.records.set(item.index, outcome ? [item, outcome] : [item]);
    if (!outcome) return;
    this.counter.add(1, { loop: this.context.loop.name, status: outcome.error ? 'failed' : 'completed' });
    this.onOutcome();
  }

  hold(until: number, by?: string): void {
    this.driver.admission.holds.update({ until, by });
  }

  interrupted(): boolean {
    return this.context.items.consideredCancelled;
  }

  private async cancellable<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await new CancellationScope({ cancellable: true, parent: this.context.items }).run(work);
    } catch (error) {
      // What the item has sent is in no record now.
      if (hasWrites(this.context.loop)) this.hasLostItems = true;
      throw error;
    }
  }

  private thisTask(): ItemLane['task'] {
    const at = workflowInfo().historyLength;
    return this.task.at === at ? this.task : (this.task = { at, bytes: 0 });
  }

  private async *read(ranges: Range[], journal: JournalState): AsyncIterable<Work[]> {
    const { job, node, opened } = this.input;
    for (let unread = ranges; unread.length;) {
      // Items that a retry passes over start nothing, so nothing else would end a task before it is too large.
      if (++this.pages % PAGES_IN_A_TASK === 0) await sleep(1, { summary: 'Yield' });
      const page = await local(`Read items from ${unread[0][0]}`).readWork(
        { job, node },
        opened,
        unread,
        journal,
      );
      unread = subtract(unread, [[0, page.at(-1)!.index + 1]]);
      yield page;
    }
  }

  private async report(make: () => LaneReport): Promise<void> {
    const { name: lane, isClosing } = this.lane;
    const saving = isClosing ? this.handIn() : undefined;
    const report = make();
    await this.send({ lane, report, checkpoint: await saving });
  }

  /** Moves the records that it has gathered from its history into a journal. It takes them before its first `await`. */
  private async handIn(): Promise<Checkpoint | undefined> {
    const { job, node } = this.input;
    const { fold, admission } = this.driver;
    const sum = fold.handOver();
    const records = [...this.records.values()];
    this.records.clear();
    if (!records.length && !sum.spans!.length) return undefined;
    try {
      const start = { ...firstCheckpoint(), fold: sum, pace: admission.pace };
      return (await local('Save outcomes').saveOutcomes(job, node, start, records)).checkpoint;
    } catch (error) {
      this.hasLostItems = true;
      throw error;
    }
  }
}
