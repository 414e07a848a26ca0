import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Keeper } from '../../keepers/kinds';
import { LEASE_MS, type Limits, type Share, type Usage } from '../../keepers/permits';
import type { Waiter } from '../connection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { Awaitable } from '../../platform/values/value';

/** A share is used for well less than the keeper holds it for us. */
const TRUSTED_MS = LEASE_MS * 0.6;
/** How long after its time a tick may still be used. More would let a second have over a tenth too many. */
const LATE_MS = 45;
const CLOCK_SAMPLES = 20;
const PAUSE_AFTER_ERROR_MS = 500;
const CLOSE_TIMEOUT_MS = 2000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface Queued {
  start(): void;
  fail(error: unknown): void;
}

/**
 * Keeps one worker's requests on a connection within its share of the limits. While it has requests it
 * reports to the keeper a few times a second, so no request needs a round trip of its own.
 */
export class Limiter {
  private readonly holder = randomUUID();
  private readonly queue = new Set<Queued>();
  private inFlight = 0;
  private timer?: NodeJS.Timeout;

  private slots: number;
  /** By the keeper's clock. Undefined if there is no rate. */
  private ticks?: { at: number; left: number }[];
  private usedUntil = 0;
  /** The keeper's clock less ours, by the quickest of the recent answers. */
  private skew = 0;
  private skews: number[] = [];
  private trustedUntil = Infinity;
  private heldUntil = 0;

  /** What has happened since the last report. */
  private lately = { since: 0, peak: 0, used: 0, wasted: 0, holdMs: 0 };
  private reporting?: Promise<void>;
  private wake?: () => void;
  private isClosed = false;

  /** With no keeper there are no limits, and only a 429 holds requests back. */
  constructor(
    private readonly limits: Limits,
    private readonly keeper?: Keeper<'permits'>,
  ) {
    this.slots = keeper ? 0 : Infinity;
  }

  admit(waiter: Waiter): Awaitable<() => void> {
    this.lately.peak = Math.max(this.lately.peak, this.inFlight + this.queue.size + 1);
    if (!this.queue.size && this.take(LATE_MS)) return this.release;
    const turn = new Promise<() => void>((resolve, reject) => {
      const queued: Queued = {
        start: () => (unlisten(), resolve(this.release)),
        fail: (error) => (this.queue.delete(queued), reject(error)),
      };
      this.queue.add(queued);
      const unlisten = waiter.onAbort(queued.fail);
    });
    this.keepReporting();
    if (this.queue.size === 1) this.startSome();
    return waiter.untimed(turn);
  }

  holdFor(ms: number): void {
    this.heldUntil = Math.max(this.heldUntil, performance.now() + ms);
    this.lately.holdMs = Math.max(this.lately.holdMs, ms);
    this.keepReporting();
    this.wake?.();
  }

  /** Gives its share back, so that the next command need not wait for the lease to run out. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.wake?.();
    await Promise.race([this.reporting, sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
  }

  private readonly release = (): void => {
    this.inFlight--;
    if (this.queue.size) this.startSome();
  };

  /** Takes a slot and a tick, if there are both. */
  private take(lateMs: number): boolean {
    const now = performance.now();
    if (this.inFlight >= this.slots || now < this.heldUntil || now > this.trustedUntil) return false;
    if (this.ticks) {
      this.dropTicksBefore(now + this.skew - lateMs);
      const [tick] = this.ticks;
      if (!tick || tick.at > now + this.skew) return false;
      this.usedUntil = tick.at;
      if (--tick.left === 0) this.ticks.shift();
    }
    this.lately.used++;
    this.inFlight++;
    return true;
  }

  private dropTicksBefore(time: number): void {
    while (this.ticks?.length && this.ticks[0].at < time) this.lately.wasted += this.ticks.shift()!.left;
  }

  private startSome(lateMs = LATE_MS): void {
    clearTimeout(this.timer);
    for (const queued of this.queue) {
      if (!this.take(lateMs)) break;
      this.queue.delete(queued);
      queued.start();
    }
    const now = performance.now();
    const nextAt = Math.max(this.heldUntil, this.ticks?.length ? this.ticks[0].at - this.skew : 0);
    // If it is not for a time that they wait, then a release or a new share will bring us back.
    const waitsForTime = this.inFlight < this.slots && now <= this.trustedUntil && this.ticks?.length !== 0;
    if (!this.queue.size || !waitsForTime) return;
    const waitMs = Math.min(Math.max(1, Math.ceil(nextAt - now)), LONGEST_TIMER_MS);
    this.timer = setTimeout(() => this.startSome(this.graceMs), waitMs).unref();
  }

  /** A request that was there in time should not lose a rare tick to a slow timer. */
  private get graceMs(): number {
    return Math.max(LATE_MS, 300 / (this.limits.perSecond ?? Infinity));
  }

  private keepReporting(): void {
    if (this.keeper) this.reporting ??= this.report(this.keeper);
  }

  private async report(keeper: Keeper<'permits'>): Promise<void> {
    for (;;) {
      const sentAt = performance.now();
      const usage = this.usage(sentAt);
      let againInMs = PAUSE_AFTER_ERROR_MS;
      try {
        const share = await keeper.send(usage);
        this.adopt(share, sentAt);
        againInMs = share.againInMs;
      } catch (cause) {
        const message = `the connection's limits cannot be shared out: ${messageOf(cause)}`;
        const error = new FanfoldError('CONNECTION', message, { transient: true, noEffect: true, cause });
        for (const queued of this.queue) queued.fail(error);
      }
      if (usage.wants) await this.pause(againInMs - (performance.now() - sentAt));
      else if (this.isClosed || (!this.queue.size && !this.lately.holdMs)) break;
    }
    this.reporting = undefined;
  }

  private pause(ms: number): Promise<void> | undefined {
    if (this.isClosed || this.lately.holdMs) return undefined;
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.max(ms, 50));
      this.wake = () => (clearTimeout(timer), resolve());
    });
  }

  private usage(now: number): Usage {
    this.dropTicksBefore(now + this.skew - this.graceMs);
    const { holder, limits, usedUntil, inFlight, queue } = this;
    const { since, peak, used, wasted, holdMs } = this.lately;
    this.lately = { since: now, peak: 0, used: 0, wasted: 0, holdMs: 0 };
    const wants = this.isClosed ? 0 : Math.max(peak, inFlight + queue.size);
    if (!wants) Object.assign(this, { slots: 0, ticks: undefined });
    const isHungry = !wasted && used + queue.size > 0;
    return {
      holder,
      ...limits,
      wants,
      holds: Math.max(inFlight, this.slots < Infinity ? this.slots : wants),
      pace: isHungry ? undefined : (1.5 * 1000 * used) / (now - since),
      usedUntil,
      holdMs,
    };
  }

  private adopt({ now, slots = Infinity, ticks, perTick, heldUntil }: Share, sentAt: number): void {
    this.skews = [...this.skews.slice(1 - CLOCK_SAMPLES), now - performance.now()];
    this.skew = Math.max(...this.skews);
    this.slots = slots;
    this.trustedUntil = sentAt + TRUSTED_MS;
    this.heldUntil = Math.max(this.heldUntil, heldUntil - this.skew);
    const begun = this.ticks?.filter(({ at }) => at === this.usedUntil) ?? [];
    const unused = (at: number): boolean => at > this.usedUntil && at >= now - this.graceMs;
    this.ticks = ticks && [...begun, ...ticks.filter(unused).map((at) => ({ at, left: perTick }))];
    this.startSome(this.graceMs);
  }
}
