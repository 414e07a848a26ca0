import type { Clock } from '../clock';
import { FIRST_SEARCH, afterAttempt, afterRefusal, type Bounds, type Search } from './search';

/** Timers are coarser than a fast rate's spacing, so such a rate may catch up by this much. */
const TIMER_SLACK_MS = 10;

/** The clocks that space out a loop's attempts. They are part of the checkpoint. */
export interface Pace {
  nextStartAt: number;
  /** The rate by which `nextStartAt` was set. */
  ratePerSecond?: number;
  /** From a limit that a server announced, and the node to which it did. */
  heldUntil: number;
  heldBy?: string;
  /** Under `concurrency: auto`. */
  search?: Search;
}

export function laterPace(a: Pace, b: Pace): Pace {
  const { heldUntil, heldBy } = a.heldUntil > b.heldUntil ? a : b;
  const { search } = (a.search?.at ?? -1) > (b.search?.at ?? -1) ? a : b;
  return { ...(a.nextStartAt > b.nextStartAt ? a : b), heldUntil, heldBy, search };
}

export interface Allowance {
  /** The most items in flight. One that backs off keeps its slot. */
  slots: number;
  ratePerSecond?: number;
  /** The most items that may be in flight, or finished but not yet saved: what a crash can repeat. */
  window?: number;
  /** No item starts once this much is spent. */
  budget?: number;
  /** Under `concurrency: auto` it finds out how many of its slots to use. This is its share of the whole loop. */
  auto?: number;
  /** How many of the slots one request takes. */
  unit?: number;
}

/**
 * What asks to start: an `item` that needs a slot, the `next` item in a slot that is taken already, a
 * `retry` of an item or a node, or a `request` by an item that is under way, or the `resend` of one that its server
 * could not take.
 */
export type Start = 'item' | 'next' | 'retry' | 'request' | 'resend';

/** A pause, and a limit that a server announced. They hold for an outermost loop and all that is inside it. */
export class Holds {
  paused = false;
  until = 0;
  /** The node to which the limit was announced. */
  by?: string;
  private readonly listeners = new Set<() => void>();

  update({ paused = this.paused, until = 0, by }: Partial<Pick<Holds, 'paused' | 'until' | 'by'>>): void {
    if (paused === this.paused && until <= this.until) return;
    this.paused = paused;
    if (until > this.until) [this.until, this.by] = [until, by];
    for (const listener of this.listeners) listener();
  }

  /** Gives a function that stops the listening. */
  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export interface AdmissionOptions {
  allowance?: Allowance;
  pace?: Pace;
  /** For a host whose timers are slow: it is handed an attempt this long before its time, and waits out the rest. */
  leadMs?: number;
  /** False holds back the next item for a reason of the host's own. The host notifies the clock when that ends. */
  isReady?(): boolean;
}

/** The one answer to "may the next attempt start?". */
export class Admission {
  /** The slots that are taken. */
  taken = 0;
  /** The attempts that are running. */
  running = 0;
  /** Finished items that a crash would repeat. */
  unsaved = 0;
  spent = 0;
  /** An item waits for nothing but a higher budget. */
  isOutOfBudget = false;
  readonly pace: Pace;
  private allowance!: Allowance;
  private readonly leadMs: number;
  private changes = 0;
  private retriesWaiting = 0;
  /** One waiter sleeps until the next start, and the rest wait for it, so that a start costs one timer. */
  private isTimed = false;

  constructor(
    readonly clock: Clock,
    readonly holds: Holds,
    private readonly options: AdmissionOptions = {},
  ) {
    this.pace = options.pace ?? { nextStartAt: 0, heldUntil: 0 };
    this.leadMs = options.leadMs ?? 0;
    this.allow(options.allowance ?? { slots: Infinity });
  }

  allow(allowance: Allowance): void {
    const { pace } = this;
    const { ratePerSecond } = (this.allowance = allowance);
    if (pace.ratePerSecond && pace.ratePerSecond !== ratePerSecond) {
      pace.nextStartAt += (ratePerSecond ? 1000 / ratePerSecond : 0) - 1000 / pace.ratePerSecond;
    }
    pace.ratePerSecond = ratePerSecond;
    this.isOutOfBudget &&= this.spent >= (allowance.budget ?? Infinity);
    this.changes++;
    this.clock.notify();
  }

  get slots(): number {
    const { slots, auto, unit = 1 } = this.allowance;
    return auto ? Math.min(slots, (this.pace.search ?? FIRST_SEARCH).limit * unit) : slots;
  }

