import { isBlank } from '../../../platform/values/value';
import type { Cell, Row } from './source';

export const SAMPLE_ROWS = 50;
const MOST_TITLE_ROWS = 25;
/** What stands in a column of numbers without being its name: a mark for a missing value, or a unit. */
const NO_NAME = /^(n\/?a|#.*|null|none|nan|unknown|\(.*\)|\[.*\])$/i;

/** More lines than this above a lone row are rather a table of one column. */
const USUAL_TITLE_ROWS = 3;
const YEAR = /\b(?:19|20)\d\d\b/;

/** The real header, if the first row looks like a title or a note. */
export function headerBelowTitle(rows: Row[]): Row | undefined {
  if (rows.length < 2) return undefined;
  if (isTitledHeader(rows)) return rows.at(-1);
  const sample = rows.slice(0, SAMPLE_ROWS);
  const body = new Body(sample);
  const wider = widerThanTitle(sample);
  const heading = body.rowAboveNumbers();
  if (!wider) return heading && !body.isSpannedBy(sample[0]) ? heading : groupedHeader(sample);
  if (heading && heading.line >= wider.line) return heading;
  // A note may be as wide as the table too. But it has gaps, or another note follows it.
  const candidates = sample.slice(sample.indexOf(wider), MOST_TITLE_ROWS + 1);
  const isHeader = (row: Row, at: number): boolean =>
    body.isSpannedBy(row) && !filledIn(row).some(isNumeric) && !body.isNote(candidates[at + 1]);
  return (!body.hasNumbers && candidates.find(isHeader)) || wider;
}

/** Whether each of these rows has one cell, as the lines of a title have. */
export function areTitles(rows: Row[]): boolean {
  return rows.every((row) => filledIn(row).length === 1);
}

export function hasNumber(row: Row): boolean {
  return filledIn(row).some(isNumeric);
}

/** Whether a row has a number that is no year or date above other values, and so may be data. */
export function mayBeData({ cells }: Row, below: Row | undefined): boolean {
  return cells.some(
    (cell, at) => !isBlank(cell) && isNumeric(cell) && (!isPeriod(cell) || isPeriod(below?.cells[at])),
  );
}

/** A title and a header, of a table that has no rows. */
function isTitledHeader(rows: Row[]): boolean {
  const [above, last] = [rows.slice(0, -1), rows.at(-1)!];
  if (above.length > MOST_TITLE_ROWS || !areTitles(above)) return false;
  const names = filledIn(last);
  const standsApart = last.line > above.at(-1)!.line + 1 || above.length <= USUAL_TITLE_ROWS;
  return standsApart && names.length > 1 && !names.some(isNumeric);
}

/** The shape of the data, going by the end of the sample. */
class Body {
  /** The positions of the columns that mostly have a value, and of those that mostly have a number. */
  private readonly filled: number[];
  private readonly numeric: number[];

  constructor(private readonly sample: Row[]) {
    const rows = sample.slice(-Math.max(1, Math.floor(sample.length / 3)));
    const positions = Array.from({ length: Math.max(...rows.map(widthOf)) }, (_, at) => at);
    const mostly = (holds: (cell: Cell) => boolean): number[] =>
      positions.filter(
        (at) => 2 * rows.filter(({ cells }) => !isBlank(cells[at]) && holds(cells[at])).length >= rows.length,
      );
    this.filled = mostly(() => true);
    this.numeric = mostly(isNumeric);
  }

  get hasNumbers(): boolean {
    return this.numeric.length > 0;
  }

  isSpannedBy({ cells }: Row): boolean {
    return this.filled.every((at) => !isBlank(cells[at]));
  }

  isNote(row: Row | undefined): boolean {
    return (
      row !== undefined &&
      2 * this.filled.filter((at) => !isBlank(row.cells[at])).length <= this.filled.length
    );
  }

  /** The last row before the data that has a value in every column, and a name in each column of numbers. */
  rowAboveNumbers(): Row | undefined {
    const { sample, numeric } = this;
    const isData = ({ cells }: Row): boolean =>
      numeric.every((at) => !isBlank(cells[at]) && isNumeric(cells[at]));
    const isName = (cell: Cell): boolean => !isNumeric(cell) && !NO_NAME.test(String(cell).trim());
    const firstData = sample.findIndex((row, at) => isData(row) && isData(sample[at + 1] ?? row));
    return sample
      .slice(0, Math.min(Math.max(0, firstData), MOST_TITLE_ROWS + 1))
      .findLast((row) => this.isSpannedBy(row) && numeric.every((at) => isName(row.cells[at])));
  }
}

/** The first row that is wider than the title, reads like column names, and is as wide as the table below. */
function widerThanTitle(sample: Row[]): Row | undefined {
  const titleWidth = widthOf(sample[0]);
  const isLone = filledIn(sample[0]).length === 1;

  for (let at = 1; at < sample.length && at <= MOST_TITLE_ROWS; at++) {
    const width = widthOf(sample[at]);
    if (width <= widthOf(sample[at - 1]) || width <= titleWidth) continue;
    const below = sample.slice(at + 1);
    const fitting = below.filter((row) => row.cells.length > titleWidth && widthOf(row) <= width);
    if (fitting.length <= below.length * 0.6) continue;
    const names = filledIn(sample[at]);
    const words = names.filter((cell) => !isNumeric(cell)).length;
    // Years can be column names too, but then only a lone cell above them is taken for a title.
    const hasYears = names.length > 1 && names.filter(isNumeric).every(isPeriod);
    const readsAsNames = words === names.length || (isLone && (hasYears || (words > 0 && names.length > 2)));
    const isUnderData = sample.slice(0, at).filter((row) => filledIn(row).length > 2).length > 1;
    if (readsAsNames && !isUnderData) return sample[at];
  }
}

/** Headings that each span some columns leave gaps, and have words below them even where a column is of numbers. */
function groupedHeader([first, second, ...below]: Row[]): Row | undefined {
  const names = filledIn(second);
  if (!below.length || filledIn(first).length >= names.length || names.some(isNumeric)) return undefined;
  const namesNumbers = second.cells.some(
    (name, at) => !isBlank(name) && below.every(({ cells }) => !isBlank(cells[at]) && isNumeric(cells[at])),
  );
  return namesNumbers ? second : undefined;
}

function widthOf({ cells }: Row): number {
  return cells.findLastIndex((cell) => !isBlank(cell)) + 1;
}

function filledIn({ cells }: Row): Cell[] {
  return cells.filter((cell) => !isBlank(cell));
}

function isNumeric(cell: Cell): boolean {
  return typeof cell !== 'string' || /^[-+.,:/\s\d]+$/.test(cell);
}

function isPeriod(cell: Cell | undefined): boolean {
  return !isBlank(cell) && isNumeric(cell!) && YEAR.test(String(cell));
}
