import type { Pace } from '../../engine/loop/admission';
import { summarize } from '../../engine/loop/fold';
import type { Work } from '../../engine/loop/driver';
import type { LoopPolicy } from '../../engine/plan';
import { retryDelay } from '../../engine/retry';
import type { Item, Outcome } from '../../engine/run';
import { workflowClock as clock } from '../clock';
import type { OrderedFold } from './fold';

const MOST_AHEAD = 10_000;
const LEAD_MS = 600;
const TIMER_SLACK_MS = 10;

interface Host {
  attempt(item: Item, made: number, waitMs?: number): Promise<Outcome | undefined>;
  record(item: Item, outcome: Outcome): void;
  ready(): boolean;
  closing(): boolean;
  interrupted(): boolean;
}

/** Starts a segment's items in index order, and retries them. */
export class Driver {
  inFlight = 0;
  reached = 0;
  private broken?: { error: unknown };

  constructor(
    private readonly policy: LoopPolicy,
    private readonly fold: OrderedFold,
    private readonly pace: Pace,
    private readonly host: Host,
  ) {}

  async run(entries: AsyncIterable<Work[]>): Promise<void> {
    try {
      await this.startAll(entries);
    } catch (error) {
      this.broken ??= { error };
    }
    if (this.inFlight) await clock.until(() => !this.inFlight);
    if (this.broken) throw this.broken.error;
  }

  private async startAll(entries: AsyncIterable<Work[]>): Promise<void> {
    for await (const page of entries) {
      for (const entry of page) {
        if ('known' in entry) {
          if (!this.isNear(entry)) await clock.until(() => this.isNear(entry) || this.ends(entry));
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

  private ends({ index }: Work): boolean {
    return this.broken !== undefined || this.host.closing() || !this.fold.admits(index);
  }

  private isNear({ index }: Work): boolean {
    return index - this.fold.state.next < MOST_AHEAD;
  }

  private hasRoom(item: Item): boolean {
    return this.inFlight < this.policy.concurrency && this.isNear(item) && this.host.ready();
  }

  private mayStart(item: Item): boolean {
    const slot = this.nextSlot();
    return this.hasRoom(item) && (!slot || slot <= clock.now() + LEAD_MS);
  }

  private awaitTurn(item: Item): Promise<void> {
    if (!this.hasRoom(item)) return clock.until(() => this.ends(item) || this.hasRoom(item));
    const waitMs = Math.max(1, Math.ceil(this.nextSlot() - LEAD_MS / 2 - clock.now()));
    return clock.until(() => this.ends(item) || this.mayStart(item), waitMs);
  }

  private claim(): number {
    const { ratePerSecond } = this.policy;
    if (!ratePerSecond && !this.pace.heldUntil) return 0;
    const now = clock.now();
    return Math.ceil(this.claimSlot(now) - now);
  }

  private nextSlot(): number {
    return Math.max(this.pace.nextStartAt, this.pace.heldUntil);
  }

  private claimSlot(now: number): number {
    const { pace, policy } = this;
    const slot = Math.max(now, this.nextSlot());
    if (policy.ratePerSecond) {
      const spacing = 1000 / policy.ratePerSecond;
      const isOnGrid = slot - pace.nextStartAt <= Math.max(spacing / 2, TIMER_SLACK_MS);
      pace.nextStartAt = (isOnGrid ? pace.nextStartAt : slot) + spacing;
    }
    return slot;
  }

  private async awaitSlot(isPointless: () => boolean): Promise<void> {
    do {
      const waitMs = this.claimSlot(clock.now()) - clock.now();
      if (waitMs > 0) await clock.until(isPointless, Math.ceil(waitMs));
    } while (clock.now() < this.pace.heldUntil && !isPointless());
  }

  private start(item: Item): void {
    this.reached = item.index + 1;
    const first = this.host.attempt(item, 0, this.claim());
    this.inFlight++;
    void this.follow(item, first);
  }

  private async follow(item: Item, first: Promise<Outcome | undefined>): Promise<void> {
    try {
      const outcome = await first;
      this.settle(item, outcome?.error ? await this.retry(item, outcome) : outcome);
    } catch (error) {
      this.broken ??= { error };
    }
    this.inFlight--;
  }

  private async retry(item: Item, failed: Outcome): Promise<Outcome | undefined> {
    const { host } = this;
    const pointless = (): boolean => host.interrupted() || !this.fold.admits(item.index) || !!this.broken;
    const startedAt = clock.now() - failed.durationMs;

    for (let outcome = failed; ;) {
      this.obeyRetryAfter(outcome);
      const delay = retryDelay(this.policy.itemRetry, outcome.fatal, outcome.attempts, clock.random);
      if (delay === undefined) return outcome;
      if (delay) await clock.until(pointless, delay);
      if (!pointless()) await this.awaitSlot(pointless);
      if (pointless()) return this.fold.admits(item.index) ? undefined : outcome;

      const next = await host.attempt(item, outcome.attempts);
      if (!next) return undefined;
      outcome = { ...next, durationMs: clock.now() - startedAt };
    }
  }

  private obeyRetryAfter({ runs }: Outcome): void {
    for (const { error } of runs) {
      if (error?.code !== 'HTTP_429' || !error.retryAfterMs) continue;
      this.pace.heldUntil = Math.max(this.pace.heldUntil, clock.now() + error.retryAfterMs);
    }
  }

  private settle(item: Item, outcome: Outcome | undefined): void {
    if (!outcome) return;
    this.host.record(item, outcome);
    this.fold.add(summarize(outcome));
  }
}
