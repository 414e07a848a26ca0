import type { Pages } from '../../platform/values/collection';
import type { JournalState } from './loop-record';
import type { LoopDriver, Work } from './driver';
import type { LaneOrders, LaneProgress, LaneReport, Orders } from './orders';
import type { LoopNode } from '../plan';
import { countIn, subtract, toRanges, union, type Range } from './ranges';
import { canStop } from './spans';
import { runsAlone } from './suspicion';

/** A lane that shares its loop asks for about this much work at a time. */
const LEASE_MS = 2000;

export interface LaneHost {
  /** The work in some ranges, in order. It may end early, but not before its first page. */
  read(ranges: Range[], journal: JournalState): Pages<Work>;
  /**
   * Sends what `report` gives. A host that can hand in its records before it ends does that first, once the lane
   * is closing. The items that are backing off then go back to the loop, and take no more of the host's history.
   */
  send(report: () => LaneReport): Promise<void>;
  handsIn: boolean;
}

/** Runs the ranges that a loop grants, within the share of its limits that the loop allows. */
export class Lane {
  isClosing = false;
  /** How many grants it has taken. */
  private granted = 0;
  private mine!: LaneOrders;
  /** What it was granted and has not read yet. */
  private unread: Range[] = [];
  private lease = { count: 0, at: 0, reached: 0 };
  private sent?: LaneReport;
  private isDue: boolean;
  private hasEnded = false;

  /** A lane that is `shared` has others beside it, and leases its ranges bit by bit. */
  constructor(
    readonly name: string,
    private readonly shared: boolean,
    private readonly loop: LoopNode,
    private readonly driver: LoopDriver,
    private readonly host: LaneHost,
    private orders: Orders,
  ) {
    this.isDue = shared;
    this.adopt(orders);
  }

  /** Its latest report has had no answer yet. */
  get awaitsOrders(): boolean {
    return this.mine.heard < (this.sent?.number ?? 0);
  }

  /** There are items that it has not read, and may yet run. */
  get hasMore(): boolean {
    return this.unread.length > 0 || (this.shared && this.orders.hasMore);
  }

  /** A loop shares out requests, which for a bulk node are many items each. */
  private get itemsInSlot(): number {
    return runsAlone(this.orders.suspicion) ? 1 : (this.loop.policy.bulkSize ?? 1);
  }

  async run(): Promise<void> {
    const reporting = this.keepReporting().catch((error: unknown) => this.driver.fail(error));
    try {
      await this.driver.run(this.work());
    } finally {
      this.hasEnded = true;
      this.driver.admission.clock.notify();
      await reporting;
    }
  }

  follow(orders: Orders): void {
    if (orders.number > this.orders.number && orders.lanes[this.name]) this.adopt(orders);
  }

  /** Starts no more items, so that another lane can go on while this one sees its own through. */
  close(): void {
    this.isClosing = true;
    this.driver.close({ letsGo: this.host.handsIn });
  }

  /** Tells the loop how far it is, though it needs nothing. */
  reportSoon(): void {
    this.isDue = true;
    this.driver.admission.clock.notify();
  }

  get progress(): LaneProgress {
    const { successCount, errorCount, spent = 0, spans = [] } = this.driver.fold.state;
    return {
      succeeded: successCount,
      failed: errorCount,
      spent,
      spans: canStop(this.loop.policy) ? [...spans] : [],
    };
  }

  private adopt(orders: Orders): void {
    const { driver } = this;
    const { grant, busy = [], closing } = (this.mine = (this.orders = orders).lanes[this.name]);
    if (closing) this.close();
    if (grant && grant.number > this.granted && !this.isClosing) {
      this.granted = grant.number;
      this.unread = union(this.unread, grant.ranges);
      this.resize(countIn(grant.ranges));
    }
    driver.bound = orders.bound ?? Infinity;
    driver.waitFor(busy);
    driver.admission.holds.update({ paused: orders.paused, until: orders.heldUntil, by: orders.heldBy });
    const unit = this.itemsInSlot;
    driver.admission.allow({ ...this.mine, slots: this.mine.slots * unit, unit });
  }

