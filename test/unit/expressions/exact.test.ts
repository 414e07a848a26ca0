import fc from 'fast-check';
import { scratchStore } from '../../support/store';
import { evaluate, paged, render } from './evaluate';

const { store } = scratchStore();
const AT = '"2027-01-03T23:04:05.678Z"';
const BERLIN = '"Europe/Berlin"';

test.each<[string, unknown]>([
  ['sum([0.1, 0.2])', 0.3],
  ['sum([1e21, 1e-7, -1e21, 0.1])', 0.1000001],
  ['sum([9007199254740991, 2, -2])', 9007199254740991],
  ['avg([0.1, 0.2])', 0.15],
  ['avg([1e-30, 2e-30])', 1.5e-30],
  ['[avg([1, 2, 2]), avg([0, 0])]', [5 / 3, 0]],
  ['merge({a: 1, b: {x: 1}}, {b: {y: 2}}, {a: null})', { a: null, b: { y: 2 } }],
  ['pick({a: 1, b: 2}, ["b", "toString"])', { b: 2 }],
  ['pick({Email: 1, ab: 2, AB: 3}, ["email", "Ab"])', { Email: 1 }],
  ['omit({Password: 1, a: 2, A: 3}, ["password", "a"])', { A: 3 }],
  ['omit({a: 1, b: 2}, ["b", "c"])', { a: 1 }],
  ['toJSON(merge({}, fromJSON(`{"__proto__":1}`)))', '{"__proto__":1}'],
  [
    '[urlEncode("a b/é+"), urlEncode(0.00000012), string(0.00000012)]',
    ['a%20b%2F%C3%A9%2B', '0.00000012', '0.00000012'],
  ],
  ['sha256("abc")', 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'],
  [
    'hmacSha256("Jefe", "what do ya want for nothing?")',
    '5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843',
  ],
  ['toJSON({a: [jsonNumber("19.90"), jsonNumber("-1e400"), jsonNumber(2)]})', '{"a":[19.90,-1e400,2]}'],
  ['jsonNumber("1.10") == jsonNumber("2.20")', false],

  [`parseTime("01.02.2027", "dd.MM.yyyy", ${BERLIN})`, '2027-01-31T23:00:00.000Z'],
  ['parseTime("3 MARCH 27, 12:05 am", "d MMMM yy, h:mm a")', '2027-03-03T00:05:00.000Z'],
  [
    `parseTime("Sun, 03 Jan 2027 10:00:00 -0530", "EEE, dd MMM yyyy HH:mm:ss Z", ${BERLIN})`,
    '2027-01-03T15:30:00.000Z',
  ],
  [`parseTime("20270103T1000.5Z", "yyyyMMdd'T'HHmm.SXXX")`, '2027-01-03T10:00:00.500Z'],
  ['parseTime("2028-366", "yyyy-DDD")', '2028-12-31T00:00:00.000Z'],
  [`parseTime("2027-10-31 02:30", "yyyy-MM-dd HH:mm", ${BERLIN})`, '2027-10-31T00:30:00.000Z'],
  [
    `formatTime(${AT}, "EEEE, d MMM yy, h 'o''clock' a, QQQ YYYY-'W'ww")`,
    "Sunday, 3 Jan 27, 11 o'clock PM, Q1 2026-W53",
  ],
  [
    `formatTime(${AT}, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX Z X VV", ${BERLIN})`,
    '2027-01-04T00:04:05.678+01:00 +0100 +01 Europe/Berlin',
  ],
  [`formatTime(${AT}, "XXX xxx")`, 'Z +00:00'],
  ['formatTime("2027-02-01", "dd HH", "America/New_York")', '01 00'],
  ['addTime("2028-01-31T10:00:00Z", {months: 1})', '2028-02-29T10:00:00.000Z'],
  ['addTime("2028-02-29", {years: 1, seconds: 1.001})', '2029-02-28T00:00:01.001Z'],
  [`addTime("2027-03-27T12:00:00+01:00", {days: 1}, ${BERLIN})`, '2027-03-28T10:00:00.000Z'],
  [`addTime("2027-03-27T12:00:00+01:00", {hours: 24}, ${BERLIN})`, '2027-03-28T11:00:00.000Z'],
  [`addTime("2027-10-31T01:30:00Z", {minutes: 1}, ${BERLIN})`, '2027-10-31T01:31:00.000Z'],
  ['secondsBetween("2027-01-01T01:00:00.5+01:00", "2027-01-01 00:00:00")', -0.5],
])('%s', async (expression, value) => {
  expect(await evaluate(expression)).toEqual(value);
});

test.each<[string, RegExp]>([
  ['parseTime("30.02.2027", "dd.MM.yyyy")', /not a possible date/],
  ['parseTime("2027 25", "yyyy HH")', /not a possible date/],
  ['parseTime("Mon 2027-01-03", "EEE yyyy-MM-dd")', /not a possible date/],
  ['parseTime("2027-01-03x", "yyyy-MM-dd")', /does not have the format/],
  ['parseTime("2027-01-03", "yyyy-mm-dd")', /no month/],
  ['parseTime("2027-01-03", "YYYY-MM-DD")', /The year is yyyy/],
  ['parseTime("2027 12", "yyyy hh")', /AM and PM/],
  [`formatTime(${AT}, "yyyy-MM-ddTHH")`, /"T", which is no field/],
  [`formatTime(${AT}, "yyyy", "local")`, /not a time zone/],
  ['formatTime("2027-02-30", "yyyy")', /ISO 8601/],
  ['formatTime("10:00", "yyyy")', /ISO 8601/],
  [`addTime(${AT}, {day: 1})`, /Did you mean "days"/],
  [`addTime(${AT}, {months: 0.5})`, /whole number/],
  [`addTime(${AT}, {years: 1e9})`, /outside the years/],
  ['jsonNumber("1,\\"admin\\":true")', /not a number/],
  ['jsonNumber("007")', /not a number/],
  ['merge({}, [])', /expected an object/],
])('%s is refused', async (expression, message) => {
  await expect(evaluate(expression)).rejects.toMatchObject({
    code: 'EXPRESSION',
    message: expect.stringMatching(message),
  });
});

test('a sum of prices is that of their cents, in any order', async () => {
  const cents = fc.array(fc.integer({ min: -1e12, max: 1e12 }), { maxLength: 50 });
  const adds = async (all: number[]) =>
    (await evaluate('sum($vars)', {
      vars: paged(
        all.map((each) => each / 100),
        7,
      ),
    })) ===
    all.reduce((a, b) => a + b, 0) / 100;
  await fc.assert(fc.asyncProperty(cents, adds), { seed: 7, numRuns: 300 });
});

test('bytes have fields and digests, and become text only through toBase64', async () => {
  const vars = await store.storeBytes([Buffer.from('abc')], { contentType: 'a/b', name: 'n' });
  expect(await evaluate('[type($vars), $vars.bytes, $vars.reference, toBase64($vars)]', { vars })).toEqual([
    'bytes',
    3,
    null,
    'YWJj',
  ]);
  expect(
    await evaluate('[sha256($vars), hmacSha256("k", $vars)] == [sha256("abc"), hmacSha256("k", "abc")]', {
      vars,
    }),
  ).toBe(true);
  for (const template of ['is {{ $vars }}', '{{ toJSON({a: $vars}) }}'])
    await expect((async () => render(template, { vars }))()).rejects.toThrow(/toBase64/);
});
