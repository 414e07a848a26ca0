import fc from 'fast-check';
import { hasNews, mergeHealths } from '../../../src/engine/loop/health';
import { runAgainst, type Api } from '../../support/busy';

const TEN_MINUTES = 600_000;
const varied = (ms: number, random: () => number, by = 0.2) => ms * (1 + by * (2 * random() - 1));
const downBetween =
  (from: number, to: number, status = 503): Api =>
  ({ at, random }) =>
    at >= from && at < to ? [status, 2] : [200, varied(200, random)];

describe('an outage', () => {
  test.each([
    [32, 1],
    [16, 4],
    [8, 8],
    ['auto', 1],
  ])('of two minutes at %s in flight on %i workers fails no item', async (concurrency, workers) => {
    const settings = { items: 1200, concurrency, workers, outageMs: TEN_MINUTES };
    const { failed, requests } = await runAgainst(downBetween(2000, 122_000), settings);
    expect(failed).toEqual([]);
    const probes = requests.filter(({ at }) => at > 10_000 && at < 122_000);
    const gaps = probes.slice(1).map(({ at }, before) => at - probes[before].at);
    expect(probes.every(({ inFlight }) => inFlight === 1)).toBe(true);
    expect(Math.min(...gaps)).toBeGreaterThan(7000);
    expect(Math.max(...gaps)).toBeLessThanOrEqual(15_100);
    const full = concurrency === 'auto' ? 8 : concurrency;
    expect(requests.find(({ at, inFlight }) => at > 122_000 && inFlight >= full)!.at).toBeLessThan(142_000);
  });

  test.each([502, 503, 504])('with %i fails four items where one is in flight', async (status) => {
    const settings = { items: 30, concurrency: 1, outageMs: TEN_MINUTES };
    expect((await runAgainst(downBetween(1000, 60_000, status), settings)).failed).toHaveLength(4);
  });

  test('that comes back after one success is waited out again', async () => {
    let isBack = false;
    const api: Api = (request) =>
      request.at > 30_000 && !isBack ? ((isBack = true), [200, 50]) : downBetween(1000, 90_000)(request);
    const { failed } = await runAgainst(api, { items: 300, concurrency: 16, outageMs: TEN_MINUTES });
    expect(failed.length).toBeLessThanOrEqual(4);
  });

  test('that outlasts the policy holds only once', async () => {
    const { failed, ms } = await runAgainst(downBetween(500, Infinity), {
      items: 100,
      concurrency: 8,
      outageMs: 20_000,
    });
    expect(failed).toHaveLength(100 - 24);
    expect(ms).toBeGreaterThan(20_000);
    expect(ms).toBeLessThan(30_000);
  });

  test.each([
    ['the policy turns it off', downBetween(500, Infinity), 0],
    ['no policy covers the step', downBetween(500, Infinity), undefined],
    ['the server has never answered', downBetween(0, Infinity), TEN_MINUTES],
    ['the server answers with 500', downBetween(500, Infinity, 500), TEN_MINUTES],
  ])('is not waited out if %s', async (_, api, outageMs) => {
    expect((await runAgainst(api, { items: 100, concurrency: 8, outageMs })).ms).toBeLessThan(10_000);
  });

  test.each([1, 8, 32, 100])('is not made of items that fail alone, at %i in flight', async (concurrency) => {
    const api: Api = ({ index }) => (index % 4 === 3 ? [503, 2] : [200, 50]);
    const { failed, refused, ms } = await runAgainst(api, { items: 100, concurrency, outageMs: TEN_MINUTES });
    expect([failed.length, refused.length]).toEqual([25, 75]);
    expect(ms).toBeLessThan(15_000);
  });

  test('is seen alike in whatever order the workers are heard', () => {
    const time = fc.integer({ min: 0, max: 20 });
    const exchange = time.map((sentAt) => ({ sentAt, endedAt: sentAt + 1 }));
    const health = fc.record({ good: exchange, missed: fc.array(exchange, { maxLength: 6 }) });
    const property = fc.property(fc.array(health, { minLength: 2, maxLength: 5 }), (each) => {
      const all = each.map(({ good, missed }, worker) => ({
        api: {
          answered: { Call: good },
          misses: missed.map((miss, at) => ({ ...miss, item: `${worker}.${at}`, node: 'Call', outageMs: 1 })),
          workers: { [worker]: worker },
        },
      }));
      const merged = all.reduce((a, b) => mergeHealths(a, b));
      expect(all.reduceRight((a, b) => mergeHealths(a, b))).toEqual(merged);
      expect(all.some((healths) => hasNews(merged, healths))).toBe(false);
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('a 429 that says when to come back', () => {
  const limitedUntil =
    (end: number, retryAfterMs?: number): Api =>
    ({ at }) =>
      at < end ? [429, 2, retryAfterMs] : [200, 50];

  test.each([5000, 0])('in %i ms uses no attempt', async (retryAfterMs) => {
    const settings = { items: 8, concurrency: 4, outageMs: TEN_MINUTES };
    const { failed, refused } = await runAgainst(limitedUntil(60_000, retryAfterMs), settings);
    expect(failed).toEqual([]);
    expect(refused.length).toBeLessThan(80);
  });

  test('uses attempts once the outage has passed with no success', async () => {
    const { failed, ms } = await runAgainst(limitedUntil(Infinity, 1000), {
      items: 4,
      concurrency: 4,
      outageMs: 30_000,
    });
    expect(failed).toHaveLength(4);
    expect(ms).toBeGreaterThan(30_000);
  });

  test('differs from one that does not', async () => {
    const { refused } = await runAgainst(limitedUntil(Infinity), {
      items: 1,
      concurrency: 1,
      outageMs: TEN_MINUTES,
    });
    expect(refused).toHaveLength(3);
  });
});

describe('concurrency: auto', () => {
  const taking =
    (capacity: (at: number) => number, status = 429): Api =>
    ({ at, served, random }) =>
      served >= capacity(at) ? [status, 1] : [200, varied(50, random)];
  const auto = (api: Api, items = 6000, workers = 1) =>
    runAgainst(api, { items, concurrency: 'auto', workers });

  test.each([
    [24, 429, 1],
    [24, 503, 4],
    [3, 429, 1],
    [150, 429, 1],
  ])('finds a hidden limit of %i, told by %i, on %i workers', async (capacity, status, workers) => {
    const items = capacity * (capacity > 24 ? 80 : 300);
    const { failed, refused, ms } = await auto(
      taking(() => capacity, status),
      items,
      workers,
    );
    expect(failed).toEqual([]);
    expect((items * 50) / capacity / ms).toBeGreaterThan(0.85);
    expect(refused.length / items).toBeLessThan(workers > 1 ? 0.04 : 0.03);
  });

  test.each([
    ['queues', 1, 0.2],
    ['thrashes', 2, 0.2],
    ['thrashes, and varies a lot', 2, 0.9],
  ])('finds the best for a server that %s above 24', async (_, power, noise) => {
    const api: Api = ({ inFlight, random }) => [
      200,
      varied(50, random, noise) * Math.max(1, inFlight / 24) ** power,
    ];
    const { requests, ms } = await auto(api, 10_000);
    const most = requests.reduce((most, { inFlight }) => Math.max(most, inFlight), 0);
    expect((10_000 * 50) / 24 / ms).toBeGreaterThan(noise > 0.5 ? 0.75 : 0.85);
    expect(most).toBeLessThan(100);
  });

  test('follows a limit that falls to a quarter and comes back', async () => {
    const { failed, requests, refused } = await auto(
      taking((at) => (at > 5000 && at < 15_000 ? 6 : 24)),
      10_000,
    );
    const used = (from: number, to: number) =>
      (requests.filter(({ at, status }) => status === 200 && at >= from && at < to).length * 50) /
      (to - from);
    expect(failed).toEqual([]);
    expect(used(6000, 15_000)).toBeGreaterThan(0.85 * 6);
    expect(used(18_000, 23_000)).toBeGreaterThan(0.85 * 24);
    expect(refused.length).toBeLessThan(300);
  });

  test('fails no item on a worker that the others leave no room', async () => {
    const { failed } = await auto(({ served }) => (served >= 2 ? [429, 1] : [200, 500]), 400, 8);
    expect(failed).toEqual([]);
  });

  test('stops at 512', async () => {
    const { requests } = await auto(() => [200, 50]);
    expect(Math.max(...requests.map(({ inFlight }) => inFlight))).toBe(512);
  });

  test('fails an item that is refused alone too', async () => {
    const { failed } = await auto(({ index }) => (index % 100 === 7 ? [503, 1] : [200, 50]), 300);
    expect(failed).toEqual([7, 107, 207]);
  });
});
