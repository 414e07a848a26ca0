import fc from 'fast-check';
import { compileTemplate } from '../../../src/language/expressions/template';
import { bulkCall, rowReader } from '../../../src/nodes/http/bulk';
import { JsonNumber } from '../../../src/platform/values/numbers';

const BY_POSITION = {
  result: '{{ $response.body.results[$rowIndex].id }}',
  error: '{{ $response.body.results[$rowIndex]?.error }}',
};

/** Each row's result, or the code of its error. */
async function outcomes(rows: any[], body: object, templates: object = BY_POSITION) {
  const evaluate = (template, variables, options) =>
    compileTemplate(template).evaluate(
      { get: (name) => ({ rows, ...variables })[name] } as any,
      options?.watcher,
    );
  const bulk = bulkCall.parse({ size: 10, row: 0, ...templates });
  const read = await rowReader(bulk, { status: 200, headers: {}, body } as any, { evaluate } as any);
  return Promise.all(
    rows.map(async (row, at) => read(row, at)).map((each) => each.catch(({ code }) => code)),
  );
}

const people = ['a', 'b', 'c', 'd', 'e'].map((name) => ({
  team: 'red',
  fields: { email: `${name}@Example.com` },
}));

test('results that name their rows go to those, and a row that has none fails', async () => {
  const answered = fc.shuffledSubarray([0, 1, 2, 3, 4], { minLength: 1 });
  const property = fc.asyncProperty(answered, async (ids) => {
    const results = ids.map((id) => ({ id, team: 'red', email: people[id].fields.email.toLowerCase() }));
    expect(await outcomes(people, { results })).toEqual(
      people.map((_, id) => (ids.includes(id) ? id : 'BAD_RESPONSE')),
    );
  });
  await fc.assert(property, { seed: 1 });
});

test.each<[string, (n: number) => unknown, (n: number) => object, string?]>([
  ['digits under another name', (n) => ({ sku: `${n}0` }), (n) => ({ ref: `${n}0` })],
  ['digits that come back as a number', (n) => ({ sku: `${n}0` }), (n) => ({ sku: n * 10 })],
  ['a number that comes back as text', (n) => ({ sku: n * 10 }), (n) => ({ sku: `${n}0` })],
  ['a cell of a row that is a list', (n) => ['red', `s${n}`], (n) => ({ sku: `s${n}` })],
  ['a deep field', (n) => ({ a: { b: { c: { sku: `s${n}` } } } }), (n) => ({ sku: `s${n}` })],
  [
    'a field that pluck drops',
    (n) => `s${n}`,
    (n) => ({ sku: `s${n}` }),
    'pluck($response.body.results, "id")',
  ],
  ['a field that map drops', (n) => `s${n}`, (n) => ({ sku: `s${n}` }), 'map($response.body.results, .id)'],
])('results in any order are paired by %s', async (_, row, echo, ids = undefined) => {
  const all = [1, 2, 3, 4];
  const property = fc.asyncProperty(fc.shuffledSubarray(all, { minLength: 4 }), async (order) => {
    const results = order.map((n) => ({ id: `of ${n}`, ...echo(n) }));
    const templates = ids ? { result: `{{ ${ids}[$rowIndex] }}` } : BY_POSITION;
    expect(await outcomes(all.map(row), { results }, templates)).toEqual(all.map((n) => `of ${n}`));
  });
  await fc.assert(property, { seed: 2, numRuns: 20 });
});

test("numbers that count up are the server's own", async () => {
  const results = [{ id: 1 }, { id: 2 }];
  expect(await outcomes([{ id: 2 }, { id: 1 }], { results })).toEqual([1, 2]);
  expect(await outcomes([{ id: '2' }, { id: '1' }], { results })).toEqual([1, 2]);
});

const two = [
  { id: '1', sku: 'a' },
  { id: '2', sku: 'b' },
];
const FAILED = ['BAD_RESPONSE', 'BAD_RESPONSE'];

