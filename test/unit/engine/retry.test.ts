import { retryDelay } from '../../../src/engine/retry';

const policy = {
  maxAttempts: 9,
  initialDelayMs: 1000,
  maxDelayMs: 5000,
  multiplier: 2,
  jitterFactor: 0.1,
  onFail: true,
  onTimeout: true,
};
const busy = { code: 'HTTP_503', message: 'busy', transient: true };
const middle = () => 0.5;

test('the wait grows by the multiplier, up to the cap', () => {
  expect([1, 2, 3, 4].map((attempts) => retryDelay(policy, busy, attempts, middle))).toEqual([
    1000, 2000, 4000, 5000,
  ]);
});

test('jitter goes both ways', () => {
  expect([0, 1].map((random) => retryDelay(policy, busy, 1, () => random))).toEqual([900, 1100]);
});

test('a Retry-After outweighs the cap', () => {
  expect(retryDelay(policy, { ...busy, retryAfterMs: 60_000 }, 1, middle)).toBe(60_000);
});

test.each([
  ['a permanent error', policy, { ...busy, transient: false }, 1],
  ['the last attempt', policy, busy, 9],
  ['a timeout, unless asked for', { ...policy, onTimeout: false }, { ...busy, code: 'TIMEOUT' }, 1],
  ['a failure, unless asked for', { ...policy, onFail: false }, busy, 1],
])('there is no retry after %s', (_, given, failure, attempts) => {
  expect(retryDelay(given, failure, attempts, middle)).toBeUndefined();
});
