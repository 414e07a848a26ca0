import fs from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { writeFileNode } from '../../../src/nodes/files/write-file';
import { refusal, times, useFolder } from './folder';
import { zipOf } from './workbooks';

const folder = useFolder({ readFileNode, writeFileNode });
const CSV = `n,text\n${times(2000, (n) => `${n},${(n * 7919).toString(36)}\n`).join('')}`;
const bytesOf = (path) => fs.readFileSync(folder.at(path));

test.each(['csv', 'json', 'jsonl', 'xlsx'])(
  '%s.gz is added to by each commit, and reads back',
  async (format) => {
    const path = `t.${format}.GZ`;
    for (const [at, row] of [{ a: 'x' }, { a: 'y' }, { a: 'z', b: 'new' }].entries())
      await folder.write(path, [row], { key: `${at}` });
    expect(await folder.read(path)).toMatchObject([{ a: 'x' }, { a: 'y' }, { a: 'z', b: 'new' }]);
    expect(await folder.read(`t.${format}`, gunzipSync(bytesOf(path)))).toHaveLength(3);
  },
);

test('bytes are copied as they are', async () => {
  const packed = gzipSync(CSV, { level: 1 });
  await folder.write('copy.gz', [await folder.read('t.csv.gz', packed, { format: 'binary' })]);
  expect(bytesOf('copy.gz')).toEqual(packed);
});

test('a zip gives its one file, or the one that is named', async () => {
  const one = await zipOf({ 'out/a.csv': 'n\n1\n', '__MACOSX/out/._a.csv': 'x' });
  expect(await folder.read('one.zip', one)).toEqual([{ n: '1' }]);
  folder.put('two.zip', await zipOf({ 'out/a.csv': 'n\n1\n', 'b.json.gz': gzipSync('[2]') as any }));
  const entry = (name) => folder.read('two.zip', undefined, { entry: name });
  expect([await entry('a.csv'), await entry('b.json.gz')]).toEqual([[{ n: '1' }], [2]]);
  await expect(entry(undefined)).rejects.toMatchObject(refusal(/`entry` to one of "out\/a.csv"/));
  await expect(entry('../a.csv')).rejects.toMatchObject(refusal(/no `entry`/));
});

test.each(['t.csv.gz', 't.zip'])('%s is refused wherever it is cut off or damaged', async (path) => {
  const whole = path === 't.zip' ? await zipOf({ 't.csv': CSV }) : gzipSync(CSV);
  for (const at of times(8, (step) => Math.floor((whole.length * (step + 1)) / 10))) {
    const damaged = Buffer.from(whole).fill(whole[at] ^ 0xff, at, at + 1);
    for (const bytes of [whole.subarray(0, at), damaged])
      await expect(folder.read(path, bytes)).rejects.toMatchObject(refusal(/cut off|damaged/));
  }
});

test('a file that unpacks past the limits is refused', async () => {
  const repeated = (text, mebibytes) =>
    Buffer.concat(Array(mebibytes).fill(gzipSync(Buffer.alloc(2 ** 20, text))));
  await expect(folder.read('rows.csv.gz', repeated('a\n', 300))).rejects.toMatchObject(
    refusal(/unpacks/, 'LIMIT'),
  );
  await expect(folder.read('t.txt.gz', repeated('a', 17))).rejects.toMatchObject(refusal(/16 MiB/, 'LIMIT'));
});

test('a packed file under another name is told so', async () => {
  await expect(folder.read('t.csv', gzipSync(CSV), { encoding: 'latin1' })).rejects.toMatchObject(
    refusal(/ends in .gz/),
  );
});
