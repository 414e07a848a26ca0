import { isObject } from '../../../values/collection';
import type { Json, Value } from '../../../values/value';
import { csvLine } from '../csv-writer';

export const FORMATS = ['csv', 'json', 'jsonl'] as const;
export type Format = (typeof FORMATS)[number];

/** What a file holds. With the rows, it decides the file's text: `head`, `body`, `tail`. */
export interface Contents {
  format: Format;
  count: number;
  columns: string[];
}

/** In CSV, the column of a row that is neither an object nor an array. */
const LONE_COLUMN = 'value';

export function addColumns(columns: Set<string>, row: Value): void {
  if (isObject(row)) for (const key in row) columns.add(key);
  else if (typeof row !== 'object' || row === null) columns.add(LONE_COLUMN);
}

export function head({ format, columns }: Contents): string {
  if (format === 'json') return '[';
  return columns.length ? csvLine(columns) : '';
}

/** The text of these rows, each given as JSON. `isFirst` says that no row stands before them. */
export function body({ format, columns }: Contents, rows: string[], isFirst: boolean): string {
  if (format === 'jsonl') return `${rows.join('\n')}\n`;
  if (format === 'json') return `${isFirst ? '' : ','}\n${rows.join(',\n')}`;
  return rows.map((row) => csvLine(cellsOf(JSON.parse(row) as Json, columns))).join('');
}

export function tail({ format, count }: Contents): string {
  if (format !== 'json') return '';
  return count ? '\n]\n' : ']';
}

function cellsOf(row: Json, columns: string[]): Json[] {
  if (Array.isArray(row)) return row;
  const object = typeof row === 'object' && row !== null ? row : { [LONE_COLUMN]: row };
  return columns.map((column) => (Object.hasOwn(object, column) ? object[column] : null));
}

/** Adds empty cells to each row of CSV that `csvLine` wrote, in which every quote is one of a pair. */
export async function* widen(csv: AsyncIterable<string>, cells: number): AsyncGenerator<string> {
  const ending = `${','.repeat(cells)}\n`;
  let isQuoted = false;
  for await (const piece of csv) {
    yield piece.replace(/["\n]/g, (char) => {
      if (char === '"') isQuoted = !isQuoted;
      return char === '"' || isQuoted ? char : ending;
    });
  }
}
