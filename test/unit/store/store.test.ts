import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { referenceIn } from '../../../src/platform/store/store';
import { Collection, elementAt, materialize } from '../../../src/platform/values/collection';
import { all, range } from '../../support/pipelines';
import { scratchStore } from '../../support/store';

const { store, folder, open } = scratchStore();
const throughJson = (value: unknown) => JSON.parse(JSON.stringify(value));
const fileOf = (key: string) => path.join(folder, key.slice(0, 2), key);

test('any value comes back as it was, even one that looks like a reference', async () => {
  const key = fc.oneof(fc.constantFrom('$fanfold', '$fanfold_', '__proto__', 'value', 'list'), fc.string());
  const values = fc
    .anything({ key, values: [key, fc.integer(), fc.constant(null)], maxDepth: 3 })
    .map(throughJson);
  const property = fc.asyncProperty(values, fc.constantFrom(0, 40, 10_000), async (value, inlineBytes) => {
    const packed = throughJson(await store.packValue(value, inlineBytes));
    expect(JSON.stringify(await materialize(await open().unpack(packed)))).toBe(JSON.stringify(value));
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test("a user's large array is read a page at a time", async () => {
  const rows = range(20_000).map((id) => ({ id, text: 'x'.repeat(40) }));
  const packed = await store.packValue({ rows }, 1000);
  expect(JSON.stringify(packed).length).toBeLessThan(1000);
  const unpacked: any = await open().unpack(packed);
  expect(unpacked.rows).toBeInstanceOf(Collection);
  expect(await elementAt(unpacked.rows, 19_999)).toEqual(rows[19_999]);
});

test('rows come back as they were from any position, whichever of them fit a table', async () => {
  const odd = fc.constantFrom<any>(
    { id: 1, text: '' },
    { text: 'a', id: 'b' },
    { id: 'a' },
    { id: '\x7f', text: '' },
    { id: '"$fanfold', text: '\ud800' },
    null,
  );
  const property = fc.asyncProperty(fc.nat(3500), odd, fc.nat(2999), async (at, row, start) => {
    const rows = range(3000).map((id) => (id === at ? row : { id: `${id}`, text: 'é'.repeat(id % 600) }));
    const list = (await store.collect([rows.slice(0, 1000), rows.slice(1000)])) as Collection;
    for (let reading = 0; reading < 4; reading++) {
      expect(JSON.stringify((await all(list.pages(start))).flat())).toBe(JSON.stringify(rows.slice(start)));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test("an array in the engine's own structures stays an array, however large", async () => {
  const samples = range(5).map((index) => ({ index, output: 'x'.repeat(100_000) }));
  const packed = await store.pack({ samples }, 1000);
  expect(referenceIn(packed)).toBeDefined();
  expect(await open().unpack(packed)).toEqual({ samples });
});

test('a damaged or missing page is an error that says so', async () => {
  const key = await store.write({ kept: true });
  fs.appendFileSync(fileOf(key), ' ');
  await expect(open().read(key)).rejects.toThrow(/is damaged/);
  fs.rmSync(fileOf(key));
  await expect(open().read(key)).rejects.toThrow(/is missing/);
});
