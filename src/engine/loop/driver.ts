import type { Pages } from '../../platform/values/collection';
import type { Awaitable } from '../../platform/values/value';
import type { Admission, Start } from './admission';
import { summarize, type Fold, type Summary } from './fold';
import { unstartedOutcome, withUndo, type Undone } from '../outcome';
import type { Dispatch, LoopNode, LoopPolicy } from '../plan';
import { retryDelay } from '../retry';
import type { Item, Outcome } from '../run';
import { Sequences } from './sequences';
import { beginUndo, isUndoing } from '../steps';

/** An item to run, or one that has a final record already: from before a crash, or from the run under repair. */
export type Work = Item | { index: number; known: Summary };

/** A host keeps `item.steps` up to date as it runs an item. */
export interface LoopHost {
  /**
   * Makes the item's next attempt, in `waitMs`. A host may make several, if it follows the same policy.
   * Undefined means that the item was interrupted, or else that it `isWaiting`.
   */
  attempt(item: Item, waitMs: number): Awaitable<Outcome | undefined>;
  /** Undoes the steps that are marked for it. Undefined if that was interrupted. */
  undo(item: Item): Promise<Undone | undefined>;
  /** Adds to the journal. Without an outcome the item is unfinished, and its record is one to go on from. */
  record(item: Item, outcome?: Outcome): void;
  interrupted(): boolean;
}

export function dispatchFor({ dispatch, chunkAbove = Infinity }: LoopPolicy, total: number): Dispatch {
  return total > chunkAbove ? 'chunk' : dispatch;
}

/** Starts items in the order given, retries them, and feeds their outcomes to the fold. */
export class LoopDriver {
  /** The items that have begun and not ended, by index. */
  readonly active = new Map<number, Item>();
  readonly sequences = new Sequences();
  /** No item from this index on has been started. */
  reached = 0;
  /** A stop that is certain from items which ran elsewhere. */
  bound = Infinity;
  /** It has read items that it has not started yet. */
  hasItemsAtHand = false;
  /** The page of work that it is starting, and how far it is. */
  private reading = { page: [] as Work[], at: 0 };
  private isClosed = false;
  private letsGo = false;
  private followed = 0;
  private broken?: { error: unknown };

  constructor(
    private readonly loop: LoopNode,
    readonly fold: Fold,
    readonly admission: Admission,
    private readonly host: LoopHost,
  ) {}

  /** Ends when nothing is in flight and either the work is spent, a stop is certain, or it is closed. */
  async run(work: Pages<Work>): Promise<void> {
    try {
      await this.startAll(work);
    } catch (error) {
      this.fail(error);
    }
    if (this.followed) await this.admission.clock.until(() => !this.followed);
    if (this.broken) throw this.broken.error;
  }

  /** Starts no further item. With `letsGo`, those that wait for another attempt are left to their records. */
  close({ letsGo }: { letsGo: boolean }): void {
    this.isClosed = true;
    this.letsGo ||= letsGo;
    this.admission.clock.notify();
  }

  fail(error: unknown): void {
    this.broken ??= { error };
    this.admission.clock.notify();
  }

  get isIdle(): boolean {
    return !this.followed && !this.sequences.waiting;
  }

  get isEnding(): boolean {
    return this.isClosed || this.broken !== undefined || this.host.interrupted();
  }

  /** Says which values of `inOrderBy` have an item in flight elsewhere. */
  waitFor(orders: string[]): void {
    for (const item of this.sequences.setBusyElsewhere(orders)) void this.follow(item, 'item');
    this.admission.clock.notify();
  }

  /** The items that it will start next, as far as it has read them. */
  upcoming(count: number): Item[] {
    const { page, at } = this.reading;
    return page.slice(at, at + count).filter((work): work is Item => !('known' in work));
  }

  isPastStop(index: number): boolean {
    return index > this.fold.bound || index > this.bound;
  }

  private async startAll(work: Pages<Work>): Promise<void> {
    const { admission, sequences } = this;
    for await (const page of work) {
      this.hasItemsAtHand = true;
      const reading = (this.reading = { page, at: 0 });
      for (; reading.at < page.length; reading.at++) {
        const next = page[reading.at];
        const isMoot = (): boolean => this.isEnding || this.isPastStop(next.index);
        if (!('known' in next)) {
          if (sequences.isFull) await admission.clock.until(() => !sequences.isFull || isMoot());
          while (!isMoot() && !admission.admits('item')) await admission.wait('item', isMoot);
        }
        if (isMoot()) break;
        if ('known' in next) this.fold.add(next.known);
        else if (next.fault) this.settle(next, unstartedOutcome(this.loop, next.index, next.fault));
        else if (next.order === undefined || sequences.enter(next)) this.start(next);
      }
      this.hasItemsAtHand = false;
      if (this.isEnding) return;
    }
  }

