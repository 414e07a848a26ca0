import { didYouMean } from '../../../platform/values/suggest';
import type { JsonObject } from '../../../platform/values/value';
import { fileError, quote } from '../errors';
import { Merges } from './merges';
import { SheetVisitor } from './sheet';
import type { Row, Source } from './source';
import { readTable } from './table';
import { Workbook, type Sheet } from './workbook';

export async function* readXlsx(source: Source): AsyncGenerator<JsonObject[]> {
  const workbook = await Workbook.open(source);
  const sheet = chooseSheet(source, workbook.sheets);
  const place = (line: number): string => `${source.path}, sheet ${quote(sheet.name)}, row ${line}`;
  const merges = await Merges.of(workbook.parts, sheet.part, source.path);
  yield* readTable(source, rowsOf(workbook, sheet, new SheetVisitor(source, workbook, merges, place)), {
    place,
    blank: null,
    hiddenLines: 0,
    isDelimited: false,
    pointMayGroup: false,
    countsFrom1904: workbook.countsFrom1904,
    reread: readXlsx,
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

async function* rowsOf(workbook: Workbook, { part }: Sheet, visitor: SheetVisitor): AsyncGenerator<Row[]> {
  const pieces = workbook.parts.walk(part, visitor);
  while (!(await pieces.next()).done) yield visitor.rows.splice(0);
}
