import fc from 'fast-check';
import { Fold, stopAt, summarize } from '../../../src/engine/loop/fold';
import { range } from '../../support/pipelines';
import { LATENCY_MS, Simulation, Time, type Attempt, type Script } from '../../support/simulation';

const MAX_ATTEMPTS = 3;
/** From one lane to the loop, and from there to the others. */
const SPREAD_MS = 2 * LATENCY_MS;

function loopWith(policy: object): any {
  const itemRetry = {
    maxAttempts: MAX_ATTEMPTS,
    initialDelayMs: 40,
    maxDelayMs: 1e9,
    multiplier: 2,
    jitterFactor: 0.5,
    onFail: true,
  };
  const defaults = {
    stopOnFirst: false,
    itemRetry,
    maxErrorCount: 0,
    errorThresholdPercent: 0,
    errorThresholdMinItems: 1,
  };
  return {
    name: 'Each',
    kind: 'loop',
    body: [{ kind: 'step', name: 'Call' }],
    policy: { ...defaults, ...policy },
  };
}

/** What a loop of one item at a time gives. */
function sequential(
  scripts: Script[],
  { stopOnFirst, maxErrorCount, errorThresholdPercent, errorThresholdMinItems }: any,
) {
  const result = {
    successCount: 0,
    errorCount: 0,
    skippedCount: 0,
    stoppedAt: undefined as number | undefined,
  };
  for (const [index, { failures = 0, transient, skips }] of scripts.entries()) {
    if (failures < (transient ? MAX_ATTEMPTS : 1)) {
      result[skips ? 'skippedCount' : 'successCount']++;
      continue;
    }
    const processed = ++result.errorCount + result.successCount;
    const isOver =
      errorThresholdPercent &&
      processed >= errorThresholdMinItems &&
      result.errorCount * 100 > errorThresholdPercent * processed;
    if (stopOnFirst || result.errorCount === maxErrorCount || isOver) return { ...result, stoppedAt: index };
  }
  return result;
}

/** As a loop's End does it: the sum of the lanes, unless that says there is a stop to find. */
function resultOf({ loop, opened, records }: Simulation) {
  let fold = new Fold(loop, opened.checkpoint.fold);
  if (fold.bound < Infinity) {
    fold = new Fold(loop);
    for (let index = 0; !fold.state.stop; index++) {
      const summary = summarize(records.get(index)!.outcome!);
      fold.add(summary);
      fold.state.stop = stopAt(loop.policy, fold.state, summary);
    }
  }
  const { successCount, errorCount, skippedCount = 0, stop } = fold.state;
  return { successCount, errorCount, skippedCount, stoppedAt: stop?.index };
}

const mostAtOnce = (attempts: Attempt[]) =>
  Math.max(
    0,
    ...attempts.map(({ from }) => attempts.filter((other) => other.from <= from && from < other.to).length),
  );

const script = fc.record({
  ms: fc.constantFrom(1, 5, 5, 20, 20, 90, 1500),
  failures: fc.constantFrom(0, 0, 0, 0, 0, 0, 1, 2, 9),
  transient: fc.boolean(),
  retryAfterMs: fc.constantFrom(0, 0, 0, 400),
  skips: fc.nat(7).map((n) => !n),
  order: fc.constantFrom('a', 'a', 'b', 'c', 'd'),
});
const policy = fc.oneof(
  fc.constant({}),
  fc.constant({}),
  fc.constant({ stopOnFirst: true }),
  fc.record({
    maxErrorCount: fc.constantFrom(0, 4, 9),
    errorThresholdPercent: fc.constantFrom(0, 15, 25),
    errorThresholdMinItems: fc.integer({ min: 1, max: 30 }),
  }),
);
const event = fc.record({
  at: fc.nat(2500),
  kind: fc.constantFrom('pause', 'crash', 'crash', 'close', 'workers'),
  pick: fc.nat(3),
});
const schedule = fc.record({
  seed: fc.nat(),
  scripts: fc.array(script, { maxLength: 90, size: 'max' }),
  policy,
  concurrency: fc.constantFrom(1, 2, 5, 12),
  workers: fc.constantFrom(1, 1, 2, 4),
  crashWindow: fc.constantFrom(undefined, 40),
  handsIn: fc.boolean(),
  isOrdered: fc.nat(3).map((n) => !n),
  events: fc.array(event, { maxLength: 8 }),
});

