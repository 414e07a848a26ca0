import fc from 'fast-check';
import { compileTemplate } from '../../../src/language/expressions/template';
import { FanfoldError } from '../../../src/platform/values/errors';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { evaluate, problemsOf, render, variablesOf } from './evaluate';

const rows = [
  { id: 1, team: 'b', price: 10 },
  { id: 2, team: 'a', price: 30 },
  { id: 3, team: 'b', price: 20 },
];
const values = {
  item: { name: 'Ana', id: '9007199254740993', in: 1 },
  rows,
  node: { Done: { result: { a: 1 } }, Skipped: null },
};

test.each<[string, unknown]>([
  ['1 + 2 * 3 ** 2 - 4 % 3', 18],
  ['[2 ** 3 ** 2, -2 ** 2, 2 ** -1, 10 - 3 - 2, 8 / 2 / 2, 0 * -1]', [512, -4, 0.5, 5, 2, 0]],
  ['[1_000, 1e3, .5, 0xff, nil]', [1000, 1000, 0.5, 255, null]],
  [`['a\\'b', "\\n\\u00e9\\u{1F600}", "\\d", \`\\n\`]`, ["a'b", '\né😀', '\\d', '\\n']],
  ['{a: {b: {"c d": "}}"}}, (item.name): 1, 2: 2,}', { a: { b: { 'c d': '}}' } }, Ana: 1, 2: 2 }],
  [
    '[1 == "1", 0 == false, null == nil, {a: 1, b: [2]} == {b: [2], a: 1}, [] != {}]',
    [false, false, true, true, true],
  ],
  ['$item.id == 9007199254740993', true],
  ['["a" < "b", "\\uffff" < "😀", 2 >= 2, 3 <= 2]', [true, true, true, false]],
  ['[true or 1 / 0, false and 1 / 0, not true or true, !false && false]', [true, false, true, false]],
  [
    '[[1] in [[1]], "name" in $item, "toString" in $item, 3 not in 1..2, 1 in null]',
    [true, true, false, true, false],
  ],
  [
    '["abc" contains "b", "abc" endsWith "c", "abc" not startsWith "a", "a12" matches "\\d+$"]',
    [true, true, false, true],
  ],
  ['[$item.none ?? 1 + 1, false ?? 1, $item.none ?? 0 > 1]', [2, false, false]],
  ['[false ? 1 : true ? 2 : 3, true ?.5 : 1]', [2, 0.5]],
  ['[$item.none, $item.none?.a.b, $item.none?.[0], $item["name"], item.in]', [null, null, null, 'Ana', 1]],
  ['[$item.constructor, $item.__proto__, $rows.map, "a".constructor]', [null, null, null, null]],
  [
    '[$node["Skipped"], $node["Skipped"].result, $node.Skipped.result?.a, $node.Done.result.a]',
    [null, null, null, 1],
  ],
  [
    '[(1..3)[-1], (1..3)[3], (1..3)[-4], (1..4)[1:-1], (1..3)[:9], (1..3)[2:1], 2..1]',
    [3, null, null, [2, 3], [1, 2, 3], [], []],
  ],
  ['[len("a😀b"), "a😀b"[1], "a😀b"[1:], split("a😀", "")]', [3, '😀', '😀b', ['a', '😀']]],
  ['$rows | filter(.price > 10) | map(#.id * 10 + #index) | join("-")', '20-31'],
  ['[$rows | first().id, $rows | len() > 2, count($rows, {#.id > 1})]', [1, true, 2]],
  ['map([[1, 2], [3]], sum(map(#, # * 2)) + len(#))', [8, 7]],
  [
    '[keys({b: 1, B: 2, 10: 3, 9: 4}), values({b: 1, a: 2}), entries({a: 1})]',
    [['10', '9', 'B', 'b'], [2, 1], [{ key: 'a', value: 1 }]],
  ],
  [
    '[find($rows, .team == "a").id, find($rows, false), any([], true), all([], false), none($rows, .id > 3)]',
    [2, null, false, true, true],
  ],
  ['groupBy($rows, .team)', { b: [rows[0], rows[2]], a: [rows[1]] }],
  [
    '[pluck(sortBy($rows, .team), "id"), pluck(sortBy($rows, .team, "desc"), "id"), sort([10, 9])]',
    [
      [2, 1, 3],
      [1, 3, 2],
      [9, 10],
    ],
  ],
  ['pluck([{a: 1}, {}, null], "a")', [1, null, null]],
  [
    '[sum([]), avg([]), min([]), first([]), sum($rows, .price), avg([1, 2]), max(1, 3, 2), min(["b", "a"])]',
    [0, null, null, null, 60, 1.5, 3, 'a'],
  ],
  ['uniq([1, "1", 1, {a: 1, b: 2}, {b: 2, a: 1}, [1], "[1]"])', [1, '1', { a: 1, b: 2 }, [1], '[1]']],
  [
    '[flatten([1, [2, [3]]]), concat([1], [[2]]), reverse([1, 2]), join([1, null, [2]], ",")]',
    [[1, 2, 3], [1, [2]], [2, 1], '1,,[2]'],
  ],
  [
    '[round(1.005, 2), round(-2.5), round(1250, -2), round(1e-7, 2), round(1e300, 20), ceil(-0.5), floor(1.5), abs(-1)]',
    [1.01, -3, 1300, 0, 1e300, 0, 1, 1],
  ],
  [
    '[upper("é"), lower("A"), trim(" a "), trim("--a-b-", "-"), trim("--", "-"), replace("a.a", ".", "$&")]',
    ['É', 'a', 'a', 'a-b', '', 'a$&a'],
  ],
  [
    '[int("-4.9"), int(4.9), float(" 1e2 "), string(1.5), string([1]), type(null), type([])]',
    [-4, 4, 100, '1.5', '[1]', 'null', 'array'],
  ],
  [
    '[toJSON({a: ["b"]}), fromJSON("[12345678901234567890]"), toBase64("é"), fromBase64("w6k=")]',
    ['{"a":["b"]}', [new JsonNumber('12345678901234567890')], 'w6k=', 'é'],
  ],
  ['now() matches `^\\d{4}-\\d\\d-\\d\\dT.*Z$`', true],
  ['$secret.TOKEN', 'secret TOKEN'],
])('%s', (expression, expected) => {
  // Without an await: no Collection is met, so no promise may be made.
  expect(render(`{{ ${expression} }}`, values)).toEqual(expected);
});

