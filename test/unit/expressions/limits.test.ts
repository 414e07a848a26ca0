import { Evaluation } from '../../../src/language/expressions/evaluation';
import { evaluate, paged, problemsOf, render } from './evaluate';

const refusal = (limit: string) => ({ code: 'LIMIT', message: expect.stringContaining(limit) });

describe('the budget, with every step costing a hundred so that it runs out soon', () => {
  const { spend } = Evaluation.prototype;
  beforeAll(() => {
    Evaluation.prototype.spend = function (steps) {
      spend.call(this, steps * 100);
    };
  });
  afterAll(() => {
    Evaluation.prototype.spend = spend;
  });

  test('allows several passes over a hundredth of a million rows', () => {
    const rows = Array.from({ length: 10_000 }, (_, id) => ({ id, status: id % 2 ? 'active' : 'closed' }));
    const expression =
      '$rows | filter(.status != "new" && .id >= 0) | map({id: .id * 2}) | pluck("id") | max()';
    expect(render(`{{ ${expression} }}`, { rows })).toBe(19_998);
  });

  test.each([
    ['nested passes', 'count(1..9000, count(1..9000, # > 0) > 0)'],
    ['nested lists', 'map(1..9000, 1..9000)'],
    ['a pass over a vast range', 'sum(1..100000000)'],
    ['a value that doubles by sharing', `[1]${' | map([#, #])'.repeat(60)}`],
  ])('stops %s', async (_, expression) => {
    await expect(evaluate(expression)).rejects.toMatchObject(refusal('steps'));
  });
});

test.each([
  ['a copy of a vast range', 'map(1..100000000, #)', 'steps'],
  ['a range past the size of a loop', '1..1e12', 'items'],
  ['a value that grows deeper', `[1]${' | map([#])'.repeat(300)}`, '200 levels'],
  ['text that doubles', `["ab"]${' | map(# + #)'.repeat(60)}`, '16 MiB'],
  ['text that multiplies', `"a"${` | replace("a", "${'a'.repeat(300)}")`.repeat(9)}`, '16 MiB'],
  ['a long separator', 'join(1..9000, join(1..9000))', '16 MiB'],
  ['a large Collection as text', 'toJSON($large)', '16 MiB'],
])('%s is refused', async (_, expression, limit) => {
  const large = paged(Array(10_000).fill('a'.repeat(2 ** 20)));
  await expect(evaluate(expression, { large })).rejects.toMatchObject(refusal(limit));
});

test('a pattern that would backtrack ends', () => {
  expect(render('{{ $text matches "^(a+)+$" }}', { text: `${'a'.repeat(10_000)}b` })).toBe(false);
});

test('an expression may have 10,000 characters', () => {
  expect(render(`{{ 11${'+1'.repeat(4999)} }}`)).toBe(5010);
  expect(render(`{{ "${'a'.repeat(9998)}" }}`)).toHaveLength(9998);
  for (const expression of [`1${'+1'.repeat(5000)}`, `"${'a'.repeat(9999)}"`])
    expect(problemsOf(`{{ ${expression} }}`)).toEqual([expect.stringContaining('10,000 characters')]);
});

test.each(['(', '[', '!', '-', 'abs(', 'a[', '2**', 'a?1:'])('deep nesting of %s is a problem', (opening) => {
  expect(problemsOf(`{{ ${opening.repeat(2000)} }}`)).toEqual([expect.stringContaining('200 levels')]);
});

test('a value that is too deep is a problem', () => {
  const deep = JSON.parse('['.repeat(50_000) + ']'.repeat(50_000));
  expect(problemsOf({ $logic: deep })).toEqual([expect.stringContaining('200 levels')]);
});
