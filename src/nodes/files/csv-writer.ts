import type { Value } from '../../values/value';

const FORMULA = /^[=+\-@\t\r]/;
/** Besides what RFC 4180 asks for: a spreadsheet in another locale splits an unquoted cell at a semicolon or a tab. */
const NEEDS_QUOTES = /[",\r\n;\t|]/;

/** One cell. Text that a spreadsheet would run as a formula gets a leading `'`. Arrays and objects are JSON. */
export function csvCell(value: Value | undefined): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const guarded = FORMULA.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

/** One row, with its line feed. */
export function csvLine(cells: readonly (Value | undefined)[]): string {
  // A lone empty cell is quoted, or the row would be a blank line.
  return `${cells.map(csvCell).join(',') || '""'}\n`;
}
