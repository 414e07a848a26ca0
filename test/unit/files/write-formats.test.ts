import { readFileSync } from 'node:fs';
import ExcelJS from 'exceljs';
import fc from 'fast-check';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { writeFileNode } from '../../../src/nodes/files/write-file';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { refusal, useFolder } from './folder';

const folder = useFolder({ readFileNode, writeFileNode });
const LONG = '-12345678901234.5678';
const long = new JsonNumber(LONG);

test.each<[string, unknown[], object, string]>([
  ['a.csv', [{ 1: 'x', b: '=1', c: 3 }], { columns: ['b', 1] }, "b,1\n'=1,x\n"],
  ['a.csv', [{ '=a': '=1' }], { escapeFormulas: false }, '=a\n=1\n'],
  ['a.csv', [[1, 2], 3], { columns: ['a', 'b'] }, 'a,b\n1,2\n3,\n'],
  ['a.csv', [], { columns: ['a', 'b'] }, 'a,b\n'],
  [
    'a.csv',
    [{ a: long, b: [long] }, [long], long],
    {},
    `a,b,value\n${LONG},[${LONG}],\n${LONG}\n,,${LONG}\n`,
  ],
  ['a.jsonl', [{ 1: long, b: 2, c: 3 }], { columns: ['b', '1'] }, `{"b":2,"1":${LONG}}\n`],
  ['a.json', [{ a: long }], {}, `[\n{"a":${LONG}}\n]\n`],
  ['a.txt', ['é\n'], { format: 'binary' }, 'é\n'],
])('%s of %j under %j', async (path, values, config, text) => {
  await folder.write(path, values, { config });
  expect([folder.text(path), folder.warnings]).toEqual([text, []]);
});

test('a column that no row has is warned of, and refused if it is mistyped', async () => {
  const mistyped = folder.write('b.csv', [{ email: 1 }], { config: { columns: ['emial'] } });
  await expect(mistyped).rejects.toThrow('Did you mean "email"');
  await folder.write('a.csv', [{ name: 1 }], { config: { columns: ['name', 'emial'] } });
  expect(folder.warnings).toEqual([expect.stringMatching(/"emial", which no row has/)]);
});

test('bytes are copied as they are, and a file takes one content', async () => {
  const content = Buffer.from('89504e47fffe0080', 'hex');
  const logo = await folder.read('in/logo.png', content, { format: 'binary' });
  expect([logo.contentType, logo.name]).toEqual(['image/png', 'logo.png']);
  await folder.write('copy.csv', [logo, logo]);
  await folder.write('copy.csv', [logo], { key: 'again' });
  expect(readFileSync(folder.at('copy.csv'))).toEqual(content);

  const config = { format: 'binary' };
  await expect(folder.write('copy.csv', ['x'], { config, key: 'b' })).rejects.toMatchObject(
    refusal(/two different/),
  );
  await expect(folder.write('two', [logo, 'x'], { config })).rejects.toMatchObject(refusal(/two different/));
  await expect(folder.write('fake', [{ ...logo }], { config })).rejects.toMatchObject(refusal(/type object/));
  for (const path of ['a.csv', 'a.json'])
    await expect(folder.write(path, [{ logo }])).rejects.toThrow(/toBase64/);
});

describe('xlsx', () => {
  const sheetOf = async (path) => (await new ExcelJS.Workbook().xlsx.readFile(folder.at(path))).worksheets[0];

  test('another reader finds text as text, over several commits', async () => {
    await folder.write('a.xlsx', [['first']]);
    await folder.write('a.xlsx', [{ id: '007', sum: '=1+1' }], { key: 'b' });
    await folder.write('a.xlsx', [{ id: 1.5, ok: true, sum: long, tags: ['a'] }], { key: 'c' });
    expect(
      (await sheetOf('a.xlsx'))
        .getSheetValues()
        .slice(1)
        .map((row: any) => row.slice(1)),
    ).toEqual([['id', 'sum', 'ok', 'tags'], ['first'], ['007', '=1+1'], [1.5, LONG, true, '["a"]']]);
  });

  test('any text reads back as it was', async () => {
    const unit = fc.constantFrom(...'a <&"\r\n\t\0\x7f\x85\u2028😀', '\ud800', '_x0041', '_', ' r="A1"');
    const rows = fc
      .sample(fc.string({ unit, minLength: 1 }), { seed: 6, numRuns: 3000 })
      .map((text, id) => ({ id, text }));
    await folder.write('a.xlsx', rows.slice(0, 2000));
    await folder.write('a.xlsx', rows.slice(2000), { key: 'b' });
    expect(await folder.read('a.xlsx')).toEqual(rows);
  });

  test('a cell that no spreadsheet could open is refused, and leaves the file as it was', async () => {
    await folder.write('a.xlsx', [{ a: 1 }]);
    await expect(folder.write('a.xlsx', [{ a: 'x'.repeat(32_768) }], { key: 'b' })).rejects.toMatchObject(
      refusal(/row 3: a cell/, 'LIMIT'),
    );
    expect(await folder.read('a.xlsx')).toEqual([{ a: 1 }]);
  });
});
