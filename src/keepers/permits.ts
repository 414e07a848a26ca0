import type { Kept } from './kept';

/** A holder that has been silent for this long is dead, and its share is free again. */
export const LEASE_MS = 10_000;
/** A live holder reports more often than this, or than three of its gaps. */
const SILENCE_MS = 3000;
/** Ticks are dealt at least this far ahead, so that no holder runs out between two reports. */
const HORIZON_MS = 1000;
/** With fewer slots than holders, each has one for about this long, or for four gaps. */
const TURN_MS = 2000;
/** Temporal lets a workflow have ten updates in flight, so the more holders there are, the less often each reports. */
const GAP_MS = { alone: 500, least: 250, forEachHolder: 30, most: 2000 };
const TICKS_A_SECOND = 100;

export interface Limits {
  concurrency?: number;
  perSecond?: number;
}

/** What one worker says of its use of a connection, a few times a second. */
export interface Usage extends Limits {
  holder: string;
  /** How many requests it could have in flight. With 0, it gives back all that it has. */
  wants: number;
  /** The most that it may have in flight until it has the answer. */
  holds: number;
  /** How many requests a second it could send. Absent if it used all that it was given. */
  pace?: number;
  /** The time of the last tick that it used. */
  usedUntil: number;
  /** From a 429. */
  holdMs?: number;
}

/** One worker's share. Times are those of the keeper's clock. */
export interface Share {
  now: number;
  /** How many requests it may have in flight. Absent if there is no limit. */
  slots?: number;
  /** The times at which it may start `perTick` requests. Absent if there is no limit. */
  ticks?: number[];
  perTick: number;
  heldUntil: number;
  /** When to report again. */
  againInMs: number;
}

interface Holder extends Usage {
  seenAt: number;
  slots: number;
  /** When it last got its first slot, or lost its last. */
  since: number;
  /** How far it is behind its share of the ticks. */
  credit: number;
}

interface PermitsState {
  version: 1;
  holders: Holder[];
  ticks: { at: number; holder?: string }[];
  nextTickAt: number;
  heldUntil: number;
  heardAt: number;
  /** Since when reports have been coming in without a break. */
  awakeSince: number;
}

/**
 * The limits of one connection, shared out among the workers that use it. A rate is a row of evenly spaced
 * ticks, each of which is dealt to one worker: permits that were spent whenever they came would come in bursts.
 */
export class Permits implements Kept {
  constructor(
    private readonly state: PermitsState = {
      version: 1,
      holders: [],
      ticks: [],
      nextTickAt: 0,
      heldUntil: 0,
      heardAt: 0,
      awakeSince: 0,
    },
  ) {}

  apply(usage: Usage, now: number): Share {
    const { state } = this;
    this.forgetTheDead(now);
    const holder = this.note(usage, now);
    const live = state.holders.filter(({ seenAt }) => now - seenAt < this.silenceMs);
    // Pipelines may disagree about a connection's limits. The strictest holds.
    const concurrency = Math.min(...live.map((each) => each.concurrency ?? Infinity));
    const perSecond = Math.min(...live.map((each) => each.perSecond ?? Infinity));
    if (usage.holdMs) state.heldUntil = Math.max(state.heldUntil, now + usage.holdMs);

    const share: Share = {
      now,
      perTick: 1,
      heldUntil: state.heldUntil,
      againInMs: live.length > 1 ? this.gapMs : GAP_MS.alone,
    };
    if (!holder) return { ...share, slots: 0 };
    if (concurrency < Infinity) share.slots = this.dealSlots(holder, live, concurrency, now);
    if (perSecond < Infinity) {
      share.perTick = Math.ceil(perSecond / TICKS_A_SECOND);
      this.dealTicks(live, perSecond, share.perTick, now);
      share.ticks = state.ticks.filter((tick) => tick.holder === usage.holder).map(({ at }) => Math.ceil(at));
    }
    if (Math.max(state.nextTickAt, state.heldUntil) > now + 5000) share.againInMs = GAP_MS.most;
    return share;
  }

  checkpoint(): PermitsState {
    return this.state;
  }

  /** The time between one holder's reports. */
  private get gapMs(): number {
    return Math.min(GAP_MS.most, Math.max(GAP_MS.least, this.state.holders.length * GAP_MS.forEachHolder));
  }

  private get silenceMs(): number {
    return Math.max(SILENCE_MS, 3 * this.gapMs);
  }

