import type { Json } from '../../../platform/values/value';
import { csvLine } from '../csv-writer';

export const FORMATS = ['csv', 'json', 'jsonl', 'xlsx', 'binary'] as const;
export type Format = (typeof FORMATS)[number];

/** What a file holds. In a format of text, it and the rows decide the file: `head`, `body`, `tail`. */
export interface Contents {
  format: Format;
  count: number;
  columns: string[];
  /** By default true. */
  escapeFormulas?: boolean;
  /** Of a binary file. */
  sha256?: string;
}

/** In a table, the column of a row that is neither an object nor an array. */
export const LONE_COLUMN = 'value';

export function head({ format, columns, escapeFormulas }: Contents): string {
  if (format === 'json') return '[';
  return columns.length ? csvLine(columns, escapeFormulas) : '';
}

/** The text of these rows, each given as JSON. `isFirst` says that no row stands before them. */
export function body(
  { format, columns, escapeFormulas }: Contents,
  rows: string[],
  isFirst: boolean,
): string {
  if (format === 'jsonl') return `${rows.join('\n')}\n`;
  if (format === 'json') return `${isFirst ? '' : ','}\n${rows.join(',\n')}`;
  return rows.map((row) => csvLine(cellsOf(row, columns), escapeFormulas)).join('');
}

export function tail({ format, count }: Contents): string {
  if (format !== 'json') return '';
  return count ? '\n]\n' : ']';
}

/** The cells of a row that is given as JSON. */
export function cellsOf(json: string, columns: string[]): Json[] {
  const row = JSON.parse(json) as Json;
  if (Array.isArray(row)) return row;
  const object = typeof row === 'object' && row !== null ? row : { [LONE_COLUMN]: row };
  return columns.map((column) => (Object.hasOwn(object, column) ? object[column] : null));
}

/** Adds empty cells to each row of CSV that `csvLine` wrote, in which every quote is one of a pair. */
export async function* widen(csv: AsyncIterable<Buffer>, cells: number): AsyncGenerator<Buffer> {
  const ending = `${','.repeat(cells)}\n`;
  let isQuoted = false;
  for await (const piece of csv) {
    // Latin-1 passes every byte through, also where a piece ends inside a character.
    const widened = piece.toString('latin1').replace(/["\n]/g, (char) => {
      if (char === '"') isQuoted = !isQuoted;
      return char === '"' || isQuoted ? char : ending;
    });
    yield Buffer.from(widened, 'latin1');
  }
}
