import { chmodSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import fc from 'fast-check';
import { csvLine } from '../../../src/nodes/files/csv-writer';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { writeFileNode } from '../../../src/nodes/files/write-file';
import { view } from '../../../src/platform/values/collection';
import { refusal, times, useFolder } from './folder';

const folder = useFolder({ readFileNode, writeFileNode });
const visible = () => readdirSync(folder.root).filter((name) => name !== '.fanfold');

test('a CSV row quotes what needs it, and no text is a formula', () => {
  expect(csvLine(['=1', '+a', '-1+2', '@a', '\tx', '\rx'])).toBe(`'=1,'+a,'-1+2,'@a,"'\tx","'\rx"\n`);
  expect(csvLine([-5, '-4.50', '+3', '-1,5', 1.2e-7, 1e21])).toBe(
    `-5,-4.50,+3,"-1,5",0.00000012,1${'0'.repeat(21)}\n`,
  );
  expect(csvLine([null, true, 'a"b', 'a;=1', { a: [1, 2] }])).toBe(',true,"a""b","a;=1","{""a"":[1,2]}"\n');
  expect(csvLine(['a', ' b'])).toBe('a," b"\n');
  expect(csvLine([''])).toBe('""\n');
});

test.each<[string, unknown[], string]>([
  ['a.csv', [{ a: 1 }, { '=b': 2, a: null }], "a,'=b\n1,\n,2\n"],
  ['a.csv', [JSON.parse('{"__proto__":1,"toString":2}'), {}], '__proto__,toString\n1,2\n,\n'],
  ['a.csv', [1, 'x'], 'value\n1\nx\n'],
  [
    'a.csv',
    [
      ['a', 'b'],
      [1, 2],
    ],
    'a,b\n1,2\n',
  ],
  ['new/deep/a.JSON', [1, { a: 'é' }], '[\n1,\n{"a":"é"}\n]\n'],
  ['a.ndjson', [0, 'a\nb'], '0\n"a\\nb"\n'],
  ['a.csv', [], ''],
  ['a.json', [], '[]'],
  ['a.jsonl', [], ''],
])('%s of %j', async (path, values, text) => {
  expect(await folder.write(path, values)).toEqual({ path, count: values.length });
  expect(folder.text(path)).toBe(text);
});

test('a collection inside a row is written out', async () => {
  const list = view(2, async function* () {
    yield [1, 2];
  });
  await folder.write('a.jsonl', [{ list }]);
  expect(folder.text('a.jsonl')).toBe('{"list":[1,2]}\n');
});

test('an empty batch whose path depends on the item writes nothing', async () => {
  expect(await folder.commit([])).toEqual({ paths: [], count: 0 });
  expect(visible()).toEqual([]);
});

test('rows go to their files in order, also past what is held in memory', async () => {
  const values = times(6000, (i) => `${i}`.padEnd(500, 'é'));
  const result = await folder.commit(
    values.map((value, i) => ({ path: `${i % 7 ? './' : ''}out/${i % 60}.json`, value })),
  );
  expect([result.count, result.paths.length, readdirSync(folder.at('out')).length]).toEqual([6000, 60, 60]);
  for (let n = 0; n < 60; n++) {
    expect(JSON.parse(folder.text(`out/${n}.json`))).toEqual(values.filter((_, i) => i % 60 === n));
  }
});

test('a new lineage replaces the file and keeps its mode, and a late repeat changes nothing', async () => {
  await folder.write('a.jsonl', [1]);
  chmodSync(folder.at('a.jsonl'), 0o600);
  await folder.write('a.jsonl', [2], { lineage: 'next' });
  expect(await folder.write('a.jsonl', [1])).toEqual({ path: 'a.jsonl', count: 1 });
  expect([folder.text('a.jsonl'), statSync(folder.at('a.jsonl')).mode & 0o777]).toEqual(['2\n', 0o600]);
});

test.each(['csv', 'json', 'jsonl'])(
  'many commits of %s, each repeated, give what one would',
  async (format) => {
    const cell = fc.constantFrom('x', 'é\n"', '', null, 1);
    const row = fc.dictionary(fc.constantFrom('a', 'b\n', 'é'), cell, { minKeys: 1 });
    let run = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.array(row, { maxLength: 2 }), { minLength: 1, maxLength: 4 }),
        async (batches) => {
          const lineage = `run ${run++}`;
          const commits = [...batches.entries()];
          for (const [key, rows] of [...commits, ...commits]) {
            await folder.write(`many.${format}`, rows, { lineage, key: `${key}` });
          }
          await folder.write(`one.${format}`, batches.flat(), { lineage });
          expect(folder.text(`many.${format}`)).toBe(folder.text(`one.${format}`));
        },
      ),
      { seed: 5, numRuns: 20 },
    );
  },
);

