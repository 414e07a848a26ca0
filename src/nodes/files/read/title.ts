import { isEmpty, type Cell, type Row } from './source';

export const SAMPLE_ROWS = 50;
const MOST_TITLE_ROWS = 25;

/**
 * The real header, if the first row looks like a title: it is narrower than a row soon after it, which reads
 * like column names, and is as wide as the table below.
 */
export function headerBelowTitle(rows: Row[]): Row | undefined {
  if (rows.length < 2) return undefined;
  const sample = rows.slice(0, SAMPLE_ROWS);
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
    const readsAsNames = words === names.length || (isLone && words > 0 && names.length > 2);
    const isUnderData = sample.slice(0, at).filter((row) => filledIn(row).length > 2).length > 1;
    if (readsAsNames && !isUnderData) return sample[at];
  }
  return isGroupHeading(sample) ? sample[1] : undefined;
}

/** Headings that each span some columns leave gaps, and have words below them even where a column is of numbers. */
function isGroupHeading([first, second, ...below]: Row[]): boolean {
  const names = filledIn(second);
  if (!below.length || filledIn(first).length >= names.length || names.some(isNumeric)) return false;
  return second.cells.some(
    (name, at) => !isEmpty(name) && below.every(({ cells }) => !isEmpty(cells[at]) && isNumeric(cells[at])),
  );
}

function widthOf({ cells }: Row): number {
  return cells.findLastIndex((cell) => !isEmpty(cell)) + 1;
}

function filledIn({ cells }: Row): Cell[] {
  return cells.filter((cell) => !isEmpty(cell));
}

function isNumeric(cell: Cell): boolean {
  return typeof cell !== 'string' || /^[-+.,:/\s\d]+$/.test(cell);
}
