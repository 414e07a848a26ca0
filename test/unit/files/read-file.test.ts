import fc from 'fast-check';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { refusal, times, useFolder } from './folder';

const folder = useFolder({ readFileNode });
const LONG = new JsonNumber('9007199254740993');

test.each<[string, string, unknown]>([
  ['a.json', '\uFEFF {"a": [1, 2], "id": 9007199254740993}', { a: [1, 2], id: LONG }],
  ['a.json', '"a, [b]"', 'a, [b]'],
  ['a.json', 'null', null],
  ['a.json', '[]', []],
  ['a.json', '[[1, 2]]', [[1, 2]]],
  ['a.JSON', '[1, "\\\\", 9007199254740993]', [1, '\\', LONG]],
  ['a.jsonl', '{"id":9007199254740993}\r\n \r\n2\r3', [{ id: LONG }, 2, 3]],
  ['a.ndjson', '\n', []],
  ['a.tsv', 'a, b\tc\n1, 2\t3\n', [{ 'a, b': '1, 2', c: '3' }]],
  ['a.txt', '\uFEFFone\r\ntwo', 'one\r\ntwo'],
])('%s holding %j', async (path, content, value) => {
  expect(await folder.read(path, content)).toEqual(value);
});

test('any values survive being read in pieces', async () => {
  const samples = fc.sample(fc.jsonValue({ stringUnit: 'binary' }), { seed: 3, numRuns: 500 });
  const texts = samples.map((value) => JSON.stringify(value)).filter((text) => !/\d{16}/.test(text));
  const lines = times(20_000, (i) => texts[i % texts.length]);
  const expected = `[${lines.join(',')}]`;
  expect(expected.length).toBeGreaterThan(400_000);
  expect(JSON.stringify(await folder.read('a.json', `[\n${lines.join(',\n')}\n]\n`))).toBe(expected);
  expect(JSON.stringify(await folder.read('a.jsonl', lines.join('\r\n')))).toBe(expected);
});

test('an array is refused exactly if it is not JSON', async () => {
  const tokens = fc.array(fc.constantFrom('[', ']', ',', '1', '{}', '"a,"', ' '), { maxLength: 7 });
  await fc.assert(
    fc.asyncProperty(tokens, async (parts) => {
      const text = `[${parts.join('')}]`;
      const expected = await (async () => JSON.parse(text))().catch(() => 'FILE');
      expect(await folder.read('a.json', text).catch((error) => error.code)).toEqual(expected);
    }),
    { seed: 4, numRuns: 300 },
  );
});

const many = '{"a": 1},\n'.repeat(30_000);
test.each<[string, string, string | undefined, RegExp, object?]>([
  ['a bad token', 'a.json', '{\n"a": 1,\n"b": NaN\n}', /^a.json, line 3: .*'N'/],
  ['a bad element far down', 'a.json', `[\n${many}{"a" 1},\n2]`, /line 30002: .*near/],
  ['a comma too many', 'a.json', '[1,]', /near ",\]"/],
  ['an array cut short', 'a.json', `[\n${many}{"a"`, /line 30002:/],
  ['JSON Lines as JSON', 'a.json', '{"a":1}\n{"a":2}\n', /line 2: .*format: jsonl/],
  ['a bad line', 'a.jsonl', '1\r\n\r\n{"a":\r\n', /^a.jsonl, line 3:/],
  ['empty JSON', 'a.json', ' \n', /empty/],
  ['a missing file', 'in/a.csv', undefined, /^in\/a.csv: no such file/],
  ['a directory', '.', undefined, /directory/],
  ['a path out of the root', '../a.csv', undefined, /outside the root/],
  ['an unknown extension', 'a.dat', 'a', /"\.dat".*`format`/],
  ['types for JSON', 'a.json', '[]', /`types` is for csv/, { types: { a: 'number' } }],
])('%s is refused', async (_, path, content, message, config = {}) => {
  await expect(folder.read(path, content, config)).rejects.toMatchObject(refusal(message));
});

test.each(['json', 'jsonl', 'text'])('one value of %s has a limit', async (format) => {
  const content = `"${'x'.repeat(17 * 2 ** 20)}"`;
  await expect(folder.read('a', content, { format })).rejects.toMatchObject(refusal(/16 MiB/, 'LIMIT'));
});

test('an abort stops the reading', async () => {
  const reading = folder.read('a.txt', 'text', {}, { signal: AbortSignal.abort() });
  await expect(reading).rejects.toMatchObject({ name: 'AbortError' });
});
