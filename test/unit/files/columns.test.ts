import { readFileNode } from '../../../src/nodes/files/read-file';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { refusal, times, useFolder } from './folder';

const folder = useFolder({ readFileNode });
const read = (content, config?) => folder.read('t.csv', content, config);

test.each<[string, string, object, unknown]>([
  ['names that repeat', 'id,P,P\n1,2,3\n', { columns: ['id', 'a', 'b'] }, [{ id: '1', a: '2', b: '3' }]],
  ['fewer names than columns', 'x,y\n1,2\n', { columns: [2024] }, [{ 2024: '1', y: '2' }]],
  [
    'no header',
    'a,1\nb,2,c\n',
    { header: false },
    [
      { column1: 'a', column2: '1', column3: '' },
      { column1: 'b', column2: '2', column3: 'c' },
    ],
  ],
  [
    'no header, below a title',
    'T\na;1\n',
    { header: false, skipRows: 1, columns: ['k', 'n'], types: { N: 'number' } },
    [{ k: 'a', n: 1 }],
  ],
  ['types in their own case first', 'a,A\n1,2\n', { types: { A: 'number' } }, [{ a: '1', A: 2 }]],
  [
    'nulls',
    'a,b,c,d\nn/a,n/a,-999,n/a 1\n',
    { nulls: ['n/a', -999], types: { a: 'string', b: 'number' } },
    [{ a: null, b: null, c: null, d: 'n/a 1' }],
  ],
  [
    'empty cells as null',
    'a,b,c\n1,\n',
    { nulls: [''], types: { c: 'string' } },
    [{ a: '1', b: null, c: null }],
  ],
  [
    'exact numbers',
    'k;n\na;12.345.678.901.234,5678\nb;19,90\n',
    { types: { n: 'number' }, numbers: 'exact' },
    [
      { k: 'a', n: '12345678901234.5678' },
      { k: 'b', n: 19.9 },
    ],
  ],
])('%s', async (_, content, config, rows) => {
  expect(await read(content, config)).toEqual(rows);
  expect(folder.warnings).toEqual([]);
});

test.each<[string, object, RegExp]>([
  ['ab,Ab\n1,2\n', { types: { AB: 'number' } }, /could be "ab" or "Ab"/],
  ['1,2,3\n', { header: false, columns: ['a', 'b'] }, /line 1: .*`columns` has 2/],
  ['a,b\n1,2\n', { columns: ['b'] }, /duplicate name "b"/],
])('%j is refused under %j', async (content, config, message) => {
  await expect(read(content, config)).rejects.toMatchObject(refusal(message));
});

test.each([
  ['sku,2024,2023,,\nA,1,2,,x\n', ['sku', '2024', '2023', 'column5']],
  ['b,a\n', ['b', 'a']],
])('the columns of %j are %j', async (content, columns) => {
  await read(content);
  expect(folder.metadata).toEqual({ columns });
});

test.each([
  ['t.csv', 'n\n12345678901234.5678\n0.12345678901234567891\n', { types: { n: 'number' } }],
  ['t.json', '[12345678901234.5678, 0.12345678901234567891]', {}],
  ['t.jsonl', '12345678901234.5678\n0.12345678901234567891', {}],
])('%s keeps the digits of long numbers', async (path, content, config) => {
  const first = async (numbers?) => {
    const [row] = await folder.read(path, content, { ...config, numbers });
    return row.n ?? row;
  };
  const digits = '12345678901234.5678';
  expect([await first(), await first('exact'), await first('double')]).toEqual([
    new JsonNumber(digits),
    digits,
    Number(digits),
  ]);
});

test('any line ends may be mixed, also where a piece ends', async () => {
  const lines = times(60_000, (i) => `${i}${['\r', '\n', '\r\n', '\r\n'][((i * i) % 7) & 3]}`);
  expect((await read(`id\r${lines.join('')}`)).map(({ id }) => Number(id))).toEqual(times(60_000, (i) => i));
  await expect(read(`id\r${lines.join('')}"`)).rejects.toMatchObject(refusal(/line 60002:/));
});

test('a long cell is not read again for each piece', async () => {
  const take = jest.spyOn(require('../../../src/nodes/files/read/splitter').Splitter.prototype, 'take');
  const [{ b }] = await read(`a,b\n1,"${'x'.repeat(2 ** 23)}"\n`);
  expect([b.length, take.mock.calls.length < 20]).toEqual([2 ** 23, true]);
  take.mockRestore();
});

describe.each([
  ['numbers', 'sku,name,qty,price\n', (i) => `A${i},Tea,${i},2.5\n`],
  ['text', 'sku,name,town,kind\n', (i) => `A${i},Tea,Rome,dry\n`],
])('above a table of %s', (_, header, row) => {
  test.each([
    'Stock list,,,\nPrepared by,Ana,,Finance\nDate,2024-01-02,,\nDraft,,,\n',
    'Stock list,,,\nSource,ERP,Region,North\nUnits,pieces,,\nDraft,,,\n',
    'Stock list\n\nFrom,Ana,To,Bo\nAll prices are net\n',
  ])('the header is found below %j', async (notes) => {
    for (const length of [3, 80]) {
      await expect(read(notes + header + times(length, row).join(''))).rejects.toMatchObject(
        refusal(/skipRows: 4`/),
      );
    }
  });
});

test('notes of several cells each are not taken for a header', async () => {
  const content = `From,Ana,Finance\nTo,Bo,Sales\nOn,Monday,noon\nsku,name,qty,price\n${'A,Tea,1,2\n'.repeat(5)}`;
  await expect(read(content)).rejects.toMatchObject(refusal(/skipRows: 3`/));
});

test.each([',name\n0,a\n1,b\nsum,c\n2,d\n3,e\n', 'k,n\na,n/a\nb,1\nc,2\n', 'k,n\na,many\nb,1\nc,2\n'])(
  '%j has no title',
  async (content) => {
    expect((await read(content)).length).toBe(content.split('\n').length - 2);
  },
);