  /** After an outage all holders have been silent, so they are first given time to speak. */
  private forgetTheDead(now: number): void {
    const { state } = this;
    if (now - state.heardAt > SILENCE_MS) state.awakeSince = now;
    state.heardAt = now;
    if (now - state.awakeSince >= SILENCE_MS)
      state.holders = state.holders.filter(({ seenAt }) => now - seenAt < LEASE_MS);
  }

  /** Undefined if the holder leaves. */
  private note(usage: Usage, now: number): Holder | undefined {
    const { state } = this;
    const at = state.holders.findIndex(({ holder }) => holder === usage.holder);
    if (usage.wants > 0) {
      const { slots = 0, since = now, credit = 0 } = state.holders[at] ?? {};
      return (state.holders[at < 0 ? state.holders.length : at] = {
        ...usage,
        seenAt: now,
        slots,
        since,
        credit,
      });
    }
    if (at >= 0) state.holders.splice(at, 1);
    for (const tick of state.ticks)
      if (tick.holder === usage.holder && tick.at > usage.usedUntil) delete tick.holder;
    // At a slow rate, the next to come must not wait for a tick that nobody used.
    while (state.ticks.length && !state.ticks.at(-1)!.holder) state.nextTickAt = state.ticks.pop()!.at;
    return undefined;
  }

  /** Its fair share, as far as the others have let go of theirs. */
  private dealSlots(holder: Holder, live: Holder[], concurrency: number, now: number): number {
    const turnMs = Math.max(TURN_MS, 4 * this.gapMs);
    const rank = ({ slots, since }: Holder): number => (!slots ? 1 : now - since < turnMs ? 0 : 2);
    const queue = live.toSorted((a, b) => rank(a) - rank(b) || a.since - b.since);
    const shares = queue.map(() => 0);
    // What nobody wants is shared out too, so that a holder's use can grow without a report.
    for (let left = Math.min(concurrency, 100_000); left > 0;) {
      const wanting = [...queue.keys()].filter((at) => shares[at] < queue[at].wants);
      for (const at of (wanting.length ? wanting : [...queue.keys()]).slice(0, left)) {
        shares[at]++;
        left--;
      }
    }
    const taken = this.state.holders.reduce((sum, other) => sum + (other === holder ? 0 : other.holds), 0);
    const slots = Math.max(0, Math.min(shares[queue.indexOf(holder)], concurrency - taken));
    if (!slots !== !holder.slots) holder.since = now;
    holder.slots = slots;
    holder.holds = Math.max(holder.holds, slots);
    return slots;
  }

  private dealTicks(live: Holder[], perSecond: number, perTick: number, now: number): void {
    const { state } = this;
    // Below ten a second, one request more is over a tenth, so there must be room for one that starts late.
    const spacing = ((1000 * perTick) / perSecond) * (perSecond > 0.5 && perSecond < 10 ? 1.05 : 1);
    // A tick of the recent past stays, as its holder may yet hand it back.
    state.ticks = state.ticks.filter(({ at }) => at >= now - this.silenceMs);
    state.nextTickAt = Math.max(state.nextTickAt, state.heldUntil, now);
    const horizon = now + Math.max(HORIZON_MS, 2 * this.gapMs);
    for (; state.nextTickAt <= horizon; state.nextTickAt += spacing)
      state.ticks.push({ at: state.nextTickAt });

    const weights = fairRates(live, perSecond);
    const total = weights.reduce((sum, weight) => sum + weight);
    for (const tick of state.ticks) {
      if (tick.holder || tick.at < now) continue;
      live.forEach((holder, at) => (holder.credit += weights[at] / total));
      const next = live.reduce((most, holder) => (holder.credit > most.credit ? holder : most));
      next.credit--;
      tick.holder = next.holder;
    }
  }
}

/** Equal parts of a rate, except that what one holder cannot use goes to the others. */
function fairRates(holders: Holder[], perSecond: number): number[] {
  const wanted = holders.map(({ pace = Infinity }) => Math.max(pace, perSecond / 20));
  const rates = [...wanted];
  let left = perSecond;
  [...wanted.keys()]
    .sort((a, b) => Math.min(wanted[a], perSecond) - Math.min(wanted[b], perSecond))
    .forEach((at, served) => (left -= rates[at] = Math.min(wanted[at], left / (holders.length - served))));
  return rates;
}
