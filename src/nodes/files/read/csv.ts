import { FanfoldError } from '../../../platform/values/errors';
import { LIMITS } from '../../../platform/values/limits';
import type { JsonObject } from '../../../platform/values/value';
import { mayHaveMarks, withoutMark } from '../csv-writer';
import { emptyFile, fileError, tooLarge } from '../errors';
import type { Row, Source } from './source';
import { MOST_CELLS, Splitter } from './splitter';
import { readTable } from './table';
import { textOf } from './text';
import { SAMPLE_ROWS, headerBelowTitle } from './title';

/** On a tie the earlier wins. The comma is last, since it is the most likely to be part of a value. */
const DELIMITERS = ['\t', ';', '|', ','];
/** It ends a row before it can end a cell, so no line is split. */
const ONE_COLUMN = '\n';
const SAMPLE_LENGTH = 64 * 1024;
/** Excel takes its delimiter from this first line, and does not show it as a row. */
const SEP_LINE = /^"?sep=([^\r\n])"?[,;\t]*(?:\r\n?|\n)/i;
const QUOTE_ADVICE = 'A quoted cell ends with a quote, and a quote inside it is written twice ("").';

/** `usual` is the delimiter that the format promises. It is taken if the file has it at all. */
export async function* readCsv(source: Source, usual?: string): AsyncGenerator<JsonObject[]> {
  const pieces = textOf(source);
  try {
    let head = await topUp('', pieces);
    if (!head) throw emptyFile(source.path);
    const [sepLine = '', declared] = SEP_LINE.exec(head) ?? [];
    head = await skipLines(head.slice(sepLine.length), pieces, source.skipRows ?? 0);

    const mayHaveTitle = source.skipRows !== 0 && source.header !== false;
    const delimiter =
      source.delimiter?.replace('\\t', '\t') ??
      declared ??
      (usual && head.includes(usual) ? usual : detectDelimiter(head, mayHaveTitle));
    const hiddenLines = sepLine ? 1 : 0;
    const firstLine = 1 + hiddenLines + (source.skipRows ?? 0);
    const hasPadding = !source.delimiter && isPadded(delimiter, head);
    const splitter = new Splitter(delimiter, firstLine, hasPadding);
    splitter.pending = head;
    yield* readTable(source, rowsOf(source, splitter, pieces), {
      place: (line) => `${source.path}, line ${line}`,
      blank: '',
      hiddenLines,
      isDelimited: true,
      // Excel saves with semicolons in just those locales that have a decimal comma.
      pointMayGroup: delimiter === ';',
      isPadded: hasPadding,
      reread: (again) => readCsv(again, usual),
    });
  } finally {
    await pieces.return(undefined);
  }
}

async function topUp(text: string, pieces: AsyncIterator<string>): Promise<string> {
  while (text.length < SAMPLE_LENGTH) {
    const next = await pieces.next();
    if (next.done) break;
    text += next.value;
  }
  return text;
}

async function skipLines(text: string, pieces: AsyncIterator<string>, count: number): Promise<string> {
  while (count > 0 && text) {
    const end = /\r\n?|\n/.exec(text);
    if (end) count--;
    text = await topUp(end ? text.slice(end.index + end[0].length) : '', pieces);
  }
  return text;
}

/** The delimiter that splits the header, and gives the most rows of the header's width. */
function detectDelimiter(head: string, mayHaveTitle: boolean): string {
  let best = { delimiter: ONE_COLUMN, matches: 0, width: 1 };
  for (const delimiter of DELIMITERS) {
    if (!head.includes(delimiter)) continue;
    const splitter = new Splitter(delimiter, 1, isPadded(delimiter, head));
    splitter.pending = `${head}\n`;
    const rows = splitter.take(SAMPLE_ROWS);
    const header = (mayHaveTitle && headerBelowTitle(rows)) || rows[0];
    const width = header?.cells.length ?? 0;
    const matches = rows.filter(({ cells }) => cells.length === width).length;
    const isBetter = matches > best.matches || (matches === best.matches && width > best.width);
    if (width > 1 && isBetter) best = { delimiter, matches, width };
  }
  return best.delimiter;
}

/** `a, b, c`: if every comma or semicolon in the sample has a space after it, those spaces are not data. */
function isPadded(delimiter: string, head: string): boolean {
  if (delimiter !== ',' && delimiter !== ';') return false;
  const unquoted = head.replace(/"[^"]*(?:"|$)/g, '""');
  return unquoted.includes(`${delimiter} `) && !new RegExp(`${delimiter}[^ "\\r\\n]`).test(unquoted);
}

async function* rowsOf(
  { path, escapeFormulas = true }: Source,
  splitter: Splitter,
  pieces: AsyncIterable<string>,
): AsyncGenerator<Row[]> {
  const place = (): string => `${path}, line ${splitter.line}`;
  function* split(): Generator<Row[]> {
    const hasMarks = escapeFormulas && mayHaveMarks(splitter.pending);
    for (let rows; (rows = splitter.take()).length && !splitter.fault;) {
      if (hasMarks) for (const row of rows) row.cells = (row.cells as string[]).map(withoutMark);
      yield rows;
    }
    if (splitter.fault === 'quote') {
      throw fileError(place(), `a quote is not closed, or text follows a closing quote. ${QUOTE_ADVICE}`);
    }
    if (splitter.fault) {
      throw new FanfoldError('LIMIT', `${place()}: the row is over the limit of ${MOST_CELLS} cells.`);
    }
    if (splitter.pending.length > LIMITS.valueBytes) {
      throw tooLarge(place(), 'the row', 'Look there for a quote that is not closed.');
    }
  }

  yield* split();
  let unended = splitter.pending.length;
  for await (const piece of pieces) {
    splitter.pending += piece;
    // A row that has not ended is read again from its start. Waiting until it has doubled keeps that linear.
    if (splitter.pending.length < Math.min(2 * unended, LIMITS.valueBytes)) continue;
    yield* split();
    unended = splitter.pending.length;
  }
  yield* split();
  splitter.pending += '\n';
  for (const rows of split()) yield rows.map((row) => ({ ...row, isUnended: true }));
  if (splitter.pending)
    throw fileError(place(), `a quote is opened and never closed, or the file is cut off. ${QUOTE_ADVICE}`);
}
