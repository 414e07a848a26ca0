import type { Pages } from '../values/collection';
import type { Awaitable } from '../values/value';
import type { Clock } from './clock';
import { digestOf, type Digest, type Fold } from './fold';
import { awaitSlot, claimSlot, nextSlot, type Pace } from './pace';
import type { Dispatch, LoopPolicy } from './plan';
import { retryDelay } from './retry';
import type { Item, Outcome } from './run';

/** How far items may run ahead of the oldest unfinished one. It bounds the fold's memory. */
const MOST_AHEAD = 10_000;

/** An item to run, or one that has run already: before a crash, or in the run that this one repairs. */
export type Entry = Item | { index: number; known: Digest };

export interface LoopHost {
  readonly clock: Clock;
  /** For a host whose timers are slow: it is handed an item this long before its slot, and waits out the rest. */
  readonly leadMs?: number;
  /**
   * Makes the item's next attempt, after `made` earlier ones. A host may make several, if it follows the
   * same policy. Undefined means that the item was interrupted.
   */
  attempt(item: Item, made: number, waitMs?: number): Awaitable<Outcome | undefined>;
  record(item: Item, outcome: Outcome): void;
  /** False holds back the next item for now. */
  ready(inFlight: number, item: Item): boolean;
  /** No further item is to start. Those in flight finish, unless the host interrupts them. */
  closing(): boolean;
  interrupted(): boolean;
}

export function dispatchFor({ dispatch, chunkAbove = Infinity }: LoopPolicy, total: number): Dispatch {
  return total > chunkAbove ? 'chunk' : dispatch;
}

/** Starts a loop's items in index order, retries them, and feeds their outcomes to the fold. */
export class LoopDriver {
  inFlight = 0;
  /** Every item below this index has been started. */
  reached = 0;
  private broken?: { error: unknown };

  constructor(
    private readonly policy: LoopPolicy,
    private readonly fold: Fold,
    private readonly pace: Pace,
    private readonly host: LoopHost,
  ) {}

  /** Ends when nothing is in flight and either the entries are spent, a stop is certain, or the host closes. */
  async run(entries: Pages<Entry>): Promise<void> {
    try {
      await this.startAll(entries);
    } catch (error) {
      this.broken ??= { error };
    }
    if (this.inFlight) await this.host.clock.until(() => !this.inFlight);
    if (this.broken) throw this.broken.error;
  }

  private async startAll(entries: Pages<Entry>): Promise<void> {
    for await (const page of entries) {
      for (const entry of page) {
        if ('known' in entry) {
          if (!this.isNear(entry)) await this.host.clock.until(() => this.isNear(entry) || this.ends(entry));
          if (this.ends(entry)) return;
          this.fold.add(entry.known);
        } else {
          while (!this.ends(entry) && !this.mayStart(entry)) await this.awaitTurn(entry);
          if (this.ends(entry)) return;
          this.start(entry);
        }
      }
      if (this.host.closing() || this.fold.state.stop) return;
    }
  }

  private ends({ index }: Entry): boolean {
    return this.broken !== undefined || this.host.closing() || !this.fold.admits(index);
  }

  private isNear({ index }: Entry): boolean {
    return index - this.fold.state.next < MOST_AHEAD;
  }

  private hasRoom(item: Item): boolean {
    return (
      this.inFlight < this.policy.concurrency && this.isNear(item) && this.host.ready(this.inFlight, item)
    );
  }

  private mayStart(item: Item): boolean {
    const slot = nextSlot(this.pace);
    return this.hasRoom(item) && (!slot || slot <= this.host.clock.now() + (this.host.leadMs ?? 0));
  }

  private awaitTurn(item: Item): Promise<void> {
    const { clock, leadMs = 0 } = this.host;
    if (!this.hasRoom(item)) return clock.until(() => this.ends(item) || this.hasRoom(item));
    // Waking late enough for several slots to be in reach saves timers.
    const waitMs = Math.max(1, Math.ceil(nextSlot(this.pace) - leadMs / 2 - clock.now()));
    return clock.until(() => this.ends(item) || (leadMs > 0 && this.mayStart(item)), waitMs);
  }

  /** Claims the next slot, and says how far off it is. */
  private claim(): number {
    const { ratePerSecond } = this.policy;
    if (!ratePerSecond && !this.pace.heldUntil) return 0;
    const now = this.host.clock.now();
    return Math.ceil(claimSlot(this.pace, ratePerSecond, now) - now);
  }

  private start(item: Item): void {
    this.reached = item.index + 1;
    const first = this.host.attempt(item, 0, this.claim());
    if (!(first instanceof Promise) && !first?.error) return this.settle(item, first);
    this.inFlight++;
    void this.follow(item, first);
  }

  private async follow(item: Item, first: Awaitable<Outcome | undefined>): Promise<void> {
    try {
      const outcome = await first;
      this.settle(item, outcome?.error ? await this.retry(item, outcome) : outcome);
    } catch (error) {
      this.broken ??= { error };
    }
    this.inFlight--;
    this.host.clock.notify();
  }

  private async retry(item: Item, failed: Outcome): Promise<Outcome | undefined> {
    const { host } = this;
    const { clock } = host;
    const pointless = (): boolean => host.interrupted() || !this.fold.admits(item.index) || !!this.broken;
    const startedAt = clock.now() - failed.durationMs;

    for (let outcome = failed; ;) {
      this.obeyRetryAfter(outcome);
      const delay = retryDelay(this.policy.itemRetry, outcome.fatal, outcome.attempts, clock.random);
      if (delay === undefined) return outcome;
      if (delay) await clock.until(pointless, delay);
      if (!pointless()) await awaitSlot(this.pace, this.policy.ratePerSecond, clock, pointless);
      if (pointless()) return this.fold.admits(item.index) ? undefined : outcome;

      const next = await host.attempt(item, outcome.attempts);
      if (!next) return undefined;
      outcome = { ...next, durationMs: clock.now() - startedAt };
    }
  }

  /** A 429 speaks for the whole API, so it holds back the other items too. */
  private obeyRetryAfter({ runs }: Outcome): void {
    for (const { error } of runs) {
      if (error?.code !== 'HTTP_429' || !error.retryAfterMs) continue;
      this.pace.heldUntil = Math.max(this.pace.heldUntil, this.host.clock.now() + error.retryAfterMs);
    }
  }

  private settle(item: Item, outcome: Outcome | undefined): void {
    if (!outcome) return;
    this.host.record(item, outcome);
    this.fold.add(digestOf(outcome));
  }
}
