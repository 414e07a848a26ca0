import fc from 'fast-check';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { refusal, times, useFolder } from './folder';

const folder = useFolder({ readFileNode });
const read = (content, config?) => folder.read('t.csv', content, config);
const CLEAN = [
  { id: '007', name: 'Ana' },
  { id: '2', name: 'Bö, Jr' },
];

describe('a file as people save it gives the same rows', () => {
  test.each<[string, any, object?]>([
    ['clean', 'id,name\n007,Ana\n2,"Bö, Jr"\n'],
    ['no last newline', 'id,name\n007,Ana\n2,"Bö, Jr"'],
    ['BOM and CRLF', '\uFEFF"id",name\r\n007,Ana\r\n2,"Bö, Jr"\r\n'],
    ['CR', 'id,name\r007,Ana\r2,"Bö, Jr"\r'],
    ['mixed line ends', 'id,name\n007,Ana\r\n2,"Bö, Jr"\n'],
    ['semicolons', 'id;name\n007;Ana\n2;Bö, Jr\n'],
    ['tabs', 'id\tname\n007\tAna\n2\tBö, Jr\n'],
    ['pipes', 'id|name\n007|Ana\n2|Bö, Jr\n'],
    ['a space after each comma', 'id, name\n007, Ana\n2, "Bö, Jr"\n'],
    ['a space, except before a quote', 'id, name\n007, Ana\n2,"Bö, Jr"\n'],
    ['a sep= line', 'sep=:\r\nid:name\r\n007:Ana\r\n2:Bö, Jr\r\n'],
    ['a given delimiter', 'id~name\n007~Ana\n2~Bö, Jr\n', { delimiter: '~' }],
    ['empty rows', '\n;\nid;name\n \n007;Ana\n"";\n2;Bö, Jr\n;;;\n\n'],
    ['empty columns', ';id;name;;\n;007;Ana;;\n;2;Bö, Jr;;;\n'],
    ['padded names', ' id , name\u00a0\n007,Ana\n2,"Bö, Jr"\n'],
    ['a skipped title', '"Q1" report\n\nid;name\n007;Ana\n2;Bö, Jr\n', { skipRows: 1 }],
    ['UTF-16', Buffer.from('\uFEFFid\tname\n007\tAna\n2\tBö, Jr', 'utf16le'), { encoding: 'utf-16le' }],
  ])('%s', async (_, content, config = {}) => {
    expect(await read(content, config)).toEqual(CLEAN);
  });
});

test.each<[string, any, unknown, object?]>([
  ['one column', 'note\nhello, world\nplain\n', [{ note: 'hello, world' }, { note: 'plain' }]],
  ['one column of decimals', 'p\n1,5\n2,5\n', [{ p: '1,5' }, { p: '2,5' }]],
  ['one column, by skipRows: 0', 'n\nA, B\nC, D\n', [{ n: 'A, B' }, { n: 'C, D' }], { skipRows: 0 }],
  ['commas in a semicolon header', 'item;price, EUR\nA;1,50\n', [{ item: 'A', 'price, EUR': '1,50' }]],
  ['spaces in some cells', 'a,b\n1, x \n', [{ a: '1', b: ' x ' }]],
  ['spaces after a given delimiter', 'a, b\n1, x\n', [{ a: '1', b: ' x' }], { delimiter: ',' }],
  ['a short row', 'a,b,c\n1\n', [{ a: '1', b: '', c: '' }]],
  ['a column without a name', ',a\n0,x\n', [{ column1: '0', a: 'x' }]],
  ['line ends in quotes', 'a,b\r\n"x\r\ny","z\r"\r\n', [{ a: 'x\r\ny', b: 'z\r' }]],
  ['a quote within a cell', 'a,b\r\n1,nail 5"\r\n', [{ a: '1', b: 'nail 5"' }]],
  ['windows-1252', Buffer.from('a\n\x80\xfc', 'latin1'), [{ a: '€ü' }], { encoding: 'windows-1252' }],
  ['only a header', 'a,b\n', []],
])('%s', async (_, content, rows, config = {}) => {
  expect(await read(content, config)).toEqual(rows);
});