test('under any schedule of slow items, failures, 429s, pauses, handovers and crashes, a loop keeps its promises', async () => {
  const property = fc.asyncProperty(
    schedule,
    async ({ seed, concurrency, crashWindow, handsIn, isOrdered, events, ...given }) => {
      const scripts = given.scripts.map((each) => ({ ...each, order: isOrdered ? each.order : undefined }));
      const loop = loopWith({ ...given.policy, crashWindow, ordered: isOrdered || undefined });
      const time = new Time(seed);
      const run = new Simulation(
        time,
        loop,
        scripts,
        { concurrency, workers: isOrdered ? 1 : given.workers },
        handsIn,
      );
      const pauses: [number, number][] = [];
      let crashes = 0;
      for (const { at, kind, pick } of events) {
        time.after(at, () => {
          const one = [...run.live.values()][pick % run.live.size];
          if (kind === 'close') one?.lane.close();
          if (kind === 'crash' && !handsIn && one) crashes += (one.crash(), 1);
          if (kind === 'workers' && !isOrdered) run.limits = { concurrency, workers: pick + 1 };
          if (kind === 'pause' && !run.paused) {
            run.paused = true;
            pauses.push([time.now + LATENCY_MS, time.now + 500]);
            time.after(500, () => ((run.paused = false), run.plan()));
          }
          run.plan();
        });
      }
      await run.run();
      const { attempts } = run;

      expect(resultOf(run)).toEqual(sequential(scripts, loop.policy));
      expect(mostAtOnce(attempts)).toBeLessThanOrEqual(concurrency);

      const isHeld = ({ from, lane }: Attempt) =>
        pauses.some(([start, end]) => from > start && from < end) ||
        attempts.some(
          ({ to, holdsUntil = 0, ...cause }) =>
            from > to + (cause.lane === lane ? 0 : SPREAD_MS) && from < holdsUntil,
        );
      expect(attempts.filter(isHeld)).toEqual([]);

      const seen = new Set<string>();
      const repeated = new Set(
        attempts
          .filter(({ index, made }) => seen.size === seen.add(`${index} ${made}`).size)
          .map(({ index }) => index),
      );
      expect(repeated.size).toBeLessThanOrEqual(
        Math.min(run.mayRepeat, crashes * (crashWindow ?? 2 * concurrency)),
      );

      for (const order of isOrdered ? 'abcd' : '') {
        const own = attempts.filter(({ index }) => scripts[index].order === order);
        expect(mostAtOnce(own)).toBeLessThanOrEqual(1);
        if (!crashes)
          expect(own.map(({ index }) => index)).toEqual(own.map(({ index }) => index).sort((a, b) => a - b));
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test.each([
  [1, false],
  [4, false],
  [1, true],
])(
  'an item that hangs holds up no other, and few spans hold the rest (%d workers, handing in: %s)',
  async (workers, handsIn) => {
    const time = new Time(1);
    const scripts = range(3000).map((index) => ({ ms: index ? 5 : 1e7 }));
    const run = new Simulation(
      time,
      loopWith({ stopOnFirst: true }),
      scripts,
      { concurrency: 8, workers },
      handsIn,
    );
    time.after(1000, () => [...run.live.values()].forEach(({ lane }) => lane.close()));
    let spans = Infinity;
    time.after(9e6, () => (spans = run.opened.checkpoint.fold.spans!.length));
    await run.run();
    expect(run.attempts.map(({ index }) => index).sort((a, b) => a - b)).toEqual(range(3000));
    expect(run.attempts.at(-1)!.from).toBeLessThan(30_000);
    expect(spans).toBeLessThanOrEqual(8);
  },
);

test.each([1, 3])('a rate holds over %d workers, for retries too, and is nearly reached', async (workers) => {
  const scripts = range(400).map((index) => ({ ms: 5, failures: index % 2, transient: true }));
  const run = new Simulation(new Time(1), loopWith({}), scripts, {
    concurrency: 24,
    workers,
    ratePerSecond: 50,
  });
  await run.run();
  const starts = run.attempts.map(({ from }) => from);
  const busiest = Math.max(
    ...starts.map((from) => starts.filter((at) => at >= from && at < from + 1000).length),
  );
  expect([starts.length, busiest <= 50 + workers, starts.at(-1)! - starts[0] < 14_000]).toEqual([
    600,
    true,
    true,
  ]);
});

test('a budget is overshot by the items in flight at most, and a higher one goes on', async () => {
  const costs = fc.array(fc.constantFrom(0, 0.1, 1, 3), { minLength: 150, maxLength: 150 });
  const property = fc.asyncProperty(
    costs,
    fc.constantFrom(1, 3),
    fc.constantFrom(1, 6),
    fc.nat(),
    async (all, workers, concurrency, seed) => {
      const time = new Time(seed);
      const limits = { concurrency, workers, budget: 15 };
      const run = new Simulation(
        time,
        loopWith({}),
        [...all, 20, ...range(20).fill(0)].map((cost) => ({ ms: 20, cost })),
        limits,
      );
      let held: unknown;
      time.after(60_000, () => {
        const spent = run.attempts.reduce((sum, { index }) => sum + run.scripts[index].cost!, 0);
        const costliest = Math.max(...run.attempts.map(({ index }) => run.scripts[index].cost!));
        held = [run.lanes.state.isOutOfBudget, spent > 14.999, spent < 15.001 + concurrency * costliest];
        run.limits = { ...limits, budget: 1000 };
        run.plan();
      });
      await run.run();
      expect([held, run.attempts.length]).toEqual([[true, true, true], 171]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