  /** A window of twice the slots stays so, however few of them are in use. */
  get window(): number {
    const { slots, auto, window = Infinity } = this.allowance;
    return auto && window === 2 * slots ? 2 * this.slots : window;
  }

  /** Its pace, with the hold as it is now. */
  get heldPace(): Pace {
    return { ...this.pace, heldUntil: this.holds.until, heldBy: this.holds.by };
  }

  /** A request was one too many for its server. False if its concurrency is fixed. */
  noteRefusal(): boolean {
    const { bounds, pace } = this;
    if (bounds) pace.search = afterRefusal(pace.search ?? FIRST_SEARCH, bounds, this.clock.now());
    return bounds !== undefined;
  }

  noteAttempt(startedAt: number): void {
    const { bounds, pace } = this;
    if (!bounds) return;
    const [now, isFull] = [this.clock.now(), this.taken >= this.slots];
    pace.search = afterAttempt(pace.search ?? FIRST_SEARCH, bounds, now - startedAt, isFull, now);
  }

  /** Undefined unless it searches for its concurrency. A lane that has no slots for now learns nothing. */
  private get bounds(): Bounds | undefined {
    const { slots, auto, unit = 1 } = this.allowance;
    return auto && slots ? { most: slots / unit, unit, share: auto } : undefined;
  }

  /** If this holds, `claim` must follow with no `await` between. */
  admits(start: Start): boolean {
    return this.delay(start) === 0;
  }

  /** Takes the next place under the rate limit, and says how far off that is. */
  claim(): number {
    const { pace, allowance } = this;
    if (!allowance.ratePerSecond) return 0;
    const now = this.clock.now();
    const [at, spacing] = [Math.max(now, pace.nextStartAt), 1000 / allowance.ratePerSecond];
    // Keeping to the grid stops late timers from adding up. After a real gap the grid starts anew.
    const isOnGrid = at - pace.nextStartAt <= Math.max(spacing / 2, TIMER_SLACK_MS);
    pace.nextStartAt = (isOnGrid ? pace.nextStartAt : at) + spacing;
    return Math.ceil(at - now);
  }

  /** Resolves when it is worth asking `admits` again. */
  async wait(start: Start, isPointless: () => boolean): Promise<void> {
    const { clock, changes } = this;
    if (this.lacksBudget(start) && !this.isOutOfBudget) {
      this.isOutOfBudget = true;
      clock.notify();
    }
    const isOver = (): boolean =>
      isPointless() || this.admits(start) || (this.lacksBudget(start) && !this.isOutOfBudget);
    const unlisten = this.holds.listen(() => clock.notify());
    const ms = this.delay(start);
    const isTimed = ms < Infinity && !this.isTimed;
    if (start === 'retry') this.retriesWaiting++;
    if (isTimed) {
      this.isTimed = true;
      // Waking late enough for several starts to be in reach saves timers.
      await clock.until(() => isOver() || this.changes !== changes, Math.ceil(ms + this.leadMs / 2));
      this.isTimed = false;
    } else {
      await clock.until(() => isOver() || (!this.isTimed && this.delay(start) < Infinity));
    }
    if (start === 'retry') this.retriesWaiting--;
    unlisten();
    if (isTimed || start === 'retry') clock.notify();
  }

  /** How long until it may start: Infinity if that is not a matter of time. */
  private delay(start: Start): number {
    const { holds, allowance, pace } = this;
    if (start !== 'request' && (holds.paused || !this.hasRoom(start))) return Infinity;
    const isSpaced = start !== 'request' && allowance.ratePerSecond !== undefined;
    if (!holds.until && !isSpaced) return 0;
    return Math.max(
      0,
      Math.max(holds.until, isSpaced ? pace.nextStartAt - this.leadMs : 0) - this.clock.now(),
    );
  }

  private lacksBudget(start: Start): boolean {
    return (start === 'item' || start === 'next') && this.spent >= (this.allowance.budget ?? Infinity);
  }

  private hasRoom(start: Start): boolean {
    if (start === 'resend') return true;
    const { slots, window } = this;
    // A lane that is given no slots still sees its own items through.
    if (start === 'retry') return !slots || this.running < slots;
    if (this.lacksBudget(start)) return false;
    const others = start === 'item' ? this.taken : this.taken - 1;
    if (others >= slots && (start === 'item' || this.running >= slots)) return false;
    if (this.retriesWaiting || (this.unsaved > 0 && others + this.unsaved >= window)) return false;
    return this.options.isReady?.() ?? true;
  }
}
