import fc from 'fast-check';
import { Collection } from '../../../src/platform/values/collection';
import { evaluate, paged, render } from './evaluate';

const pageDeeply = (value: any, length: number) => {
  if (Array.isArray(value))
    return paged(
      value.map((element) => pageDeeply(element, length)),
      length,
    );
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, pageDeeply(member, length)]));
};

const small = fc.integer({ min: 0, max: 4 });
const numbers = fc.array(small, { maxLength: 7 });
const data = fc.record({
  a: numbers,
  b: numbers,
  n: small,
  rows: fc.array(fc.record({ id: small, tags: numbers }), { maxLength: 5 }),
});

test.each([
  '[len($a), first($a), last($a), $a[$n], $a[-$n], $a[$n:], $a[1:-$n][0], type($a)]',
  '[$n in $a, $a contains $n, $a == $b, $a == $a[:], $a != [$n], [$n] == $a, $a in pluck($rows, "tags")]',
  '[filter($a, # in $b), map($a, $b[#] ?? #index), count($a, # > $n), find($rows, $n in .tags)]',
  '[any($a, # == $n), all($a, # in $b), none($rows, .tags == $a)]',
  '[groupBy($rows, sum(.tags)), sortBy($rows, first(.tags) ?? 0, "desc"), sort($a)]',
  '[sum($a), avg($a), min($a), max($a), sum($rows, sum(.tags)), max($a[0] ?? 0, $n)]',
  '[reverse($a), reverse($a)[$n:], uniq($a), uniq($rows), concat($a, [9], $b), join($rows, "|")]',
  '[flatten([$a, [[$b]], 9]), flatten(pluck($rows, "tags")), flatten($a)]',
  '[toJSON($rows), string({a: $a}), {(string($a)): $b}, values({a: $a}), $rows[0]?.tags[0]]',
  'any($a, # > 2) && all($b, # > 0) || sum($a) > 3 ? $a[0] : -sum($b)',
  '$rows[0].tags[0] + 1',
])('Collections give what arrays give: %s', async (expression) => {
  const outcome = (values) => evaluate(expression, values).catch((error) => `${error.code} ${error.message}`);
  await fc.assert(
    fc.asyncProperty(data, fc.integer({ min: 1, max: 3 }), async (values, pageLength) => {
      expect(await outcome(pageDeeply(values, pageLength))).toEqual(await outcome(values));
    }),
    { seed: 1, numRuns: 60 },
  );
  await evaluate(expression, { a: [1], b: [2], n: 1, rows: [{ id: 1, tags: [1] }] });
});

test.each([
  ['len($a)', 0],
  ['len(reverse($a[10:]))', 0],
  ['$a[55]', 1],
  ['any($a, # == 15)', 2],
  ['sum($a)', 10],
])('%s reads %d pages', async (expression, pages) => {
  const onRead = jest.fn();
  await evaluate(expression, { a: paged([...Array(100).keys()], 10, onRead) });
  expect(onRead).toHaveBeenCalledTimes(pages);
});

test('text takes a Collection as JSON', async () => {
  expect(await render(['a={{ $a }}!', '{{ $a[2] }}'], { a: paged([1, 'b', 3]) })).toEqual([
    'a=[1,"b",3]!',
    3,
  ]);
});

test('a long range is a view', async () => {
  expect(render('{{ 1..100000000 }}')).toBeInstanceOf(Collection);
  expect(await evaluate('[(1..100000000)[-2:], reverse(1..200000)[8191:8194]]')).toEqual([
    [99999999, 100000000],
    [191809, 191808, 191807],
  ]);
});
