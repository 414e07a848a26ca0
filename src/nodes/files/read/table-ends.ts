import { isBlank } from '../../../platform/values/value';
import { fileError, quote } from '../errors';
import type { Layout, Row, Source } from './source';
import { areTitles, hasNumber, headerBelowTitle, mayBeData } from './title';

// What stands above and below a table's rows, and is not among them.

const TOTAL =
  /^(?:(?:grand |sub-?)?totals?(?![\p{L}\d@_]|[.-]\S*[@.])|(?:totale|totaal|sum|summe|gesamt) ?:?$)/iu;

/** The first rows, from the header on. Title lines of one cell each are passed over, and other notes are refused. */
export function fromHeader(head: Row[], { skipRows, header: hasHeader }: Source, layout: Layout): Row[] {
  const header = skipRows !== 0 && hasHeader !== false && headerBelowTitle(head);
  if (!header) return head;
  const above = head.slice(0, head.indexOf(header));
  // A single column of names such as "Smith, John" has this shape too.
  const [below, isPair] = [head.at(above.length + 1), header.cells.length === 2];
  const beginsWithName = !/\s/.test(String(above[0].cells[0]).trim());
  const mayBeOneColumn =
    header.line === above.at(-1)!.line + 1 &&
    (layout.isPadded ? isPair || !below : !below && (beginsWithName || (isPair && above.length > 1)));
  // So has a header of two columns whose second has no name, unless numbers below show which row is the header.
  const mayLackName =
    above.length === 1 &&
    header.line === above[0].line + 1 &&
    isPair &&
    layout.isDelimited &&
    above[0].cells.length === 2 &&
    beginsWithName &&
    !hasNumber(below ?? header);
  // A Markdown fence has a twin below the table, which would be read as a row.
  const isFenced = above.some(({ cells }) => String(cells[0]).startsWith('```'));
  if (areTitles(above) && !mayBeOneColumn && !mayLackName && !isFenced && !mayBeData(header, below))
    return head.slice(above.length);
  const title = head[0].cells.filter((cell) => !isBlank(cell)).join(' ');
  throw fileError(
    layout.place(head[0].line),
    `${quote(title)} looks like a title or a note above the table. If line ${header.line} is the ` +
      `header, set \`skipRows: ${header.line - 1 - layout.hiddenLines}\`. If the first line is, set \`skipRows: 0\`.`,
  );
}

/** Leaves out the last `skipLastRows`. Without that setting, it refuses a last row that is a total. */
export async function* withoutFooter(
  pages: AsyncIterable<Row[]>,
  { skipLastRows }: Source,
  { place }: Layout,
): AsyncGenerator<Row[]> {
  const holds = skipLastRows ?? 1;
  let held: Row[] = [];
  let hasOthers = false;
  for await (const page of pages) {
    const rows = held.concat(page);
    held = rows.splice(Math.max(0, rows.length - holds));
    hasOthers ||= rows.length > 0;
    yield rows;
  }
  if (skipLastRows !== undefined || !held.length) return;
  const first = String(held[0].cells.find((cell) => !isBlank(cell))).trim();
  if (hasOthers && TOTAL.test(first)) {
    throw fileError(
      place(held[0].line),
      `the last row starts with ${quote(first)}. Set \`skipLastRows: 1\` if it is a total, or \`skipLastRows: 0\` if it is data.`,
    );
  }
  yield held;
}
