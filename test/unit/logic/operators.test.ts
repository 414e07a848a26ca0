import { evaluateLogic } from '../../../src/language/expressions/logic';

const DATA = {
  bay: { name: 'North', slots: [4, 9, 2], note: null, tag: '' },
  'a.b': 'dotted',
  crates: [
    { fruit: 'fig', kg: 3 },
    { fruit: 'lime', kg: 1 },
    { fruit: 'fig', kg: 2 },
  ],
  stock: { fig: 5, lime: 0 },
  cases: [[1, 'one']],
};
const [FIG3, LIME1, FIG2] = DATA.crates;
const slots = { var: 'bay.slots' };
const crates = { var: 'crates' };
const stock = { var: 'stock' };
const each = { var: '' };
const boom = { throw: 'evaluated' };
const NOON = '2024-02-28T12:00:00Z';

const RESULTS: Record<string, [any, any][]> = {
  reading: [
    [{ var: 'bay.slots.1' }, 9],
    [{ var: 'bay.nothing.deeper' }, null],
    [{ var: ['bay.nothing', 'x'] }, 'x'],
    [{ var: ['bay.note', 'x'] }, null],
    [{ var: { cat: ['bay.', 'name'] } }, 'North'],
    [{ val: 'a.b' }, 'dotted'],
    [{ val: { split: ['bay/name', '/'] } }, 'North'],
    [{ exists: ['bay', 'note'] }, true],
    [{ exists: ['bay', 'door'] }, false],
    [{ missing: ['bay.note', 'bay.tag', 'bay.door'] }, ['bay.door']],
    [{ missing_some: [2, ['bay', 'x', 'y']] }, ['x', 'y']],
    [{ missing_some: [1, ['bay', 'x']] }, []],
    [{ keys: stock }, ['fig', 'lime']],
    [{ values: stock }, [5, 0]],
    [{ entries: { fig: 5 } }, [{ key: 'fig', value: 5 }]],
  ],
  templates: [
    [
      { where: { var: 'bay.name' }, all: [{ '+': [1, 1] }] },
      { where: 'North', all: [2] },
    ],
    [{ uppr: { var: 'bay.name' } }, { uppr: 'North' }],
    [{ log: 1 }, { log: 1 }],
    [{ $cat: ['a', 'b'] }, { cat: ['a', 'b'] }],
    [
      { $$ref: 1, $id: 2 },
      { $ref: 1, id: 2 },
    ],
    [{ 'fanfold:val': ['bay'] }, { 'fanfold:val': ['bay'] }],
    [{ toString: 1 }, { toString: 1 }],
  ],
  control: [
    [{ if: [{}, boom, [], boom, '0', 'text', boom] }, 'text'],
    [{ '?:': [0, boom, {}] }, {}],
    [{ and: [1, {}, boom] }, {}],
    [{ or: [{}, stock, boom] }, DATA.stock],
    [{ '??': [{ var: 'bay.note' }, 0, boom] }, 0],
    [
      {
        switch: [
          2,
          [
            ['2', boom],
            [2, 'two'],
            [boom, boom],
          ],
          boom,
        ],
      },
      'two',
    ],
    [{ match: [1, { var: 'cases' }] }, 'one'],
    [{ switch: [1, 'no list', 'default'] }, 'default'],
    [{ switch: [1, []] }, null],
    [{ try: [{ '/': [3, 0] }, { val: 'type' }] }, 'NaN'],
    [{ try: [{ throw: { type: 'Full', by: 2 } }, { var: 'by' }] }, 2],
    [{ try: [{ if: 1 }, { val: [[1], 'bay', 'name'] }] }, 'North'],
    [
      { map: [[null, true, 1, 's', [], {}, NOON, '2h'], { type: each }] },
      'null boolean number string array object datetime duration'.split(' '),
    ],
  ],
  comparison: [
    [
      { map: [[0, '', false, null, 'x', {}, 1], { '==': [each, null] }] },
      [true, true, true, true, false, false, false],
    ],
    [{ '==': ['7', 7, '7.0'] }, true],
    [{ '==': ['7', '7.0'] }, false],
    [{ '==': [slots, [4, 9, 2]] }, true],
    [{ '===': [stock, { lime: 0, fig: 5 }] }, true],
    [{ '!==': [slots, [4, 9]] }, true],
    [{ '>': [9, 4, 6, boom] }, false],
    [{ '<': ['\uffff', '😀'] }, true],
    [{ '==': [NOON, '2024-02-28T14:00:00+02:00'] }, true],
    [{ '===': [NOON, '2024-02-28T14:00:00+02:00'] }, false],
    [{ '<': ['2024-02-28T13:00:00+02:00', NOON, '2024-02-28T12:00:00.000001Z'] }, true],
    [{ '<': ['90m', '2h'] }, true],
  ],
  arithmetic: [
    [{ '+': [null, '', true, '2.5'] }, 3.5],
    [{ '+': slots }, 15],
    [{ '-': [20, 5, 3] }, 12],
    [{ '*': [-4, 0] }, 0],
    [{ '/': 4 }, 0.25],
    [{ '%': [29, 10, 4] }, 1],
    [
      [{ min: slots }, { max: slots }],
      [2, 9],
    ],
    [
      [{ abs: -3 }, { ceil: -0.5 }, { floor: [1.9, '2.9'] }],
      [3, 0, [1, 2]],
    ],
  ],
  strings: [
    [{ cat: ['#', slots, null, stock] }, '#492{"fig":5,"lime":0}'],
    [{ substr: ['a😀bc', 1, -1] }, '😀b'],
    [{ length: 'a😀' }, 2],
    [{ slice: ['a😀b', null, null, -1] }, 'b😀a'],
    [{ split: ['a😀', ''] }, ['a', '😀']],
    [
      [{ upper: 'fig' }, { lower: 'FIG' }, { trim: ' fig\n' }],
      ['FIG', 'fig', 'fig'],
    ],
    [
      [{ starts_with: ['lime', 'li'] }, { ends_with: ['lime', 'li'] }],
      [true, false],
    ],
    [
      [{ in: ['im', 'lime'] }, { in: [null, 'null'] }],
      [true, false],
    ],
  ],
  arrays: [
    [{ in: [{ kg: 1, fruit: 'lime' }, crates] }, true],
    [{ merge: [[1, null], null, 2, [[3]]] }, [1, 2, [3]]],
    [{ merge: { if: [true, [[1], [2]]] } }, [[1], [2]]],
    [{ slice: [slots, -2] }, [9, 2]],
    [{ slice: [slots, -9, 9, 2] }, [4, 2]],
    [{ sort: [['b', 10, true, 9, null, 'a', false]] }, [null, false, true, 9, 10, 'a', 'b']],
    [{ sort: [crates, false, { var: 'fruit' }] }, [LIME1, FIG3, FIG2]],
    [
      { group_by: [crates, { var: 'fruit' }] },
      [
        { key: 'fig', items: [FIG3, FIG2] },
        { key: 'lime', items: [LIME1] },
      ],
    ],
    [{ distinct: [[1, '1', 1, { a: 1, b: 2 }, { b: 2, a: 1 }]] }, [1, '1', { a: 1, b: 2 }]],
    [{ distinct: [crates, { var: 'fruit' }] }, [FIG3, LIME1]],
  ],
  iteration: [
    [
      { map: [stock, [{ val: [[1], 'key'] }, { val: [[1], 'index'] }, each]] },
      [
        ['fig', 0, 5],
        ['lime', 1, 0],
      ],
    ],
    [{ map: [7, { '*': [each, 2] }] }, [14]],
    [{ filter: [stock, each] }, { fig: 5 }],
    [{ reduce: [crates, { '+': [{ var: 'accumulator' }, { var: 'current.kg' }] }, 10] }, 16],
    [['all', 'some', 'none'].map((name) => ({ [name]: [slots, { '>': [each, 3] }] })), [false, true, false]],
    [
      ['all', 'some', 'none', 'map'].map((name) => ({ [name]: [{ var: 'absent' }, true] })),
      [false, false, true, []],
    ],
    [
      {
        map: [
          ['x'],
          { map: [['y'], { map: [['z'], [{ val: [[1]] }, { val: [[-2]] }, { val: [[3], 'a.b'] }]] }] },
        ],
      },
      [[[['z', 'y', 'dotted']]]],
    ],
  ],
  'dates and durations': [
    [{ timestamp: '36h:90s' }, '1d:12h:1m:30s'],
    [{ datetime: '2024-02-29' }, '2024-02-29T00:00:00Z'],
    [{ '+': [{ datetime: NOON }, { timestamp: '2d' }] }, '2024-03-01T12:00:00Z'],
    [{ '-': [NOON, '30m'] }, '2024-02-28T11:30:00Z'],
    [{ '-': [NOON, '2024-02-29T13:00:00Z'] }, '-1d:1h:0m:0s'],
    [
      [{ '*': [3, '20m'] }, { '/': ['1d', 4] }],
      ['0d:1h:0m:0s', '0d:6h:0m:0s'],
    ],
    [{ parse_date: ['05.11.2023 (07)', 'dd.MM.yyyy (HH)'] }, '2023-11-05T07:00:00Z'],
    [{ format_date: ['2024-01-01T01:02:03+02:00', 'dd/MM/yyyy HH:mm:ss'] }, '31/12/2023 23:02:03'],
    [{ date_diff: ['2024-03-01', NOON, 'days'] }, 1],
    [{ date_diff: [NOON, '2024-03-01', 'hours'] }, -36],
  ],
};