test.each<[string, object, unknown[], object?]>([
  ['by position', { results: [{ id: 7 }, { error: 'taken' }] }, [7, 'REJECTED']],
  ['too few', { results: [{ id: 7 }] }, FAILED],
  ['too many', { results: [{ id: 7 }, { id: 8 }, { id: 9 }] }, FAILED],
  ['too few, read only for errors', { results: [{}] }, FAILED, { error: BY_POSITION.error }],
  ['one row named twice', { results: [7, 8].map((id) => ({ id, sku: 'b' })) }, [7, 8]],
  [
    "by a name before the server's own ids",
    {
      results: [
        { id: '1', sku: 'b' },
        { id: '2', sku: 'a' },
      ],
    },
    ['2', '1'],
  ],
  [
    'under another name',
    {
      results: [
        { id: 8, ref: 'b' },
        { id: 7, ref: 'a' },
      ],
    },
    [7, 8],
  ],
  ['under another name, with one missing', { results: [{ id: 8, ref: 'b' }] }, ['BAD_RESPONSE', 8]],
  ['with no errors', { errors: [] }, [null, null], { error: '{{ $response.body.errors[$rowIndex] }}' }],
  [
    'with errors that name their rows',
    { errors: [{ sku: 'b' }] },
    [null, 'REJECTED'],
    { error: '{{ $response.body.errors[$rowIndex] }}' },
  ],
  [
    'with a parallel list',
    { results: [{ sku: 'b' }, { id: 7, sku: 'a' }], errors: ['taken', null] },
    [7, 'REJECTED'],
    { ...BY_POSITION, error: '{{ $response.body.errors[$rowIndex] }}' },
  ],
])('results: %s', async (_, body, expected, templates = BY_POSITION) => {
  expect(await outcomes(two, body, templates)).toEqual(expected);
});

test.each<[string, (n: number) => object, (n: number) => object]>([
  [
    'a long id that comes back bare',
    (n) => ({ ref: `900719925474099${n}0` }),
    (n) => ({ ref: new JsonNumber(`900719925474099${n}0`) }),
  ],
  ['text that counts up', (n) => ({ sku: `${n}` }), (n) => ({ ref: `${n}` })],
  [
    'a field that one result has elsewhere',
    (n) => ({ sku: `s${n}` }),
    (n) => (n === 2 ? { input: { sku: 's2' } } : { sku: `s${n}` }),
  ],
  [
    'a field that one row lacks',
    (n) => ({ sku: n === 2 ? null : `s${n}` }),
    (n) => ({ sku: n === 2 ? null : `s${n}` }),
  ],
])('rows and results in any order are paired by %s', async (_, row, echo) => {
  const order = fc.shuffledSubarray([1, 2, 3], { minLength: 3 });
  const property = fc.asyncProperty(order, order, async (sent, said) => {
    const results = said.map((n) => ({ id: `of ${n}`, ...echo(n) }));
    expect(await outcomes(sent.map(row), { results })).toEqual(sent.map((n) => `of ${n}`));
  });
  await fc.assert(property, { seed: 3, numRuns: 60 });
});

test('results that are out of order, and of which several name no row, go to none', async () => {
  const rows = [...'abcde'].map((sku) => ({ sku }));
  const results = [...'cab'].map((sku) => ({ id: 1, sku }));
  expect(await outcomes(rows, { results: [...results, { id: 2 }, { id: 3 }] })).toEqual(
    Array(5).fill('BAD_RESPONSE'),
  );
});

test("neither a mention of another row nor the server's own ids put results out of order", async () => {
  const rows = [
    { sku: 'a', quantity: '2' },
    { sku: 'b', quantity: '1' },
  ];
  expect(await outcomes(rows, { results: [{ id: '1' }, { id: '2', parent: { sku: 'a' } }] })).toEqual([
    '1',
    '2',
  ]);
});

test('nor do mentions of the row before', async () => {
  const rows = [...'abcd'].map((sku) => ({ sku }));
  const results = rows.map((_, id) => ({ id, previous: rows[id - 1] ?? null }));
  expect(await outcomes(rows, { results })).toEqual([0, 1, 2, 3]);
});

test('an error in the place of the list fails the request, even behind ?.', async () => {
  const templates = { error: '{{ $response.body.results?.[$rowIndex]?.error }}' };
  await expect(outcomes(two, { error: 'quota' }, templates)).rejects.toThrow(
    /does not say which rows failed.*quota/,
  );
  expect(await outcomes(two, { ok: true }, templates)).toEqual([null, null]);
});