test('__proto__ is a key like any other', () => {
  const result = render('{{ [{__proto__: 1}, groupBy(["__proto__"], #), {__proto__: 2}.__proto__] }}');
  expect(JSON.stringify(result)).toBe('[{"__proto__":1},{"__proto__":["__proto__"]},2]');
});

test.each([
  ['$item.none.a', 'cannot read "a" of null, at `.a` (character 11) in {{ $item.none.a }}'],
  ['($item.none?.a).b', 'cannot read "b" of null'],
  ['$node["Skipped"].result.a', 'cannot read "a" of null'],
  ['1 + "a"', 'cannot apply "+" to a number and a string, at `+ "a"`'],
  ['1 < "2"', 'cannot compare a number with a string'],
  ['sort([1, "a"])', 'cannot compare'],
  ['max([1, "2"])', 'cannot compare'],
  ['1 % 0', 'division by zero'],
  ['10 ** 400', 'not a finite number'],
  ['1 && true', 'expected true or false but got a number'],
  ['true && 1', 'expected true or false but got a number'],
  ['null ? 1 : 2', 'expected true or false but got null'],
  ['filter($rows, .id)', 'expected true or false but got a number, at `filter('],
  ['map($rows, .id / 0)', 'at `/ 0)`'],
  ['sum([1, null])', 'element 1 is null'],
  ['$rows[0.5]', 'expected a whole number'],
  ['$rows.length', 'Use len()'],
  ['{(null): 1}', 'as a key'],
  ['int("")', '"" is not a number'],
  ['int($item.id)', 'would be rounded'],
  ['fromJSON("{")', 'not JSON'],
  ['fromJSON("1e999") * 1', 'not a finite number'],
  ['fromBase64("a b!")', 'not Base64'],
  ['"a" matches "(" + ""', 'missing closing )'],
])('%s fails', async (expression, message) => {
  await expect(evaluate(expression, values)).rejects.toMatchObject({
    code: 'EXPRESSION',
    message: expect.stringContaining(message),
  });
});

test.each([
  ['{{ }}', 'empty'],
  ['{{ 1 + }}', 'expected a value, at the end of {{ 1 + }}'],
  ['{{ a b }}', 'expected an operator, at `b` (character 3)'],
  ['{{ a = 1 }}', 'Compare with "=="'],
  ['{{ $item.trim() }}', 'no methods'],
  ['{{ [1 2] }}', 'expected "," or "]"'],
  ['{{ "a }}', 'no closing quote'],
  ['{{ 1 @ 2 }}', 'unexpected "@"'],
  ['a {{ 1', 'no closing "}}"'],
  ['{{ filtre($item, # > 1) }}', 'Did you mean "filter"?'],
  ['{{ constructor(1) }}', 'unknown function'],
  ['{{ 1 | len(2) }}', 'len() takes 1 argument, not 2'],
  ['{{ # + 1 }}', 'outside a predicate'],
  ['{{ $secret }}', 'must be named'],
  ['{{ $secret[$item] }}', 'must be named'],
  ['{{ "a" matches "(" }}', 'missing closing )'],
])('%s is a problem', (template, message) => {
  expect(problemsOf(template)).toEqual([expect.stringContaining(message)]);
});

test('any run of tokens gives a problem, a JSON value or an error with a code', () => {
  const tokens =
    `1 0 -2.5 "a" null true $item $rows # .id ?. . .. , : ? ?? ( ) [ ] { } }} {{ + - * / ** == < in not and
    matches | map( filter( sort( len( join( round( max( uniq( keys( int( split( pluck( $secret $node`.split(
      /\s+/,
    );
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...tokens), { maxLength: 7 }), (picked) => {
      const template = compileTemplate(`{{ ${picked.join(' ')} }}`);
      let result;
      try {
        result = template.evaluate(variablesOf(values));
      } catch (error) {
        return error instanceof FanfoldError;
      }
      expect(JSON.parse(JSON.stringify(result))).toEqual(result);
    }),
    { seed: 1, numRuns: 10_000 },
  );
});
