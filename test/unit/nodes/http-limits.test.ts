import { announcedLimit } from '../../../src/nodes/http/limits';

const NOW = Date.UTC(2027, 0, 4, 12);
const inSeconds = (seconds: number) => new Date(NOW + seconds * 1000);
const epoch = (seconds: number) => String(NOW / 1000 + seconds);
const github = (remaining: number, seconds: number) => ({
  'x-ratelimit-remaining': `${remaining}`,
  'x-ratelimit-reset': epoch(seconds),
});
const openai = (requests: number, tokens: number) => ({
  'x-ratelimit-remaining-requests': `${requests}`,
  'x-ratelimit-reset-requests': '1.5s',
  'x-ratelimit-remaining-tokens': `${tokens}`,
  'x-ratelimit-reset-tokens': '6m0s',
});

test.each<[number, Record<string, string | string[]>, number | undefined]>([
  [429, {}, undefined],
  [429, { 'retry-after': '2', ...github(0, 50) }, 2],
  [429, { 'retry-after': '2', 'retry-after-ms': '1500' }, 1.5],
  [429, { 'retry-after': 'Mon Jan  4 12:00:09 2027' }, 9],
  [429, { 'retry-after': 'Monday, 04-Jan-27 12:00:09 GMT' }, 9],
  [429, { 'retry-after': inSeconds(-591).toUTCString(), date: inSeconds(-600).toUTCString() }, 9],
  [429, { 'retry-after': '-1', 'x-ratelimit-reset': '7' }, 7],
  [429, { 'x-rate-limit-reset': `${epoch(7)}000` }, 7],
  [429, { 'x-ratelimit-reset': '2027-01-04T12:01' }, 60],
  [429, github(4000, 3000), 60],
  [403, github(0, 50), 50],
  [403, { 'x-ratelimit-remaining': '0' }, undefined],
  [403, { 'retry-after': '3' }, 3],
  [429, openai(0, 900), 1.5],
  [429, openai(0, 0), 360],
  [429, openai(5, 12), 360],
  [
    429,
    {
      'anthropic-ratelimit-requests-remaining': '9',
      'anthropic-ratelimit-requests-reset': inSeconds(50).toISOString(),
      'anthropic-ratelimit-input-tokens-remaining': '0',
      'anthropic-ratelimit-input-tokens-reset': inSeconds(20).toISOString(),
    },
    20,
  ],
  [429, { ratelimit: ['"day, t=1";r=80;t=900', '"burst";r=0;t=30'] }, 30],
  [429, { ratelimit: 'limit=10, remaining=0, reset=30' }, 30],
  [429, { 'ratelimit-remaining': '0', 'ratelimit-reset': '30' }, 30],
])('%i with %j is a refusal, which holds for %s s', (status, headers, seconds) => {
  expect(announcedLimit({ status, headers }, NOW)).toMatchObject({ isRefusal: true, isTooLong: false });
  expect(announcedLimit({ status, headers }, NOW)!.holdMs).toBe(seconds && seconds * 1000);
});

test.each([
  [200, github(0, 50)],
  [503, { 'retry-after': '50' }],
])('%i with %j holds, and is no refusal', (status, headers) => {
  expect(announcedLimit({ status, headers }, NOW)).toMatchObject({ isRefusal: false, holdMs: 50_000 });
});

test.each([
  [200, github(1, 50)],
  [200, { 'x-ratelimit-remaining': '', 'x-ratelimit-reset': '5' }],
  [202, { 'retry-after': '5' }],
  [403, github(1, 50)],
  [500, { 'retry-after': '5' }],
  [503, {}],
])('%i with %j tells of no limit', (status, headers) => {
  expect(announcedLimit({ status, headers }, NOW)).toBeUndefined();
});
