import fc from 'fast-check';
import { stringifyJson } from '../../../src/platform/values/json';
import { readDecimal } from '../../../src/platform/values/numbers';
import { isNearMiss } from '../../../src/platform/values/suggest';
import { evaluate, paged, problemsOf } from './evaluate';

const SEEDED = { seed: 1, numRuns: 200 };

/** `spellings` stand for distinct values, from the least to the greatest. */
async function expectOrder(spellings: any[]) {
  const values = {
    mixed: paged([...spellings.slice(1).reverse(), spellings[0]]),
    a: spellings[0],
    b: spellings[1],
  };
  const found = await evaluate(
    '[sort($mixed), min($mixed), max(concat([null], $mixed)), $a < $b, $a >= $b]',
    values,
  );
  expect(found).toEqual([spellings, spellings[0], spellings.at(-1), true, false]);
}

test('decimals are ordered exactly, as numbers and as text', async () => {
  const near = fc
    .tuple(fc.constantFrom(0n, 10n ** 22n, -(10n ** 22n)), fc.bigInt(-5000n, 5000n))
    .map(([base, step]) => base + step);
  const spell = (units: bigint) =>
    `${units < 0n ? '-' : ''}${String(units < 0n ? -units : units)
      .padStart(3, '0')
      .replace(/\d\d$/, '.$&')}`;
  const holds = async (units: bigint[]) => {
    const texts = units.sort((a, b) => (a < b ? -1 : 1)).map(spell);
    await expectOrder(texts);
    await expectOrder(texts.map((text) => readDecimal(text)));
  };
  await fc.assert(fc.asyncProperty(fc.uniqueArray(near, { minLength: 2 }), holds), SEEDED);
});

test('times are ordered by instant, in any offset and spelling', () =>
  expectOrder([
    '2026-10-25',
    '2026-10-25 02:45:00+02',
    '2026-10-25T00:45:00.000001Z',
    '2026-10-25 06:15:00.5+05:30',
    '2026-10-25T02:10:00+0100',
    '2026-10-24T21:00-05:00',
    '2026-10-25 03:00:00',
  ]));

test.each([
  ['sort(["10", "9", "a"])', '["10","9","a"]'],
  ['max(["10", "9", "2026-01-01"])', '"9"'],
  ['sort(["101", "", "98"])', '["","98","101"]'],
  ['[min([null]), min(null, 2)]', '[null,2]'],
  [
    '[9007199254740993 == "9007199254740993", 9007199254740993 == 9007199254740992, jsonNumber("1.50") == 1.5]',
    '[true,false,true]',
  ],
  [
    '[-9007199254740993, int(9007199254740993.5), 9007199254740993 + 0, "#" + 9007199254740993]',
    '[-9007199254740993,9007199254740993,9007199254740992,"#9007199254740993"]',
  ],
  ['[len(9007199254740993), 9007199254740993[0:2], 9007199254740993 endsWith "3"]', '[16,"90",true]'],
  ['sum([12345678901234.5678, -12345678901234])', '0.5678'],
  ['uniq([9007199254740993, "9007199254740993"])', '[9007199254740993]'],
  ['omit(merge({sku: 1, 2024: 2}, {x: 3, 2023: 4}), ["x"])', '{"sku":1,"2024":2,"2023":4}'],
  [
    '[formatTime(1767225600, "yyyy-MM-dd"), formatTime("1767225600", "yyyy DDD \'hm\'")]',
    '["2026-01-01","2026 001 hm"]',
  ],
])('%s', async (expression, json) => {
  expect(stringifyJson(await evaluate(expression))).toBe(json);
});

test.each([
  ['YYYY-MM-DD', /yyyy.* dd/],
  ['mm/dd/yyyy HH:mm', /the month is MM/],
  ['yyyy-mm-dd', /MM/],
  ['yyyy-mm-dd HH:mm', /MM/],
  ['dd/mm/yyyy HH:mm', /MM/],
  ['hh:mm', /HH/],
])('the format %s is refused, before the run if it is literal', async (format, meant) => {
  expect(problemsOf(`{{ formatTime(now(), "${format}") }}`)).toEqual([expect.stringMatching(meant)]);
  await expect(evaluate('formatTime(now(), $format)', { format })).rejects.toThrow(meant);
});

test('a near miss differs in case, in _ or -, or by one letter or swap', () => {
  const names = [
    'Email1',
    'e_mail-1',
    'emial1',
    'emaill1',
    'emal1',
    'amail1',
    'email1',
    'email2',
    'email',
    'email12',
    'emai1l',
    'amall1',
  ];
  expect(names.filter((name) => isNearMiss('email1', name))).toEqual(names.slice(0, 6));
});
