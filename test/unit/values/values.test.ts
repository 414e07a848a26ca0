import fc from 'fast-check';
import { Secrets } from '../../../src/engine/item/secrets';
import { childId } from '../../../src/protocol/ids';
import { checkItem, checkValue } from '../../../src/platform/values/check';
import { formatDuration, parseDuration } from '../../../src/platform/values/duration';
import { parseJson } from '../../../src/platform/values/json';

const SEEDED = { seed: 1, numRuns: 300 };

test('a duration reads back as it was written', () => {
  fc.assert(
    fc.property(fc.nat(10 ** 9), (ms) => parseDuration(formatDuration(ms)) === ms),
    SEEDED,
  );
  expect([300_000, 4000, 500].map(formatDuration)).toEqual(['5m0s', '4s', '500ms']);
  expect(['5 m', '1x', '', -1].map(parseDuration)).toEqual([undefined, undefined, undefined, undefined]);
});

test('an integer in JSON keeps its digits', () => {
  const keepsDigits = (integer: bigint) =>
    `${(parseJson(`{"a": ["1", ${integer}]}`) as any).a[1]}` === `${integer}`;
  fc.assert(fc.property(fc.bigInt(-(10n ** 30n), 10n ** 30n), keepsDigits), SEEDED);
  expect(parseJson('[9007199254740991, 9007199254740993, 0.12345678901234567]', 'plain')).toEqual([
    2 ** 53 - 1,
    '9007199254740993',
    0.12345678901234566,
  ]);
});

test('one value is limited in size and depth, and a collection only by its elements', () => {
  const nineMib = 'x'.repeat(9 * 2 ** 20);
  expect(() => checkItem({ a: nineMib, b: nineMib }, 'it')).toThrow(/16 MiB/);
  expect(checkValue([nineMib, nineMib], 'it')).toHaveLength(2);
  expect(() => checkItem(JSON.parse(`${'['.repeat(201)}${']'.repeat(201)}`), 'it')).toThrow(/200 levels/);
});

test("no two children share an id, and none is too long for Temporal's SQL set-up", () => {
  const names = fc.array(fc.string({ unit: 'grapheme', maxLength: 150 }), { minLength: 1, maxLength: 4 });
  const property = fc.property(names, names, (a, b) => {
    const [idA, idB] = [a, b].map((path) => path.reduce(childId, 'run'));
    expect(Buffer.byteLength(idA)).toBeLessThanOrEqual(255);
    expect(idA === idB).toBe(JSON.stringify(a) === JSON.stringify(b));
  });
  fc.assert(property, SEEDED);
  expect(childId('run', 'a/b')).not.toBe(childId(childId('run', 'a'), 'b'));
});

test('a secret is hidden raw, in a URL and in JSON', () => {
  const property = fc.property(fc.string({ unit: 'grapheme', minLength: 6 }), (secret) => {
    const secrets = new Secrets(new Map([['KEY', secret]]));
    for (const spelling of [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)]) {
      expect(secrets.hideText(`«${spelling}»`)).toBe('«***»');
    }
  });
  fc.assert(property, SEEDED);
});
