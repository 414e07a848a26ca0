import ExcelJS from 'exceljs';
import JSZip from 'jszip';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { refusal, times, useFolder } from './folder';
import { partsOf, zipOf } from './workbooks';

const folder = useFolder({ readFileNode });

async function workbookOf(sheets: Record<string, unknown[][]>, adjust?: (book: any) => void) {
  const book = new ExcelJS.Workbook();
  for (const [name, rows] of Object.entries(sheets)) book.addWorksheet(name).addRows(rows);
  adjust?.(book);
  return Buffer.from(await book.xlsx.writeBuffer());
}
const read = (bytes, config?) => folder.read('b.xlsx', bytes, config);

const CELLS: [unknown, string | undefined, unknown][] = [
  ['a &amp; <b>', undefined, 'a &amp; <b>'],
  [1.5, '#,##0.00 "days"', 1.5],
  [1500, '0.00E+00', 1500],
  [2, '[Red]0;(0)', 2],
  [false, undefined, false],
  [null, undefined, null],
  [501, '00000', '00501'],
  [12345678, '000\\-00\\-0000', '012-34-5678'],
  [new Date('2024-02-29'), undefined, '2024-02-29'],
  [new Date('2024-02-29T13:05:09Z'), 'dd.mm.yyyy hh:mm', '2024-02-29T13:05:09'],
  [0.75, 'h:mm AM/PM', '18:00:00'],
  [1.5, '[h]:mm', '36:00:00'],
  [{ formula: '1+1', result: 2 }, undefined, 2],
  [{ formula: '1=1', result: true }, undefined, true],
  [{ formula: '"a"', result: 'a' }, undefined, 'a'],
  [{ formula: 'TODAY()', result: new Date('2024-01-02') }, 'd-mmm-yy', '2024-01-02'],
  [{ richText: [{ text: 'bold ', font: { bold: true } }, { text: 'plain' }] }, undefined, 'bold plain'],
  [{ text: 'Home', hyperlink: 'https://example.com' }, undefined, 'Home'],
  [{ error: '#N/A' }, undefined, '#N/A'],
];

test.each([false, true])('each kind of cell, with date1904 %s', async (date1904) => {
  const bytes = await workbookOf({ S: [['k', 'v'], ...CELLS.map(([value]) => [1, value])] }, (book) => {
    book.properties.date1904 = date1904;
    CELLS.forEach(([, numFmt], at) => numFmt && (book.worksheets[0].getCell(at + 2, 2).numFmt = numFmt));
  });
  expect((await read(bytes)).map((row) => row.v)).toEqual(CELLS.map(([, , expected]) => expected));
});

test('text survives being read in pieces', async () => {
  const rows = times(3000, (id) => ({ id, name: `${'é€'.repeat(9)} ${id}` }));
  expect(await read(await workbookOf({ S: [['id', 'name'], ...rows.map(Object.values)] }))).toEqual(rows);
});

test('sheets', async () => {
  const bytes = await workbookOf(
    { Lookup: [['a'], [0]], Orders: [['a'], [1]], Returns: [['a'], [2]] },
    (book) => (book.worksheets[0].state = 'hidden'),
  );
  expect(await read(bytes, { sheet: 'returns' })).toEqual([{ a: 2 }]);
  expect(folder.warnings).toEqual([]);
  expect(await read(bytes)).toEqual([{ a: 1 }]);
  expect(folder.warnings).toEqual([expect.stringMatching(/only "Orders".*"Returns"/)]);
  await expect(read(bytes, { sheet: 'Ordres' })).rejects.toMatchObject(refusal(/Did you mean "Orders"/));
});

test('a title, gaps and types', async () => {
  const bytes = await workbookOf({ S: [['Report'], [], [null, ' id', 'n'], [], [null, 7, '1,5']] });
  expect(await read(bytes)).toEqual([{ id: 7, n: '1,5' }]);
  expect(await read(bytes, { skipRows: 2, types: { id: 'string', n: 'number' } })).toEqual([
    { id: '7', n: 1.5 },
  ]);
});

test('a sheet as other programs write it: prefixes, inline strings, no positions', async () => {
  const zip = await JSZip.loadAsync(await workbookOf({ S: [] }));
  const text = (inner) => `<x:c t="inlineStr"><x:is>${inner}</x:is></x:c>`;
  const header = text('<x:t>a</x:t>') + text('<x:t>b</x:t>');
  const runs = '<x:r><x:t>x_x000D_</x:t></x:r> <x:r><x:t>y</x:t></x:r><x:rPh><x:t>guide</x:t></x:rPh>';
  const row = `${text(runs)}<x:c><x:v>9007199254740993</x:v></x:c>`;
  const data = `<x:sheetData><x:row>${header}</x:row><x:row>${row}</x:row></x:sheetData>`;
  zip.file('xl/worksheets/sheet1.xml', `<x:worksheet xmlns:x="urn:x">${data}</x:worksheet>`);
  expect(await read(await zip.generateAsync({ type: 'nodebuffer' }))).toEqual([
    { a: 'x\ry', b: new JsonNumber('9007199254740993') },
  ]);
});

test('what cannot be read is refused', async () => {
  const uncalculated = await workbookOf({ S: [['a'], [{ formula: '1+1' }]] });
  await expect(read(uncalculated)).rejects.toMatchObject(refusal(/row 2: .*no saved result/));

  const broken = (await JSZip.loadAsync(uncalculated)).file('xl/worksheets/sheet1.xml', '<a><row>');
  const zips = [broken, new JSZip().file('a.txt', 'a')].map((zip) =>
    zip.generateAsync({ type: 'nodebuffer' }),
  );
  for (const bytes of ['', 'a,b\n', uncalculated.subarray(0, 900), ...(await Promise.all(zips))]) {
    await expect(read(bytes)).rejects.toMatchObject(refusal(/^b.xlsx: .*not an xlsx workbook/));
  }
});

