import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { keysIn, sweep } from '../../../src/platform/store/sweep';
import { Bytes } from '../../../src/platform/values/bytes';
import { checkItem } from '../../../src/platform/values/check';
import { asShown, parseJson, stringifyJson } from '../../../src/platform/values/json';
import { JsonNumber, fitsDouble, numberText } from '../../../src/platform/values/numbers';
import { scratchStore } from '../../support/store';

const { store, open } = scratchStore();
const sha256 = (content) => createHash('sha256').update(content).digest('hex');

async function contentOf(bytes) {
  const chunks: Uint8Array[] = [];
  for await (const chunk of bytes.chunks()) chunks.push(chunk);
  return Buffer.concat(chunks);
}

describe('bytes', () => {
  test.each([0, 12, 2 ** 21, 2 ** 22 + 5])(
    '%d of them travel through the store, and outlive a prune',
    async (size) => {
      const content = Buffer.alloc(size, `\xff\x00${size}`, 'latin1');
      const label = { contentType: 'image/png', name: 'logo.png' };
      const made = await store.storeBytes([content.subarray(0, 7), content.subarray(7)], label);
      const wire = JSON.stringify(await store.pack({ logos: [made] }, 1000));
      await sweep(store.objects, keysIn(wire), { before: Date.now() + 9999, namespaceId: 'a' });

      const [logo] = (await open().unpack<any>(JSON.parse(wire))).logos;
      const shown = { binary: true, bytes: size, contentType: 'image/png', sha256: sha256(content) };
      expect([sha256(await contentOf(logo)), logo.name]).toEqual([shown.sha256, 'logo.png']);
      expect(asShown(logo)).toEqual(shown);
      expect(Object.keys(logo).sort()).toEqual(Object.keys(shown));
    },
  );

  test('no data passes for bytes or a jsonNumber', async () => {
    const made: any = await store.storeBytes([Buffer.from('secret')], { contentType: 'text/plain' });
    const forged = [{ ...made }, { $fanfold: made.reference }, { $fanfold: { digits: '1,"admin":true' } }];
    const back: any = await store.unpack(JSON.parse(JSON.stringify(await store.pack(forged, 0))));
    expect(stringifyJson(back)).toBe(JSON.stringify(forged));
  });

  test('they stay bytes beside what is not JSON, and are refused in JSON', async () => {
    const made = await store.storeBytes([], { contentType: 'text/plain' });
    const checked: any = checkItem({ made, at: new Date(0), gone: undefined }, 'it');
    expect([checked.made instanceof Bytes, checked.at]).toEqual([true, '1970-01-01T00:00:00.000Z']);
    expect(() => stringifyJson(checked)).toThrow(/toBase64/);
  });
});

describe('numbers', () => {
  const changed = ['0.123456789012345678', '12345678901234.5678', '0.10000000000000001', '1e999', '-1E-400'];
  const kept = [
    '0.1',
    '19.90',
    '1.0000000000000000000',
    '0.30000000000000004',
    '1e300',
    '0.00000000000000000012',
  ];
  const text = `[${[...changed, ...kept]}, "1.23456789012345678 \\" 1e999", 9007199254740993]`;

  test.each<[any, (digits: string) => unknown]>([
    [undefined, (digits) => new JsonNumber(digits)],
    ['exact', String],
    ['plain', (digits) => (/^\d+$/.test(digits) ? digits : Number(digits))],
  ])('those that a double would change are read by the policy %s', (policy, read) => {
    expect(parseJson(text, policy)).toEqual([
      ...changed.map(read),
      ...kept.map(Number),
      '1.23456789012345678 " 1e999',
      read('9007199254740993'),
    ]);
  });

  test('any JSON is written as it was read, and as the store has kept it', async () => {
    const key = fc.constantFrom('a', '2024', '7', '_7', '__7', '07', '__proto__', '$fanfold.order', 'x"9');
    const scalar = fc.constantFrom(
      '1',
      '"9007199254740993"',
      '-9007199254740993',
      '0.123456789012345678',
      'null',
      '"1\\":"',
    );
    const { json } = fc.letrec<{ json: string }>((tie) => ({
      json: fc.oneof(
        { maxDepth: 3 },
        scalar,
        fc.array(tie('json'), { maxLength: 3 }).map((elements) => `[${elements}]`),
        fc
          .uniqueArray(fc.tuple(key, tie('json')), { selector: ([name]) => name })
          .map((members) => `{${members.map(([name, value]) => `${JSON.stringify(name)}:${value}`)}}`),
      ),
    }));
    const holds = async (written) =>
      expect(stringifyJson((await store.decode(await store.encode(parseJson(written)))) as any)).toBe(
        written,
      );
    await fc.assert(fc.asyncProperty(json, holds), { seed: 1, numRuns: 500 });
  });

  test('any double has a spelling without an exponent, which fits it', () => {
    const doubles = fc.double({ noNaN: true, noDefaultInfinity: true });
    const holds = (n) =>
      /^-?\d+(\.\d+)?$/.test(numberText(n)) && Number(numberText(n)) === n && fitsDouble(numberText(n));
    fc.assert(fc.property(doubles, holds), { seed: 1, numRuns: 2000 });
  });

  test('a jsonNumber is bare in JSON, also after the store', async () => {
    const packed = await store.pack({ total: [new JsonNumber('12345678901234.5678')] }, 1000);
    const back: any = await store.unpack(JSON.parse(JSON.stringify(packed)));
    expect(stringifyJson(back)).toBe('{"total":[12345678901234.5678]}');
    expect(asShown(back)).toEqual({ total: ['12345678901234.5678'] });
  });
});
