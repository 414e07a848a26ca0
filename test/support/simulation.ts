import { Admission, Holds } from '../../src/engine/loop/admission';
import { firstCheckpoint } from '../../src/engine/loop/checkpoint';
import type { Clock } from '../../src/engine/clock';
import { Fold, mergeFolds, spansIn, summarize } from '../../src/engine/loop/fold';
import { Lane } from '../../src/engine/loop/lane';
import { Lanes } from '../../src/engine/loop/lanes';
import { LoopDriver } from '../../src/engine/loop/driver';
import type { Orders } from '../../src/engine/loop/orders';
import type { LoopLimits, LoopNode } from '../../src/engine/plan';
import type { Item, Outcome } from '../../src/engine/run';

// A loop's lanes, with the real engine, on a clock that jumps from event to event. Messages take time, and a lane
// that crashes keeps only what it has saved.

/** The longest that a message, or a save, takes. */
export const LATENCY_MS = 30;

export class Time {
  now = 1000;
  private events: { at: number; action?: () => void }[] = [];

  constructor(private seed: number) {}

  random = () => (this.seed = (Math.imul(this.seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;

  after(ms: number, action: () => void) {
    const event = { at: this.now + ms, action };
    this.events.splice(this.events.findLastIndex(({ at }) => at <= event.at) + 1, 0, event);
    return () => void (event.action = undefined as any);
  }

  sleep = (ms: number) => new Promise<void>((resolve) => this.after(ms, resolve));

  /** Like an activity's clock, it looks at a condition only when it is notified. */
  clock(): Clock {
    const waiters = new Set<{ holds(): boolean; wake(): void }>();
    return {
      now: () => this.now,
      random: this.random,
      until: async (holds, ms) => {
        if (holds()) return;
        await new Promise<void>((resolve) => {
          const waiter = { holds, wake: () => (cancel?.(), waiters.delete(waiter), resolve()) };
          const cancel = ms === undefined ? undefined : this.after(ms, waiter.wake);
          waiters.add(waiter);
        });
      },
      notify: () => waiters.forEach((waiter) => waiter.holds() && waiter.wake()),
    };
  }

  async runUntil(isDone: () => boolean) {
    for (let steps = 0; ; steps++) {
      await new Promise((resolve) => process.nextTick(resolve));
      if (isDone()) return;
      const event = this.events.shift();
      if (!event || steps > 2_000_000)
        throw new Error(`The loop ${event ? 'never ends' : 'is stuck'} at ${this.now} ms`);
      if (event.action) this.now = event.at;
      event.action?.();
    }
  }
}

export interface Script {
  ms: number;
  /** So many attempts fail, and then it succeeds or is skipped. */
  failures?: number;
  transient?: boolean;
  retryAfterMs?: number;
  skips?: boolean;
  cost?: number;
  order?: string;
}

export interface Attempt {
  index: number;
  made: number;
  lane: string;
  from: number;
  /** When it ended, or its lane crashed. */
  to: number;
  /** When the hold that it caused ends. */
  holdsUntil?: number;
}

export class Simulation {
  readonly attempts: Attempt[] = [];
  /** The journal: by index, the latest record that the loop has. */
  readonly records = new Map<number, { item: Item; outcome?: Outcome }>();
  readonly opened;
  readonly lanes: Lanes;
  /** What the crashes so far may have repeated. */
  mayRepeat = 0;
  paused = false;
  isDone = false;
  readonly live = new Map<string, { lane: Lane; holds: Holds; crash(): void }>();

  /** Lanes that `handIn` are as workflows are: they never crash, and hand back what is backing off. */
  constructor(
    readonly time: Time,
    readonly loop: LoopNode,
    readonly scripts: Script[],
    public limits: LoopLimits,
    readonly handsIn = false,
  ) {
    this.opened = {
      total: scripts.length,
      dispatch: handsIn ? ('activity' as const) : ('chunk' as const),
      checkpoint: firstCheckpoint(),
    };
    this.lanes = new Lanes(loop.policy, this.opened);
  }

  run() {
    this.plan();
    return this.time.runUntil(() => this.isDone);
  }

  plan() {
    if ((this.isDone = this.lanes.isDone)) return;
    const [planned, start] = this.lanes.plan(this.limits, this.paused, String);
    const orders: Orders = structuredClone(planned);
    for (const name of start) this.startLane(name, orders);
    // Orders may overtake each other.
    for (const { lane } of this.live.values())
      this.time.after(this.time.random() * LATENCY_MS, () => lane.follow(orders));
  }

  private startLane(name: string, orders: Orders) {
    const { time, loop, scripts, lanes, opened, handsIn } = this;
    const holds = new Holds();
    const admission = new Admission(time.clock(), holds, { pace: { ...opened.checkpoint.pace } });
    const fold = new Fold(loop, undefined, spansIn(opened.checkpoint.fold));
    let written: { item: Item; outcome?: Outcome }[] = [];
    let saved = { fold: structuredClone(fold.state), written, reached: 0 };
    let [hasCrashed, isSaving, arrivesAt] = [false, false, 0];

    // A lane's own messages keep their order.
    const tell = (action: () => void) => {
      arrivesAt = Math.max(arrivesAt, time.now + time.random() * LATENCY_MS);
      time.after(arrivesAt - time.now, () => (action(), this.plan()));
    };
    const handIn = (part: Pick<typeof saved, 'fold' | 'written'>) => {
      for (const record of part.written) this.records.set(record.item.index, record);
      lanes.handIn(name, {
        ...opened.checkpoint,
        fold: mergeFolds(loop.policy, opened.checkpoint.fold, part.fold),
      });
    };
    const takeAll = () => {
      const part = { fold: fold.handOver(), written };
      written = [];
      return part;
    };
    const save = async () => {
      for (isSaving = true; admission.unsaved && !hasCrashed; admission.clock.notify()) {
        const [{ unsaved }, next] = [
          admission,
          { fold: structuredClone(fold.state), written: [...written], reached: driver.reached },
        ];
        await time.sleep(time.random() * LATENCY_MS);
        if (!hasCrashed) saved = next;
        admission.unsaved -= unsaved;
      }
      isSaving = false;
    };

    const driver = new LoopDriver(loop, fold, admission, {
      attempt: async ({ index, made = 0 }) => {
        const { ms, failures = 0, transient, retryAfterMs, skips, cost } = scripts[index];
        const attempt: Attempt = { index, made, lane: name, from: time.now, to: time.now + ms };
        this.attempts.push(attempt);
        await time.sleep(ms);
        if (hasCrashed) return undefined;
        const outcome = {
          index,
          attempts: made + 1,
          durationMs: ms,
          cost,
          runs: [{ status: 'completed' as const }],
        };
        if (made >= failures) return skips ? { ...outcome, skipped: 'as told' } : outcome;
        const error = { code: 'HTTP_429', message: 'no luck', transient, retryAfterMs };
        if (retryAfterMs) {
          holds.update({ until: time.now + retryAfterMs });
          const until = (attempt.holdsUntil = time.now + retryAfterMs);
          tell(() => (opened.checkpoint.pace.heldUntil = Math.max(opened.checkpoint.pace.heldUntil, until)));
        }
        return { ...outcome, runs: [{ status: 'failed', error }], error, fatal: error };
      },
      undo: () => Promise.reject(new Error('nothing has an undo')),
      record(item, outcome) {
        written.push({ item: { ...item }, outcome });
        if (outcome && !handsIn) admission.unsaved++;
        if (!isSaving) void save();
      },
      interrupted: () => hasCrashed,
    });

    const { records } = this;
    const lane = new Lane(
      name,
      lanes.state.open[name].shared,
      loop,
      driver,
      {
        handsIn,
        async *read(ranges) {
          const indexes = ranges.flatMap(([from, to]) =>
            Array.from({ length: to - from }, (_, at) => from + at),
          );
          while (indexes.length) {
            await time.sleep(1);
            yield indexes.splice(0, 7).map((index) => {
              const { item, outcome } = records.get(index) ?? {};
              return outcome
                ? { index, known: summarize(outcome) }
                : { ...item, index, value: null, order: scripts[index].order };
            });
          }
        },
        async send(make) {
          if (hasCrashed) return time.sleep(1);
          const part = handsIn && lane.isClosing ? takeAll() : undefined;
          const report = structuredClone(make());
          tell(() => (part && handIn(part), lanes.hear(report)));
        },
      },
      orders,
    );

    const crash = () => {
      hasCrashed = true;
      this.live.delete(name);
      this.mayRepeat += widest;
      for (const attempt of this.attempts)
        if (attempt.lane === name) attempt.to = Math.min(attempt.to, time.now);
      admission.clock.notify();
      tell(() => {
        handIn(saved);
        lanes.end(name, { hasSaved: true, reached: saved.reached });
      });
    };
    let widest = admission.window;
    const allow = admission.allow.bind(admission);
    admission.allow = (allowance) => (allow(allowance), (widest = Math.max(widest, admission.window)));
    this.live.set(name, { lane, holds, crash });
    void lane.run().then(() => {
      if (hasCrashed) return;
      this.live.delete(name);
      const part = takeAll();
      tell(() => {
        handIn(part);
        opened.checkpoint.pace = {
          ...admission.pace,
          heldUntil: Math.max(holds.until, opened.checkpoint.pace.heldUntil),
        };
        lanes.end(name);
      });
    });
  }
}
