import { plainText } from '../../platform/values/json';
import type { Json } from '../../platform/values/value';

const FORMULA = /^[=+\-@\t\r]/;
/** It is no formula, and with a mark before it the file would not read back as it was. */
const SIGNED_NUMBER = /^[+-](?=[.,]?\d)[\d.,]+(?:e[+-]?\d+)?$/i;
/**
 * Besides what RFC 4180 asks for: a spreadsheet in another locale splits an unquoted cell at a semicolon or a tab, and a
 * space after a comma may be taken for padding.
 */
const NEEDS_QUOTES = /[",\r\n;\t|]|^ /;

/** Text that has marks already gets one more, so that taking one off gives it back. */
function needsMark(text: string): boolean {
  const bare = text[0] === "'" ? text.replace(/^'+/, '') : text;
  return FORMULA.test(bare) && !SIGNED_NUMBER.test(bare);
}

/** Whether some cell in this text may have the mark that `csvText` puts before a formula. */
export function mayHaveMarks(text: string): boolean {
  return text.includes("'") && /'[=+\-@\t\r]/.test(text);
}

export function withoutMark(cell: string): string {
  return cell[0] === "'" && needsMark(cell) ? cell.slice(1) : cell;
}

/** What a cell holds. Text that a spreadsheet would run as a formula gets a leading `'`. Arrays and objects are JSON. */
export function csvText(value: Json | undefined, escapeFormulas = true): string {
  if (value === null || value === undefined) return '';
  const text = plainText(value);
  return escapeFormulas && needsMark(text) ? `'${text}` : text;
}

function csvCell(value: Json | undefined, escapeFormulas = true): string {
  const text = csvText(value, escapeFormulas);
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** One row, with its line feed. */
export function csvLine(cells: readonly (Json | undefined)[], escapeFormulas = true): string {
  // A lone empty cell is quoted, or the row would be a blank line.
  return `${cells.map((cell) => csvCell(cell, escapeFormulas)).join(',') || '""'}\n`;
}