describe('a workbook written by hand', () => {
  const cellOf = async (cell, options?, config = {}, change = (parts) => parts) => {
    const bytes = await zipOf(change(partsOf(`<row><c><v>1</v></c>${cell}</row>`, options)));
    return (await read(bytes, { header: false, ...config }))[0].column2 ?? null;
  };

  test.each<[string, string, unknown]>([
    ['h:mm', '45351.75', '2024-02-29T18:00:00'],
    ['mm:ss', '45351.5', '2024-02-29T12:00:00'],
    ['mm:ss', '0.001', '00:01:26.400'],
    ['h:mm', '1.5', '36:00:00'],
    ['[h]:mm', '400', '9600:00:00'],
    ['0.0" d;"', '12.5', 12.5],
    ['0.00 DM', '12.5', 12.5],
    ['[$-411]ge.m.d', '45351', '2024-02-29'],
    ['General', '0.10000000000000001', 0.1],
    ['d-mmm', ' ', null],
  ])('under the format %s, %j is %j', async (format, stored, expected) => {
    expect(await cellOf(`<c s="1"><v>${stored}</v></c>`, { formats: [format] })).toBe(expected);
    expect(folder.warnings).toEqual([]);
  });

  test.each(['<v>A7</v><is><t>A7</t></is>', '<is><t>A7</t></is><v>0</v>', '<v>A7</v>'])(
    'the inline string %s',
    async (xml) => {
      expect(await cellOf(`<c t="inlineStr">${xml}</c>`)).toBe('A7');
    },
  );

  test('more digits than a double has are kept', async () => {
    const cell = '<c><v>12345678901234.5678</v></c>';
    expect(await cellOf(cell, {}, { numbers: 'exact' })).toBe('12345678901234.5678');
    expect(await cellOf(cell)).toEqual(new JsonNumber('12345678901234.5678'));
  });

  test('a formula saved as 0 is refused only if the workbook awaits calculation', async () => {
    const never = { inBook: '<calcPr fullCalcOnLoad="true"/>' };
    const formula = (value) => `<c><f t="shared" si="0"/><v>${value}</v></c>`;
    expect([
      await cellOf(formula(0)),
      await cellOf(formula(4), never),
      await cellOf('<c><v>0</v></c>', never),
    ]).toEqual([0, 4, 0]);
    await expect(cellOf(formula('0.0'), never)).rejects.toMatchObject(
      refusal(/row 1: the formula in column 2/),
    );
  });

  test('styles may be missing, and parts may be named in any case', async () => {
    const change = (parts) =>
      Object.fromEntries(
        Object.entries(parts)
          .filter(([name]) => name !== 'xl/styles.xml')
          .map(([name, xml]) => [name.toUpperCase(), xml]),
      );
    expect(await cellOf('<c t="s" s="3"><v>0</v></c>', { strings: '<si><t>x</t></si>' }, {}, change)).toBe(
      'x',
    );
  });

  test.each([
    '<c t="s"><v>7</v></c>',
    '<c r="7"><v>1</v></c>',
    '</row><row r="x"><c><v>1</v></c>',
    '<a>'.repeat(200),
  ])('no value is lost in silence to %s', async (cell) => {
    await expect(cellOf(cell)).rejects.toMatchObject(refusal(/damaged/));
  });

  test.each([
    ['one text', `<t>${'x'.repeat(17 * 2 ** 20)}</t>`],
    ['many runs', `<t>${'x'.repeat(2 ** 20)}</t>`.repeat(17)],
  ])('a cell of %s has a limit', async (_, xml) => {
    await expect(cellOf(`<c t="inlineStr"><is>${xml}</is></c>`)).rejects.toMatchObject({ code: 'LIMIT' });
  });
});

test('hidden rows need a decision, unless they are empty', async () => {
  const hiding = (line) =>
    workbookOf({ S: [['n'], [1], [], [2]] }, (book) => (book.worksheets[0].getRow(line).hidden = true));
  const bytes = await hiding(4);
  await expect(read(bytes)).rejects.toMatchObject(refusal(/row 4: .*hiddenRows/));
  expect(await read(bytes, { hiddenRows: 'skip' })).toEqual([{ n: 1 }]);
  expect(await read(bytes, { hiddenRows: 'read' })).toEqual([{ n: 1 }, { n: 2 }]);
  expect(await read(await hiding(3))).toHaveLength(2);
});

test('a cell that a merged cell covers is null, whatever it holds', async () => {
  const row = (cells) => `<row>${cells.map((cell) => `<c t="str"><v>${cell}</v></c>`).join('')}</row>`;
  const parts = partsOf([['a', 'b', 'c'], ...times(4000, () => ['x', 'y', 'z'])].map(row).join(''));
  const merges = times(2000, (at) => `<mergeCell ref="B${2 * at + 2}:C${2 * at + 3}"/>`).reverse();
  parts['xl/sheet.xml'] = parts['xl/sheet.xml'].replace(
    '</sheetData>',
    `</sheetData><mergeCells>${merges.join('')}</mergeCells>`,
  );
  expect(await read(await zipOf(parts))).toEqual(
    times(4000, (at) => ({ a: 'x', b: at % 2 ? null : 'y', c: null })),
  );
});
