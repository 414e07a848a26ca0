import fc from 'fast-check';
import { Limiter } from '../../../src/nodes/connections/limiter';
import type { Limits } from '../../../src/keepers/permits';
import { Deadline } from '../../../src/engine/item/deadline';
import { memoryKeepers } from '../../support/keepers';

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
const PATIENT = { untimed: (promise) => promise, onAbort: () => () => {} };

beforeEach(() => jest.useFakeTimers({ now: 1e12 }));
afterEach(() => jest.useRealTimers());

/** Workers on a simulated clock, with a keeper that takes a varying time to answer. */
function deployment(limits: Limits) {
  let trips = 0;
  const world = {
    starts: [] as { at: number; worker: number }[],
    inFlight: 0,
    peak: 0,
    outageUntil: 0,
    trips: () => trips / 2,
    /** Sends requests from so many lanes until it is stopped or killed. */
    worker(lanes: number, requestMs: number) {
      const id = workers++;
      let state = 'running';
      const keeper = keepers.get('permits', 'crm');
      const send = (usage) => (state === 'dead' ? new Promise(() => {}) : keeper.send(usage));
      const limiter = new Limiter(limits, { send } as any);
      const lane = async () => {
        while (state === 'running') {
          const release = await limiter.admit(PATIENT);
          if (state === 'running') {
            world.starts.push({ at: Date.now(), worker: id });
            world.peak = Math.max(world.peak, ++world.inFlight);
            await sleep(requestMs);
            world.inFlight--;
          }
          release();
        }
      };
      for (let n = 0; n < lanes; n++) void lane();
      return { limiter, stop: () => (state = 'stopped'), kill: () => (state = 'dead') };
    },
    since: (time: number, worker?: number) =>
      world.starts.filter((start) => start.at >= time && (worker ?? start.worker) === start.worker),
    busiestSecond() {
      let from = 0;
      return world.starts.reduce((most, { at }, to) => {
        while (world.starts[from].at <= at - 1000) from++;
        return Math.max(most, to - from + 1);
      }, 0);
    },
  };
  let workers = 0;
  const keepers = memoryKeepers(() =>
    sleep(Math.max(world.outageUntil - Date.now(), 5 + ((++trips * 37) % 30))),
  );
  return world;
}

const pass = (ms: number) => jest.advanceTimersByTimeAsync(ms);

test.each([
  [0.5, [1, 3], 20],
  [5, [2, 2, 2], 20],
  [14, [8], 20],
  [120, [8, 8, 8, 8], 100],
  [120, [1, 30], 100],
])(
  'a rate of %d is kept and nearly reached, by workers with %j lanes',
  async (perSecond, lanes, requestMs) => {
    const world = deployment({ perSecond });
    for (const count of lanes) world.worker(count, requestMs);
    await pass(3000);
    const from = Date.now();
    const seconds = perSecond < 1 ? 20 : 5;
    await pass(seconds * 1000);
    expect(world.busiestSecond()).toBeLessThanOrEqual(Math.max(1, perSecond * 1.1));
    expect(world.since(from).length).toBeGreaterThanOrEqual(0.9 * perSecond * seconds);
    expect(lanes.filter((_, worker) => !world.since(from, worker).length)).toEqual([]);
    expect(world.trips()).toBeLessThanOrEqual(lanes.length * 4 * (seconds + 4));
  },
);

test('64 workers keep and reach their limits, and ask the keeper no more often than eight do', async () => {
  const world = deployment({ perSecond: 100, concurrency: 128 });
  for (let count = 0; count < 64; count++) world.worker(2, 20);
  await pass(6000);
  const [from, trips] = [Date.now(), world.trips()];
  await pass(6000);
  expect(world.busiestSecond()).toBeLessThanOrEqual(110);
  expect(world.since(from).length).toBeGreaterThanOrEqual(0.9 * 600);
  expect(new Set(world.since(from).map(({ worker }) => worker)).size).toBe(64);
  expect((world.trips() - trips) / 6).toBeLessThan(45);
});

test('concurrency is never exceeded, and every worker gets turns', async () => {
  const worker = fc.record({
    lanes: fc.integer({ min: 1, max: 6 }),
    requestMs: fc.constantFrom(150, 900, 2500),
    afterMs: fc.nat(1500),
  });
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 5 }),
    fc.array(worker, { minLength: 2, maxLength: 3 }),
    async (concurrency, workers) => {
      jest.clearAllTimers();
      const world = deployment({ concurrency });
      for (const { lanes, requestMs, afterMs } of workers) {
        world.worker(lanes, requestMs);
        await pass(afterMs);
      }
      await pass(14_000);
      expect(world.peak).toBe(
        Math.min(
          concurrency,
          workers.reduce((sum, { lanes }) => sum + lanes, 0),
        ),
      );
      expect(new Set(world.starts.map((start) => start.worker)).size).toBe(workers.length);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 8 });
});

test.each([
  ['kill', 15_000],
  ['stop', 1500],
] as const)("after a %s, a worker's share comes back within %d ms", async (end, ms) => {
  const world = deployment({ concurrency: 2 });
  const first = world.worker(2, 200);
  await pass(1000);
  first[end]();
  world.worker(2, 200);
  await pass(ms);
  expect([world.inFlight, world.peak]).toEqual([2, 2]);
});

test('an outage of the keeper does not give away the slot of a request that is still in flight', async () => {
  const world = deployment({ concurrency: 1 });
  world.worker(1, 60_000);
  await pass(1000);
  world.worker(1, 100);
  world.outageUntil = Date.now() + 20_000;
  await pass(30_000);
  expect(world.peak).toBe(1);
});

test("one worker's 429 holds back the others", async () => {
  const world = deployment({ concurrency: 4 });
  const first = world.worker(2, 100);
  world.worker(2, 100);
  await pass(2000);
  const heldAt = Date.now();
  first.limiter.holdFor(3000);
  await pass(2990);
  expect([world.since(heldAt + 1, 0), world.since(heldAt + 500, 1)]).toEqual([[], []]);
  await pass(500);
  expect(world.inFlight).toBe(4);
});

test('a wait for a turn is not part of a timeout', async () => {
  const expire = jest.fn();
  const deadline = new Deadline(1000);
  void deadline.untimed(sleep(2000));
  deadline.start(expire);
  await pass(2600);
  void Promise.all([deadline.untimed(sleep(1000)), deadline.untimed(sleep(3000))]);
  await pass(3390);
  expect(expire).not.toHaveBeenCalled();
  await pass(20);
  expect(expire).toHaveBeenCalledTimes(1);
});
