import fc from 'fast-check';
import { compileTemplate } from '../../../src/language/expressions/template';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { scratchStore } from '../../support/store';
import { evaluate, paged, render, variablesOf } from './evaluate';

const { store, open } = scratchStore();
const keys = [
  ...new Set(['__proto__', '7', 'é😀', ...fc.sample(fc.string({ minLength: 1 }), { seed: 1, numRuns: 500 })]),
].filter((key) => key.trim());
const rows = keys.map((key, at) => ({ key, n: at % 2 ? at : new JsonNumber(`900719925474099300${at}`) }));

test.each([
  '$o',
  'map($keys, $o[#])',
  '[$o.none, $o.constructor, "none" in $o, "7" in $o, null in $o, $o[7], len($o), type($o)]',
  '[keys($o), values($o), merge({a: 1}, $o), pick($o, ["7"]), fromJSON(toJSON([$o]))]',
  '[$o == $plain, $plain == $o, $o == {}]',
])('a large result is an object like any other, also from the store: %s', async (expression) => {
  const plain = Object.fromEntries(rows.map((row) => [row.key, row]));
  const made = await render('{{ keyBy($rows, .key) }}', { rows: paged(rows, 100) });
  const stored = await (await open()).unpack(await store.pack(made, 0));
  const expected = await evaluate(expression, { o: plain, plain, keys });
  for (const o of [made, stored]) expect(await evaluate(expression, { o, plain, keys })).toEqual(expected);
});

test.each([2, 200])('among %d rows, a key must come once and not be blank', async (count) => {
  const keyedWith = (key) => evaluate('keyBy($rows, .key)', { rows: [...rows.slice(0, count), { key }] });
  await expect(keyedWith(7)).rejects.toThrow(`the key "7" comes twice, in elements 1 and ${count}`);
  for (const blank of [null, ' ']) await expect(keyedWith(blank)).rejects.toThrow(/null or blank/);
});

test('written in a body, it reads its table once, unless its key depends on the item', async () => {
  const onRead = jest.fn();
  const table = paged(rows, 1000, onRead);
  const lookUp = async (template, item) => template.evaluate(variablesOf({ table, item }));
  const [constant, varying] = ['.key', '$item + .key'].map((key) =>
    compileTemplate(`{{ keyBy($table, ${key})[$item + "7"]?.n }}`),
  );
  await lookUp(constant, '');
  onRead.mockClear();
  expect([await lookUp(constant, ''), onRead.mock.calls]).toEqual([1, []]);
  expect([await lookUp(varying, 'a'), await lookUp(varying, 'b')]).toEqual([1, 1]);
});