  /** An item that ends at once costs no promise. */
  private start(item: Item): void {
    this.reached = Math.max(this.reached, item.index + 1);
    if (item.made || item.isWaiting || item.order !== undefined || isUndoing(item))
      return void this.follow(item);
    const first = this.host.attempt(item, this.admission.claim());
    if (first instanceof Promise || first?.error || item.isWaiting) void this.follow(item, undefined, first);
    else this.settle(item, first);
  }

  /** Holds a slot until the item has ended, and after it those that waited for it. */
  private async follow(first: Item, asks?: Start, attempt?: Awaitable<Outcome | undefined>): Promise<void> {
    const { admission, active, sequences } = this;
    let hasSlot = false;
    this.followed++;
    try {
      for (let item: Item | undefined = first; item; item = sequences.leave(item)) {
        const { index } = item;
        const isMoot = (): boolean => this.isEnding || this.isPastStop(index);
        while (asks && !isMoot() && !admission.admits(asks)) await admission.wait(asks, isMoot);
        if (asks && isMoot()) continue;
        if (!hasSlot) admission.taken++;
        hasSlot = true;
        active.set(index, item);
        let outcome: Outcome | undefined;
        try {
          outcome = await this.finish(item, attempt);
        } finally {
          active.delete(index);
        }
        this.settle(item, outcome);
        [asks, attempt] = ['next', undefined];
      }
    } catch (error) {
      this.fail(error);
    }
    if (hasSlot) admission.taken--;
    this.followed--;
    admission.clock.notify();
  }

  /** Takes an item through its attempts and its undo. Undefined if it is left unfinished. */
  private async finish(item: Item, begun?: Awaitable<Outcome | undefined>): Promise<Outcome | undefined> {
    const { admission, host, loop } = this;
    const { clock } = admission;
    const isPointless = (): boolean =>
      this.letsGo || !!this.broken || host.interrupted() || (this.isPastStop(item.index) && !item.isWaiting);

    if (!begun && isUndoing(item)) {
      const undone = await host.undo(item);
      if (!undone || undone.error) return undone && unstartedOutcome(loop, item.index, undone.error!);
    }
    let outcome: Outcome | undefined;
    for (; ; begun = undefined) {
      const resumes = !begun && item.isWaiting;
      if (!begun && (item.made || resumes)) {
        const start = resumes ? 'request' : 'retry';
        const delay = (item.dueAt ?? 0) - clock.now();
        if (delay > 0) await clock.until(isPointless, delay);
        while (!isPointless() && !admission.admits(start)) await admission.wait(start, isPointless);
        if (isPointless()) {
          if (outcome && this.isPastStop(item.index)) break;
          return undefined;
        }
      }
      if (resumes) item.isWaiting = undefined;
      const startedAt = clock.now();
      admission.running++;
      try {
        outcome = await (begun ?? host.attempt(item, resumes ? 0 : admission.claim()));
      } finally {
        admission.running--;
      }
      if (outcome?.runs.some((run) => run.crowded)) admission.noteRefusal();
      else if (outcome) admission.noteAttempt(startedAt);
      if (!outcome && item.isWaiting) {
        host.record(item);
        continue;
      }
      if (outcome && item.since) outcome = { ...outcome, durationMs: clock.now() - item.since };
      if (!outcome?.error) return outcome;
      const delay = retryDelay(loop.policy.itemRetry, outcome.fatal, outcome.attempts, clock.random);
      if (delay === undefined) break;
      item.made = outcome.attempts;
      item.since ??= clock.now() - outcome.durationMs;
      item.dueAt = clock.now() + delay;
      host.record(item);
      clock.notify();
    }
    if (!beginUndo(loop, item)) return outcome;
    const undone = await host.undo(item);
    return undone && withUndo(outcome, undone);
  }

  private settle(item: Item, outcome: Outcome | undefined): void {
    this.host.record(item, outcome);
    if (!outcome) return;
    this.fold.add(summarize(outcome));
    if (outcome.cost) this.admission.spent = this.fold.state.spent!;
  }
}