  private async *work(): AsyncIterable<Work[]> {
    const { driver } = this;
    const hasWork = (): boolean => this.unread.length > 0 && !driver.isPastStop(this.unread[0][0]);
    const isDry = (): boolean => !this.orders.hasMore || this.unread.length > 0;
    const needsClosing = (): boolean => isDry() && this.shared && !this.host.handsIn && !this.isClosing;
    const isDone = (): boolean => driver.isEnding || (isDry() && driver.isIdle);
    for (;;) {
      await driver.admission.clock.until(() => hasWork() || isDone() || needsClosing());
      if (driver.isEnding || !hasWork()) break;
      const { granted } = this;
      for await (const page of this.host.read(this.unread, this.orders.journal)) {
        const read = subtract(this.unread, [[page.at(-1)!.index + 1, Infinity]]);
        // A grant that came meanwhile may lie before this page, which is then read again after it.
        if (this.granted !== granted) break;
        this.unread = subtract(this.unread, read);
        driver.admission.clock.notify();
        yield page;
        if (this.granted !== granted || !hasWork()) break;
      }
    }
    // Its slots may be of use to the others.
    if (needsClosing() && !driver.isIdle) this.close();
  }

  /** Sizes the next lease by how long the last one lasted. */
  private resize(count: number): void {
    const { lease } = this;
    const now = this.driver.admission.clock.now();
    const fitting = lease.at ? (lease.reached * LEASE_MS) / Math.max(1, now - lease.at) : count;
    this.lease = { count: Math.ceil(Math.min(fitting, count * 4)), at: now, reached: count };
  }

  /** It asks as it begins on the last of what it has, so that the answer is there in time. */
  private get wants(): number {
    if (!this.shared || this.isClosing || this.unread.length || !this.mine.slots) return 0;
    return Math.max(this.lease.count, 4 * this.driver.admission.slots, 16);
  }

  private get needs(): number {
    return Math.max(
      Math.ceil(this.driver.admission.taken / this.itemsInSlot),
      this.isClosing ? 0 : this.mine.slots,
    );
  }

  private hasNews(): boolean {
    const { sent, driver, mine, orders } = this;
    if (this.awaitsOrders) return false;
    // A lane that is not shared starts with its first grant.
    const hasNewGrant = this.granted > (sent?.granted ?? 1);
    return (
      this.isDue ||
      this.needs < mine.reserved ||
      (this.isClosing && !sent?.keeps) ||
      (this.shared ? this.wants > 0 && (hasNewGrant || !sent?.wants) : hasNewGrant) ||
      (driver.admission.isOutOfBudget &&
        (!sent?.isOutOfBudget || sent.progress.spent < (mine.budget ?? 0))) ||
      (this.shared && driver.fold.bound < (orders.bound ?? Infinity))
    );
  }

  /** One report is unanswered at a time, so that a busy lane does not flood its loop's history. */
  private async keepReporting(): Promise<void> {
    const { clock } = this.driver.admission;
    for (;;) {
      await clock.until(() => this.hasEnded || this.hasNews());
      if (this.hasEnded || (this.isClosing && this.driver.isIdle)) return;
      await this.host.send(() => this.report());
    }
  }

  private report(): LaneReport {
    const { fold, active, admission } = this.driver;
    this.isDue = false;
    const report: LaneReport = {
      lane: this.name,
      number: (this.sent?.number ?? 0) + 1,
      follows: this.orders.number,
      needs: this.needs,
      granted: this.granted,
      wants: this.wants,
      progress: this.progress,
      isOutOfBudget: admission.isOutOfBudget,
      pace: admission.heldPace,
    };
    if (this.isClosing) {
      report.keeps = union(toRanges(active.keys()), fold.state.spans!);
      report.busy = [...active.values()].flatMap(({ order }) => order ?? []);
    }
    return (this.sent = report);
  }
}
