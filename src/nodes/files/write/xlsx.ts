import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import JSZip from 'jszip';
import { FanfoldError } from '../../../platform/values/errors';
import { plainText } from '../../../platform/values/json';
import type { Json } from '../../../platform/values/value';
import { readRange, type Content } from '../content';
import { cellsOf, type Contents } from './layouts';
import type { Target } from './target';

// Text is written inline and each row on a line of its own, so that a sheet of any length is streamed,
// and a later commit can copy its rows.

/** What a spreadsheet can open. */
const MOST = { rows: 1_048_576, columns: 16_384, characters: 32_767 };
const SHEET = 'xl/worksheets/sheet1.xml';
const PROLOG = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = 'http://schemas.openxmlformats.org';
const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`;
const OFFICE = `${SCHEMAS}/officeDocument/2006/relationships`;

const override = (part: string, type: string): string =>
  `<Override PartName="/${part}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`;

const relationships = (targets: Record<string, string>): string =>
  `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${Object.entries(targets)
    .map(
      ([type, target], at) => `<Relationship Id="rId${at + 1}" Type="${OFFICE}/${type}" Target="${target}"/>`,
    )
    .join('')}</Relationships>`;

const FIXED_PARTS = {
  '[Content_Types].xml':
    `<Types xmlns="${SCHEMAS}/package/2006/content-types">` +
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>' +
    '<Default Extension="xml" ContentType="application/xml"/>' +
    `${override('xl/workbook.xml', 'sheet.main')}${override(SHEET, 'worksheet')}${override('xl/styles.xml', 'styles')}</Types>`,
  '_rels/.rels': relationships({ officeDocument: 'xl/workbook.xml' }),
  'xl/_rels/workbook.xml.rels': relationships({ worksheet: 'worksheets/sheet1.xml', styles: 'styles.xml' }),
  'xl/workbook.xml': `<workbook ${MAIN} xmlns:r="${OFFICE}"><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`,
  'xl/styles.xml':
    `<styleSheet ${MAIN}><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
    '<fills count="1"><fill><patternFill patternType="none"/></fill></fills><borders count="1"><border/></borders>' +
    '<cellStyleXfs count="1"><xf numFmtId="0"/></cellStyleXfs><cellXfs count="1"><xf numFmtId="0" xfId="0"/></cellXfs></styleSheet>',
};

/** What XML cannot hold is spelled `_x0001_`, and so is the `_` of text that looks like that. */
const NOT_IN_XML = /[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]|_(?=x[\da-fA-F]{4})/gu;

/** A workbook of one sheet. `before` and `content` are those of a workbook that this made earlier. */
export async function* renderXlsx(
  target: Target,
  contents: Contents,
  before?: Contents,
  content?: Content,
): AsyncGenerator<Buffer> {
  const zip = new JSZip();
  for (const [part, xml] of Object.entries(FIXED_PARTS))
    zip.file(part, PROLOG + xml, { createFolders: false });
  const earlier = before && content ? rowsIn(content, before.columns.length > 0) : [];
  zip.file(SHEET, Readable.from(sheetXml(target, contents, earlier), { objectMode: false }), {
    createFolders: false,
  });
  yield* new Readable().wrap(zip.generateNodeStream({ streamFiles: true, compression: 'DEFLATE' }));
}

async function* rowsIn(content: Content, hasHeader: boolean): AsyncGenerator<string> {
  const zip = await JSZip.loadAsync(await readRange(content));
  const lines = createInterface({ input: new Readable().wrap(zip.file(SHEET)!.nodeStream()) });
  for await (const line of lines) {
    if (line.startsWith('<row ') && !(hasHeader && line.startsWith('<row r="1"'))) yield line;
  }
}

async function* sheetXml(
  { path, rows }: Target,
  { columns, count }: Contents,
  earlier: AsyncIterable<string> | string[],
): AsyncGenerator<string> {
  let line = 0;
  const check = (amount: number, what: keyof typeof MOST): void => {
    if (amount <= MOST[what]) return;
    const problem = `${what === 'characters' ? 'a cell' : 'a sheet'} holds at most ${MOST[what]} ${what}`;
    throw new FanfoldError('LIMIT', `${path}${line ? `, row ${line}` : ''}: ${problem}. Write it as csv.`);
  };
  const cellXml = (cell: Json, at: number): string => {
    if (cell === null) return '';
    const start = `<c r="${lettersOf(at)}${line}"`;
    if (typeof cell === 'number') return `${start}><v>${cell}</v></c>`;
    if (typeof cell === 'boolean') return `${start} t="b"><v>${Number(cell)}</v></c>`;
    const text = plainText(cell);
    check(text.length, 'characters');
    return `${start} t="inlineStr"><is><t xml:space="preserve">${escaped(text)}</t></is></c>`;
  };
  const rowXml = (cells: Json[]): string => {
    line++;
    check(cells.length, 'columns');
    return `<row r="${line}">${cells.map(cellXml).join('')}</row>\n`;
  };

  check(count + (columns.length ? 1 : 0), 'rows');
  yield `${PROLOG}<worksheet ${MAIN}><sheetData>\n${columns.length ? rowXml(columns) : ''}`;
  for await (const row of earlier) {
    line++;
    // They move down if the sheet has gained a header.
    yield `${row.replace(/ r="([A-Z]*)\d+"/g, (_, letters: string) => ` r="${letters}${line}"`)}\n`;
  }
  for await (const page of rows.pages()) yield page.map((row) => rowXml(cellsOf(row, columns))).join('');
  yield '</sheetData></worksheet>';
}

function escaped(text: string): string {
  return text
    .replace(NOT_IN_XML, (char) => `_x${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`)
    .replace(/[&<>"\r\n\u0085\u2028\u2029]/g, (char) => `&#${char.charCodeAt(0)};`);
}

/** `A` for 0, `AA` for 26. */
function lettersOf(column: number): string {
  return (
    (column < 26 ? '' : lettersOf(Math.floor(column / 26) - 1)) + String.fromCharCode(65 + (column % 26))
  );
}
