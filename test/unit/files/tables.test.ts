import fc from 'fast-check';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { writeFileNode } from '../../../src/nodes/files/write-file';
import { refusal, times, useFolder } from './folder';

const folder = useFolder({ readFileNode, writeFileNode });
const read = (content, config?) => folder.read('t.csv', content, config);
const TABLE = 'id,city,n\n1,Oslo,5\n';
const ROWS = [{ id: '1', city: 'Oslo', n: '5' }];

test.each<[string, unknown, object?]>([
  [`Stock\n${TABLE}`, ROWS],
  [`Stock on 1 May,,\nAll shops\n\n${TABLE}`, ROWS],
  ['Stock\n\nid,city\n', []],
  [TABLE.trim(), ROWS],
  [`${TABLE}Total,,many\n\n`, [{ ...ROWS[0], n: 5 }], { skipLastRows: 1, types: { n: 'number' } }],
  [`${TABLE}Total,,5\nEnd of report`, ROWS, { skipLastRows: 2 }],
  ['name\nTotal\n', [{ name: 'Total' }], { skipLastRows: 0 }],
  ['name\nTotalEnergies\n', [{ name: 'TotalEnergies' }]],
  ["a\n'=1\n", [{ a: "'=1" }], { escapeFormulas: false }],
])('%j is read', async (content, rows, config = {}) => {
  expect(await read(content, config)).toEqual(rows);
});

test.each<[string, RegExp]>([
  ['', /empty/],
  ['\uFEFF', /empty/],
  [`${TABLE}2,Ly`, /line 3: .*cut off/],
  [`${TABLE}${'2,Lyon,1\n'.repeat(20_000)}3`, /line 20003: .*cut off/],
  [`${TABLE},Total (1 row),many\n`, /line 3: .*skipLastRows/],
  ['```csv\n' + TABLE + '2,Lyon,1\n3,Rome,2\n```\n', /line 1: .*skipRows/],
  ['name\nSmith, John\nDoe, Jane\n', /skipRows/],
])('refusal %#', async (content, message) => {
  await expect(read(content, { types: { n: 'number' } })).rejects.toMatchObject(refusal(message));
});

test('any text reads back as it was written', async () => {
  const text = fc.string({ unit: fc.constantFrom(..."'=+-@\t\r1.a"), maxLength: 4 });
  const rows = fc.sample(text, { seed: 1, numRuns: 2000 }).map((note) => ({ id: 'x', '=note': note }));
  await folder.write('t.csv', rows);
  expect(await read(undefined)).toEqual(rows);
});

describe('dates', () => {
  const dates = async (cells, config?) =>
    (
      await read(`id,Day\n${cells.map((cell) => `1,"${cell}"\n`).join('')}`, {
        types: { day: 'date' },
        ...config,
      })
    ).map(({ Day }) => Day);

  test.each([
    '2027-01-31',
    '2027/1/31',
    '20270131',
    '2027-01-31T23:30:00-05:00',
    '31.01.2027',
    '31-01-27',
    '1/31/2027 11:05 PM',
    '31-Jan-27',
    'Sunday, January 31st, 2027',
    '31. Januar 2027',
    '46418',
    '46418.75',
  ])('%s', async (cell) => {
    expect(await dates([cell, ' '])).toEqual(['2027-01-31', null]);
  });

  test('any value of the column settles the order, however late it comes', async () => {
    const found = await dates([...times(20_000, () => '01/02/2027'), '01/13/2027']);
    expect([found[0], found.at(-1)]).toEqual(['2027-01-02', '2027-01-13']);
    expect(await dates(['01/02/2027'], { dateOrder: 'dmy' })).toEqual(['2027-02-01']);
    expect(await dates(['03/03/2027'])).toEqual(['2027-03-03']);
  });

  test.each<[string[], RegExp, object?]>([
    [['01/02/2027', '2027-01-31'], /line 2: .*dateOrder/],
    [['31/01/2027', '01/31/2027'], /line 3: .*other dates/],
    [['01/31/2027'], /dateOrder: dmy/, { dateOrder: 'dmy' }],
    [['2027-02-30'], /is not a date/],
    [['2027'], /is not a date/],
  ])('%j is refused', async (cells, message, config = {}) => {
    await expect(dates(cells, config)).rejects.toMatchObject(refusal(message));
  });
});