test('concurrent commits each add once', async () => {
  await Promise.all(times(80, (i) => folder.write('a.json', [i % 40], { key: `${i % 40}` })));
  expect(JSON.parse(folder.text('a.json')).sort((a, b) => a - b)).toEqual(times(40, (i) => i));
});

test('a small addition does not copy the file, and a large one is a rename', async () => {
  const inode = () => statSync(folder.at('a.json')).ino;
  await folder.write('a.json', [1]);
  const first = inode();
  await folder.write('a.json', [2], { key: 'small' });
  expect(inode()).toBe(first);
  await folder.write('a.json', ['x'.repeat(2 ** 21)], { key: 'large' });
  expect(inode()).not.toBe(first);
  expect(JSON.parse(folder.text('a.json'))).toHaveLength(3);
});

test('nothing is added to a file that something else changed', async () => {
  await folder.write('a.json', [1]);
  folder.put('a.json', 'edited by hand');
  await expect(folder.write('a.json', [2], { key: 'b' })).rejects.toMatchObject(refusal(/has changed it/));
  rmSync(folder.at('a.json'));
  await folder.write('a.json', [2], { key: 'b' });
  expect(JSON.parse(folder.text('a.json'))).toEqual([2]);
});

test.each<[object, RegExp]>([
  [{ path: '../a.csv' }, /outside the root/],
  [{ path: 'a.xls' }, /`format`/],
  [{ path: '.fanfold/a.csv' }, /own state/],
  [{ path: 'good.csv', format: 'json' }, /both as csv and as json/],
])('a row for %j fails the batch before any file is written', async (bad, message) => {
  const rows = [{ path: 'good.csv' }, bad].map((row) => ({ ...row, value: 1 }));
  await expect(folder.commit(rows)).rejects.toMatchObject(refusal(message));
  expect(visible()).toEqual([]);
});

test('a path that cannot be a file is named', async () => {
  folder.put('a.csv/b', '');
  await expect(folder.write('a.csv', [1])).rejects.toMatchObject(refusal(/^a.csv: .*directory/));
  await expect(folder.write('a.csv/b/c.csv', [1])).rejects.toMatchObject(refusal(/is a file, not a folder/));
});

test('an abort at any check leaves no trace, and the commit can be repeated', async () => {
  let allowed = 0;
  for (; ; allowed++) {
    const controller = new AbortController();
    const { signal } = controller;
    let checks = 0;
    signal.throwIfAborted = () => {
      if (checks++ === allowed) controller.abort();
      AbortSignal.prototype.throwIfAborted.call(signal);
    };
    if (await folder.write('new/deep/a.jsonl', [1], { signal }).catch(() => false)) break;
    expect(visible()).toEqual([]);
  }
  expect(allowed).toBeGreaterThan(2);
  expect(folder.text('new/deep/a.jsonl')).toBe('1\n');
});

test('the records of old runs are deleted', async () => {
  for (const [name, days] of Object.entries({ old: 31, recent: 29 })) {
    const time = new Date(Date.now() - days * 86_400_000);
    folder.put(`.fanfold/commits/${name}/entry`, '');
    utimesSync(folder.at(`.fanfold/commits/${name}`), time, time);
  }
  await folder.write('a.csv', [1]);
  const left = readdirSync(folder.at('.fanfold/commits'));
  expect([left.includes('old'), left.includes('recent')]).toEqual([false, true]);
});
