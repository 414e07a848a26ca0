import { isBlank } from '../../../platform/values/value';
import type { Row } from './source';

const [LF, CR, QUOTE, SPACE] = [...'\n\r" '].map((char) => char.charCodeAt(0));
const PAGE_ROWS = 4096;
/** Far more than any table has, and few enough to be held. */
export const MOST_CELLS = 100_000;

/**
 * Splits delimited text that arrives in pieces into rows, drops the empty ones, and counts lines. This is RFC 4180,
 * except that any line may end in LF, CRLF or CR, and that a quote inside an unquoted cell is data.
 */
export class Splitter {
  /** Why it stopped at the row on `line`, if it did. */
  fault?: 'quote' | 'width';
  /** The text that is not yet split. */
  pending = '';
  /** The line ends inside the quoted cells of the row being read. */
  private innerLines = 0;

  /** `line` is where the next row starts. With `isPadded`, the spaces after a delimiter are not data. */
  constructor(
    private readonly delimiter: string,
    public line: number,
    private readonly isPadded: boolean,
  ) {}

  /** The next page of the rows that have ended in `pending`, which must not stop between a CR and its LF. */
  take(most = PAGE_ROWS): Row[] {
    const text = this.pending;
    const rows: Row[] = [];
    let start = 0;
    while (rows.length < most) {
      const cells: string[] = [];
      const end = this.readRow(text, start, cells);
      if (end < 0) break;
      if (!cells.every(isBlank)) rows.push({ line: this.line, cells });
      this.line += 1 + this.innerLines;
      start = end;
    }
    this.pending = text.slice(start);
    return rows;
  }

  /** Gives the offset after the row, or -1 if the row does not end in this text. */
  private readRow(text: string, at: number, cells: string[]): number {
    const { delimiter } = this;
    const { length } = text;
    const first = delimiter.charCodeAt(0);
    const isSingle = delimiter.length === 1;
    this.innerLines = 0;
    for (;;) {
      const isQuoted = at < length && text.charCodeAt(at) === QUOTE;
      if (isQuoted && (at = this.readQuoted(text, at, cells)) < 0) return -1;
      const start = at;
      let char = 0;
      for (; at < length; at++) {
        char = text.charCodeAt(at);
        if (char === LF || char === CR || (char === first && (isSingle || text.startsWith(delimiter, at))))
          break;
      }
      if (at === length) return -1;
      if (!isQuoted) cells.push(text.slice(start, at));
      else if (at > start && text.slice(start, at).trim()) return this.stop('quote');

      if (char === LF) return at + 1;
      if (char === CR) return at + (text[at + 1] === '\n' ? 2 : 1);
      if (cells.length >= MOST_CELLS) return this.stop('width');
      at += delimiter.length;
      if (this.isPadded) while (text.charCodeAt(at) === SPACE) at++;
    }
  }

  /** Gives the offset after the closing quote, or -1. */
  private readQuoted(text: string, open: number, cells: string[]): number {
    let hasQuotes = false;
    for (let at = open + 1; at < text.length; at++) {
      const char = text.charCodeAt(at);
      if (char > QUOTE) continue;
      if (char === CR || (char === LF && text.charCodeAt(at - 1) !== CR)) this.innerLines++;
      if (char !== QUOTE) continue;
      if (text[at + 1] !== '"') {
        const cell = text.slice(open + 1, at);
        cells.push(hasQuotes ? cell.split('""').join('"') : cell);
        return at + 1;
      }
      hasQuotes = true;
      at++;
    }
    return -1;
  }

  private stop(fault: Splitter['fault']): -1 {
    this.fault = fault;
    return -1;
  }
}
