import { didYouMean } from '../../../values/suggest';
import type { JsonObject } from '../../../values/value';
import { fileError, quote } from '../errors';
import { numberReader } from './number-formats';
import { isEmpty, type Cell, type Row, type Source } from './source';
import { readTable } from './table';
import { StringVisitor, Workbook, type Attributes, type Sheet } from './workbook';

export async function* readXlsx(source: Source): AsyncGenerator<JsonObject[]> {
  const workbook = await Workbook.open(source);
  const sheet = chooseSheet(source, workbook.sheets);
  const place = (line: number): string => `${source.path}, sheet ${quote(sheet.name)}, row ${line}`;
  yield* readTable(source, rowsOf(workbook, sheet, source.skipRows ?? 0, place), {
    place,
    blank: null,
    hiddenLines: 0,
    isDelimited: false,
    pointMayGroup: false,
  });
}

function chooseSheet({ path, sheet, warn }: Source, sheets: Sheet[]): Sheet {
  if (!sheets.length) throw fileError(path, 'it has no worksheet.');
  const names = sheets.map(({ name }) => name);
  const known = `Its sheets are ${names.map(quote).join(', ')}.`;
  if (sheet === undefined) {
    const [first = sheets[0], ...others] = sheets.filter(({ isHidden }) => !isHidden);
    if (others.length)
      warn(`${path}: only ${quote(first.name)} is read, since \`sheet\` is not set. ${known}`);
    return first;
  }
  // No two sheets of a workbook differ only in case.
  const wanted = String(sheet);
  const found = sheets.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());
  if (found) return found;
  throw fileError(path, `it has no sheet named ${quote(wanted)}. ${known}${didYouMean(wanted, names)}`);
}

async function* rowsOf(
  workbook: Workbook,
  sheet: Sheet,
  skipRows: number,
  place: (line: number) => string,
): AsyncGenerator<Row[]> {
  const readers = workbook.formats.map((format) => numberReader(format, workbook.countsFrom1904));
  const general = numberReader(0, false);
  const content = new StringVisitor();
  const rows: Row[] = [];
  let row: Row = { line: 0, cells: [] };
  let cell: Attributes = {};
  let column = 0;
  let isFormula = false;

  const valueOf = (stored: string): Cell => {
    if (!stored && isFormula && cell.t !== 'str' && row.line > skipRows) {
      const advice = 'Open the file in a spreadsheet and save it, so that it is calculated.';
      throw fileError(place(row.line), `the formula in column ${column + 1} has no saved result. ${advice}`);
    }
    if (!stored) return null;
    if (cell.t === 's') return workbook.strings[Number(stored)] || null;
    if (cell.t === 'b') return stored === '1' || stored === 'true';
    return (cell.t ?? 'n') === 'n' ? (readers[Number(cell.s ?? 0)] ?? general)(stored) : stored;
  };

  const pieces = workbook.walk(sheet.part, {
    open(name, attributes) {
      content.open(name);
      // A row or a cell without a position follows the one before it.
      if (name === 'row') {
        row = { line: Number(attributes.r ?? row.line + 1), cells: [] };
        column = -1;
      } else if (name === 'c') {
        cell = attributes;
        column = attributes.r ? columnOf(attributes.r) : column + 1;
        isFormula = false;
      } else if (name === 'f') {
        isFormula = true;
      }
    },
    text: (text) => content.text(text),
    close(name) {
      content.close(name);
      if (name === 'c') {
        const value = valueOf(content.take());
        if (value !== null) row.cells[column] = value;
      } else if (name === 'row' && row.line > skipRows && !row.cells.every(isEmpty)) {
        rows.push(row);
      }
    },
  });
  while (!(await pieces.next()).done) yield rows.splice(0);
}

/** 0 for `A7`, 26 for `AA7`. */
function columnOf(address: string): number {
  let column = 0;
  for (let at = 0; at < 3 && address[at] >= 'A'; at++) column = column * 26 + (address.charCodeAt(at) & 31);
  return column - 1;
}