describe.each(Object.entries(RESULTS))('%s', (_, cases) => {
  test.each(cases)('%j gives %j', (rule, result) => {
    expect(evaluateLogic(rule, DATA)).toEqual(result);
  });
});

test('now is the present instant', () => {
  const before = Date.now();
  const now = Date.parse(evaluateLogic({ now: [] }) as string);
  expect(now).toBeGreaterThanOrEqual(before);
  expect(now).toBeLessThanOrEqual(Date.now());
});

test.each<[any, string]>([
  [{ '+': ['3kg', 1] }, '"+": expected a number but got a string that is not numeric'],
  [{ '+': ['0x10'] }, 'not numeric'],
  [{ map: [slots, { if: [true, { '%': [each, 0] }] }] }, '"%": division by zero'],
  [{ '*': [1e308, 10] }, 'too large'],
  [{ max: [1, '2'] }, '"max": expected a number but got a string'],
  [{ min: [] }, '1 or more'],
  [{ '<': [1] }, '"<": expected 2 or more'],
  [{ '==': [slots, [4]] }, 'use "==="'],
  [{ '==': [1, 'one'] }, 'not numeric'],
  [{ or: slots }, '"or": expected a list of arguments'],
  [{ filter: ['text', true] }, 'expected an array but got a string'],
  [{ length: { var: 'absent' } }, 'but got null'],
  [{ slice: [slots, 0, 1, 0] }, 'step'],
  [{ keys: [slots] }, 'expected an object'],
  [{ datetime: '2023-02-29T00:00:00Z' }, 'expected a datetime'],
  [{ parse_date: ['2023-1-1', 'yyyy-MM-dd'] }, 'not a date'],
  [{ '+': [NOON, '999999999d'] }, 'outside the years'],
  [{ date_diff: [NOON, NOON, 'day'] }, 'Did you mean "days"?'],
  [{ try: [boom, { throw: 'Second' }] }, '"throw": Second'],
  [{ secret: 'TOKEN' }, 'secrets cannot be read here'],
])('%j fails', (rule, message) => {
  expect(() => evaluateLogic(rule, DATA)).toThrow(
    expect.objectContaining({ code: 'EXPRESSION', message: expect.stringContaining(message) }),
  );
});

test.each(['+', '-', '*', '/', '%', 'min', 'max'])(
  '"%s" spreads a lone expression, in brackets or not',
  (name) => {
    const list = [17, 5, 3];
    const spread = [{ var: 'list' }, [{ var: 'list' }]].map((args) =>
      evaluateLogic({ [name]: args }, { list }),
    );
    expect(spread).toEqual(Array(2).fill(evaluateLogic({ [name]: list })));
    expect(() => evaluateLogic({ [name]: [list] })).toThrow();
    expect(() => evaluateLogic({ [name]: [{ var: 'list' }, 1] }, { list })).toThrow('an array');
  },
);