test('__proto__ is a column like any other', async () => {
  expect(JSON.stringify(await read('__proto__,a\nx,y\n'))).toBe('[{"__proto__":"x","a":"y"}]');
});

describe('a refusal names the line and the cause', () => {
  const many = '1,"x\ny"\n'.repeat(40_000);
  test.each<[string, any, RegExp, object?]>([
    ['a long row', 'a,b\n\n1,"x\ny"\n1,2,3\n', /^t.csv, line 5: the row has 3 cells/],
    ['a long row, far down', `a,b\n${many}1,2,3\n`, /line 80002:/],
    ['an open quote', 'a,b\n1,2\n3,"x\n4,5\n', /line 3: a quote is opened/],
    ['an open quote before another', 'a,b\n1,"x\n2,"y"\n', /line 2: a quote is not closed/],
    ['a repeated name', 'a,b, a\n1,2,3\n', /line 1: .*"a", in columns 1 and 3/],
    ['Latin-1', Buffer.from('a\nb\nBö\n', 'latin1'), /line 3: .*`encoding`/],
    ['Latin-1, far down', Buffer.from(`a,b\n${many}ö,1\n`, 'latin1'), /line 80002: .*`encoding`/],
    ['a character cut short', Buffer.from('a\nö').subarray(0, -1), /line 2: .*`encoding`/],
    ['UTF-16', Buffer.from('\uFEFFa,b\n', 'utf16le'), /`encoding`/],
    ['UTF-16 without a BOM', Buffer.from('a,b\n', 'utf16le'), /`encoding`/],
    ['an unknown encoding', 'a\n', /"ansi" is not a known `encoding`/, { encoding: 'ansi' }],
    ['too many rows skipped', 'a\n1\n', /skipRows: 5/, { skipRows: 5 }],
    ['a mistyped column', 'price\n1\n', /Did you mean "price"/, { types: { prise: 'number' } }],
    ['not a number', 'a\n1\nn/a\n', /line 3: "n\/a" in column "a"/, { types: { a: 'number' } }],
    ['not a boolean', 'a\nmaybe\n', /line 2: "maybe"/, { types: { a: 'boolean' } }],
  ])('%s', async (_, content, message, config = {}) => {
    await expect(read(content, config)).rejects.toMatchObject(refusal(message));
  });

  test('an open quote does not fill the memory', async () => {
    const content = `a,b\n1,"${'x\n'.repeat(9_000_000)}`;
    await expect(read(content)).rejects.toMatchObject(refusal(/line 2: .*16 MiB/, 'LIMIT'));
  });
});

test.each([
  'Sales, first quarter\nExported on;2024-01-02\n\n',
  'sep=;\nExported on;2024-01-02\n',
  'Who;;What\n',
])('the skipRows that is advised for the title %j works', async (title) => {
  const content = `${title}id;name;n\n1;Ana;2\n2;Bo;3\n`;
  const { message } = await read(content).catch((error) => error);
  const skipRows = Number(/skipRows: (\d+)/.exec(message)![1]);
  expect((await read(content, { skipRows }))[0]).toEqual({ id: '1', name: 'Ana', n: '2' });
});

