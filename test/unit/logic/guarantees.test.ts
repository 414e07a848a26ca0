import fc from 'fast-check';
import jsonLogic from 'json-logic-js';
import {
  checkLogic,
  compileLogic,
  evaluateLogic,
  logicWarnings,
  secretNames,
  usesOperator,
} from '../../../src/language/expressions/logic';
import { OPERATORS } from '../../../src/language/expressions/logic/operators';

const withCode = (code) => expect.objectContaining({ code });
const upTo = (length) => Array.from({ length }, (_, at) => at);
const nest = (times, wrap, core: any = 1) => upTo(times).reduce((inner) => wrap(inner), core);

function frozen(value) {
  if (typeof value === 'object' && value) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

test('json-logic-js behaves as before for its other users', () => {
  expect(evaluateLogic({ '!!': [{}] })).toBe(false);
  expect(jsonLogic.apply({ '!!': [{}] })).toBe(true);
  expect(jsonLogic.apply({ '+': ['3kg', 1] })).toBe(4);
  expect(() => jsonLogic.apply({ upper: 'a' } as any)).toThrow('Unrecognized operation');
});

test.each(['constructor', '__proto__', 'toString', 'list.length', 'list.map', 'text.length', 'text.0'])(
  '%s is not readable',
  (path) => {
    const segments = path.split('.');
    const rule = [
      { var: path },
      { var: [path, 'absent'] },
      { val: segments },
      { exists: segments },
      { missing: path },
    ];
    expect(evaluateLogic(rule, { list: [1], text: 'abc' })).toEqual([null, 'absent', null, false, [path]]);
  },
);

test('__proto__ is a key like any other', () => {
  const text = '{"__proto__":{"a":1}}';
  const data = JSON.parse(text);
  for (const rule of [data, { $__proto__: { var: '__proto__' } }, { filter: [{ var: '' }, true] }]) {
    expect(JSON.stringify(evaluateLogic(rule, data))).toBe(text);
  }
});

test('data that looks like a rule stays data', () => {
  const data = { list: [{ throw: 'evaluated' }] };
  expect(evaluateLogic({ map: [{ var: 'list' }, { if: [true, { var: '' }] }] }, data)).toEqual(data.list);
});

test('changing a result does not change the next', () => {
  const evaluate = compileLogic({ list: [1] });
  (evaluate(null) as any).list.push(2);
  expect(evaluate(null)).toEqual({ list: [1] });
});

test('any rule gives plain JSON or an EXPRESSION error, and changes neither rule nor data', () => {
  const leaf = fc.constantFrom<any>(
    null,
    true,
    0,
    -1,
    2.5,
    1e308,
    '',
    'a',
    '3',
    '2h',
    '2024-01-01T00:00:00Z',
    {},
    { var: '' },
    { var: 'a' },
    { var: 'b' },
  );
  const { rule } = fc.letrec<any>((tie) => ({
    rule: fc.oneof({ maxDepth: 3 }, leaf, tie('list'), tie('call'), tie('call')),
    list: fc.array(tie('rule'), { maxLength: 4 }),
    call: fc
      .tuple(fc.constantFrom('if', 'plain', ...OPERATORS.keys()), fc.oneof(tie('list'), tie('rule')))
      .map(([name, args]) => ({ [name]: args })),
  }));
  const data = frozen({ a: [3, 1, null, [2]], b: { x: 1, y: 'z' } });
  const holds = (sample) => {
    let result;
    try {
      result = evaluateLogic(frozen(sample), data);
    } catch (error) {
      expect(error).toEqual(withCode('EXPRESSION'));
      return;
    }
    expect(result).toEqual(JSON.parse(JSON.stringify(result)));
  };
  fc.assert(fc.property(rule, holds), { seed: 7, numRuns: 5000 });
});

describe('limits', () => {
  const accumulator = { var: 'accumulator' };
  const repeat = (times, step, first) => ({ reduce: [upTo(times), step, first] });
  // Long strings use up the budget in few operations, which keeps these tests quick.
  const long = 'x'.repeat(10_000);
  const vast = repeat(60, [accumulator, accumulator], long);

  test.each<[string, any]>([
    ['a deep rule', nest(50_000, (inner) => ({ '!': inner }))],
    ['a rule that repeats its own parts', nest(60, (inner) => [inner, inner])],
    ['a doubling string', repeat(60, { cat: [accumulator, accumulator] }, 'x')],
    ['a deep result', repeat(20_000, [accumulator], 1)],
    ['a deep comparison', { '===': [repeat(20_000, [accumulator], 1), repeat(20_000, [accumulator], 1)] }],
    ['a vast result', vast],
    ['a vast text, even under try', { try: [{ cat: [vast] }, 'caught'] }],
    ['nested passes', nest(8, (inner) => ({ all: [upTo(100), inner] }), { trim: long })],
  ])('%s is refused', (_, rule) => {
    expect(() => evaluateLogic(rule)).toThrow(withCode('LIMIT'));
  });

  test('long argument lists and the deepest rule allowed are evaluated', () => {
    expect(evaluateLogic({ max: upTo(300_000) })).toBe(299_999);
    expect(evaluateLogic(nest(200, (inner) => ({ and: [inner] })))).toBe(1);
  });
});

describe('secrets', () => {
  const options = { secret: (name) => `value of ${name}` };

  test('are read by name', () => {
    expect(compileLogic({ upper: { secret: { var: '' } } }, options)('key')).toBe('VALUE OF KEY');
  });

  test('do not appear in the error of any operator but throw', () => {
    const messages = [...OPERATORS.keys()].flatMap((name) => {
      try {
        compileLogic({ [name]: [{ secret: 'A' }, 1, { secret: 'A' }] }, options)(null);
        return [];
      } catch (error: any) {
        return error.message.includes('value of') ? [name] : [];
      }
    });
    expect(messages).toEqual(['throw']);
  });
});

describe('inspecting a rule', () => {
  test('keys that collide once unescaped are refused, also in a branch that is never taken', () => {
    const rule = { if: [false, { id: 1, $id: 2 }] };
    expect(checkLogic(rule)).toEqual([expect.stringContaining('"id" and "$id"')]);
    expect(() => compileLogic(rule)).toThrow(withCode('EXPRESSION'));
    expect(checkLogic({ $id: 1, $$id: 2 })).toEqual([]);
  });

  test('too deep a rule is a finding', () => {
    expect(checkLogic(nest(201, (inner) => [inner]))).toEqual([expect.stringContaining('200 levels')]);
  });

  test('an unescaped XML key is a warning', () => {
    expect(logicWarnings({ a: { $text: 1, $$value: 2 } })).toEqual([expect.stringContaining('"$$text"')]);
  });

  test('calls are told from templates with the same key', () => {
    const templates = [{ $secret: 'A' }, { secret: 'B', other: 1 }];
    expect(usesOperator(templates, 'secret')).toBe(false);
    const calls = [templates, { header: { secret: 'C' } }, { secret: ['C'] }, { secret: { var: 'D' } }];
    expect(usesOperator(calls, 'secret')).toBe(true);
    expect(secretNames(calls)).toEqual(['C']);
  });
});