describe('types', () => {
  const column = async (cells, delimiter, config = {}) => {
    const content = `k${delimiter}n\n${cells.map((cell) => `k${delimiter}"${cell}"\n`).join('')}`;
    return (await read(content, { types: { n: 'number' }, ...config })).map((row) => row.n);
  };

  test.each<[string[], string, unknown[]]>([
    [['007', ' -1.5 ', '', '1e3', '.5', '+2'], ',', [7, -1.5, null, 1000, 0.5, 2]],
    [['1.234'], ',', [1.234]],
    [['1,234', '1,234.5', '12,34,567'], ',', [1234, 1234.5, 1234567]],
    [['1.234', '1,234', '12,5', '1,5E+3'], ';', [1234, 1.234, 12.5, 1500]],
    [['0,125', '1\u202f234,5', "1'234.5", '(2,5)', '3-'], ';', [0.125, 1234.5, 1234.5, -2.5, -3]],
    [
      ['9007199254740993', '9,007,199,254,740,993.00'],
      ',',
      times(2, () => new JsonNumber('9007199254740993')),
    ],
  ])('%j between %j', async (cells, delimiter, numbers) => {
    expect(await column(cells, delimiter)).toEqual(numbers);
  });

  test.each([
    ['1,234', ','],
    ['1,234', ';'],
    ['1.234', ';'],
  ])('%s between %j is ambiguous until `decimal` is set', async (cell, delimiter) => {
    await expect(column([cell], delimiter)).rejects.toMatchObject(refusal(/line 2: .*ambiguous.*decimal/));
    expect(await column([cell], delimiter, { decimal: cell[1] })).toEqual([1.234]);
  });

  test.each(['1,2,3', '0x10', '1e999', 'Infinity', '-', '1.2.3', '12%'])('%s is no number', async (cell) => {
    await expect(column([cell], ',')).rejects.toMatchObject(refusal(/is not a number/));
  });

  test.each(['en-US', 'en-IN', 'de-DE', 'de-CH', 'fr-FR', 'sv-SE'])(
    'numbers as %s has them',
    async (locale) => {
      const numbers = [0.5, ...fc.sample(fc.integer(), { seed: 1, numRuns: 200 }).map((n) => n / 1000)];
      const cells = numbers.map((number) => number.toLocaleString(locale));
      expect(await column(cells, ';')).toEqual(numbers);
    },
  );

  test('booleans', async () => {
    const rows = await read('k;b\n1;TRUE\n2;no\n3;WAHR\n4;\n', { types: { b: 'boolean' } });
    expect(rows.map((row) => row.b)).toEqual([true, false, true, null]);
  });
});

test.each(['\n', '\r\n', '\r'])('any cells survive being read in pieces, with %j', async (newline) => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab ,;"\n\ré😀'), maxLength: 30 });
  const cells = fc.sample(cell, { seed: 2, numRuns: 997 });
  const rows = times(20_000, (i) => ({ id: `${i}`, a: cells[i % 997], b: cells[(i * 7) % 997] }));
  const quote = (text) => (/[,"\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = ['id,a,b', ...rows.map((row) => Object.values(row).map(quote).join(','))];
  const pages: unknown[][] = [];
  const collect = async (source) => {
    for await (const page of source) pages.push(page);
    return pages.flat();
  };
  const result = await folder.read('T.CSV', lines.join(newline), {}, { collect });
  expect(result).toEqual(rows);
  expect(pages.length).toBeGreaterThan(3);
});

test.each<[string, object[] | RegExp]>([
  [
    'Sales\nregion,2024\nNorth,1\nSouth,2\n',
    [
      { region: 'North', 2024: '1' },
      { region: 'South', 2024: '2' },
    ],
  ],
  ['Sales,\nregion,2024\nNorth,1\n', [{ region: 'North', 2024: '1' }]],
  ['Sales\n,2023,2024\nNorth,1,2\n', [{ column1: 'North', 2023: '1', 2024: '2' }]],
  ['Open orders\nid,name\n', []],
  ['Orders\n\nid,name\n', []],
  ['Open orders\nfor May\nid,name,n\n', []],
  ['name,\nAnn,Oslo\nBo,Rome\n', /skipRows: 0/],
  ['\ufeff\r\n \n', /the file is empty/],
  ['n,sum\na,1\nTotal-EUR,1\n', /skipLastRows/],
  ['name\nSmith,John\n', /skipRows: 1/],
  ['name\nAnn\nSmith,John,Jr\n', /skipRows: 2/],
  ['id\n1,Ann,3\n2,Bob,4\n', /skipRows: 1/],
  ['name\nAnn,2023\nBob,2024\n', /skipRows: 1/],
  ['address\n1 High St, Leeds, UK\n', /skipRows: 1/],
])(
  'a title is passed over only where the row below it can be nothing but a header: %j',
  async (content, rows) => {
    if (rows instanceof RegExp) await expect(read(content)).rejects.toThrow(rows);
    else expect(await read(content)).toEqual(rows);
  },
);

test.each(['csv', 'tsv', 'json', 'jsonl'])('a %s file of no bytes is refused', async (format) => {
  await expect(read('', { format })).rejects.toThrow(/empty/);
});
