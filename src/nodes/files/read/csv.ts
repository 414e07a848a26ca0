import Papa from 'papaparse';
import { LIMITS } from '../../../values/limits';
import type { JsonObject } from '../../../values/value';
import { fileError, tooLarge } from '../errors';
import { isEmpty, type Row, type Source } from './source';
import { readTable } from './table';
import { countOf, textOf } from './text';
import { SAMPLE_ROWS, headerBelowTitle } from './title';

type Newline = '\n' | '\r';

/** On a tie the earlier wins. The comma is last, since it is the most likely to be part of a value. */
const DELIMITERS = ['\t', ';', '|', ','];
/** A noncharacter, so that no line is split. */
const ONE_COLUMN = '\uFFFF';
const SAMPLE_LENGTH = 64 * 1024;
/** Excel takes its delimiter from this first line, and does not show it as a row. */
const SEP_LINE = /^"?sep=([^\r\n])"?[,;\t]*(?:\r\n?|\n)/i;
const QUOTE_ADVICE = 'A quoted cell ends with a quote, and a quote inside it is written twice ("").';

/** `usual` is the delimiter that the format promises. It is taken if the file has it at all. */
export async function* readCsv(source: Source, usual?: string): AsyncGenerator<JsonObject[]> {
  const pieces = textOf(source);
  try {
    let head = await topUp('', pieces);
    const [sepLine = '', declared] = SEP_LINE.exec(head) ?? [];
    head = head.slice(sepLine.length);
    const newline = /\r\n?|\n/.exec(head.replace(/"[^"]*"/g, ''))?.[0] === '\r' ? '\r' : '\n';
    head = await skipLines(head, pieces, newline, source.skipRows ?? 0);

    const delimiter =
      source.delimiter?.replace('\\t', '\t') ??
      declared ??
      (usual && head.includes(usual) ? usual : detectDelimiter(head, newline, source.skipRows !== 0));
    const hiddenLines = sepLine ? 1 : 0;
    const padding = source.delimiter ? undefined : paddingOf(delimiter, head);
    const splitter = new Splitter(delimiter, newline, 1 + hiddenLines + (source.skipRows ?? 0), padding);
    yield* readTable(source, rowsOf(source.path, splitter, head, pieces), {
      place: (line) => `${source.path}, line ${line}`,
      blank: '',
      hiddenLines,
      isDelimited: true,
      // Excel saves with semicolons in just those locales that have a decimal comma.
      pointMayGroup: delimiter === ';',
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

async function skipLines(
  text: string,
  pieces: AsyncIterator<string>,
  newline: Newline,
  count: number,
): Promise<string> {
  while (count > 0 && text) {
    const end = text.indexOf(newline);
    if (end >= 0) count--;
    text = await topUp(end < 0 ? '' : text.slice(end + 1), pieces);
  }
  return text;
}

/** The delimiter that splits the header, and gives the most rows of the header's width. */
function detectDelimiter(head: string, newline: Newline, mayHaveTitle: boolean): string {
  let best = { delimiter: ONE_COLUMN, matches: 0, width: 1 };
  for (const delimiter of DELIMITERS) {
    if (!head.includes(delimiter)) continue;
    const rows = new Splitter(delimiter, newline, 1, paddingOf(delimiter, head)).split(
      head + newline,
      SAMPLE_ROWS,
    );
    const header = (mayHaveTitle && headerBelowTitle(rows)) || rows[0];
    const width = header?.cells.length ?? 0;
    const matches = rows.filter(({ cells }) => cells.length === width).length;
    const isBetter = matches > best.matches || (matches === best.matches && width > best.width);
    if (width > 1 && isBetter) best = { delimiter, matches, width };
  }
  return best.delimiter;
}

/**
 * `a, b, c`: if every comma or semicolon in the sample has a space after it, those spaces are not data. The pattern
 * finds them, and passes over quoted cells.
 */
function paddingOf(delimiter: string, head: string): RegExp | undefined {
  if (delimiter !== ',' && delimiter !== ';') return undefined;
  const unquoted = head.replace(/"[^"]*(?:"|$)/g, '""');
  if (!unquoted.includes(`${delimiter} `) || new RegExp(`${delimiter}[^ "\\r\\n]`).test(unquoted))
    return undefined;
  return new RegExp(`(?:(${delimiter}) *|([\\r\\n]|^))("[^"]*(?:""[^"]*)*"?)?`, 'g');
}

async function* rowsOf(
  path: string,
  splitter: Splitter,
  head: string,
  pieces: AsyncIterable<string>,
): AsyncGenerator<Row[]> {
  const place = (): string => `${path}, line ${splitter.line}`;
  const split = (text: string): Row[] => {
    const rows = splitter.split(text);
    if (splitter.isMalformed) {
      throw fileError(place(), `a quote is not closed, or text follows a closing quote. ${QUOTE_ADVICE}`);
    }
    if (splitter.pending.length > LIMITS.valueBytes) {
      throw tooLarge(place(), 'the row', 'Look there for a quote that is not closed.');
    }
    return rows;
  };
  yield split(head);
  for await (const piece of pieces) yield split(piece);
  yield split(splitter.newline);
  if (splitter.pending) throw fileError(place(), `a quote is opened and never closed. ${QUOTE_ADVICE}`);
}

/** Splits text that arrives in pieces into rows, drops the empty ones, and counts lines. */
class Splitter {
  /** The start of a row that has not ended yet. */
  pending = '';
  /** It stopped at a row with a misplaced quote. */
  isMalformed = false;

  /** `line` is where the next row starts. */
  constructor(
    private readonly delimiter: string,
    readonly newline: Newline,
    public line: number,
    private readonly padding?: RegExp,
  ) {}

  split(piece: string, most = Infinity): Row[] {
    const { delimiter, newline } = this;
    const whole = this.pending + piece;
    const text = this.padding ? whole.replace(this.padding, '$1$2$3') : whole;
    const rows: Row[] = [];
    let start = 0;
    // Papa's core parser is the one that says where each row ends. It gives a step a list of one row.
    const parser: Papa.Parser = new Papa.Parser({
      delimiter,
      newline,
      step: ({ data: [cells], errors, meta: { cursor: end } }: Papa.ParseStepResult<string[][]>) => {
        this.isMalformed = errors.length > 0;
        if (this.isMalformed || rows.length >= most) return parser.abort();
        // Lines may end in LF and in CRLF within one file. A carriage return inside quotes is data.
        const last = cells[cells.length - 1];
        if (last.endsWith('\r')) {
          const from = end - 1 - last.length;
          const isBare = (from === start || text.endsWith(delimiter, from)) && text.startsWith(last, from);
          if (isBare) cells[cells.length - 1] = last.slice(0, -1);
        }
        if (!cells.every(isEmpty)) rows.push({ line: this.line, cells });
        this.line += 1 + countOf(newline, text, start, end - 1);
        start = end;
      },
    });
    parser.parse(text, 0, true);
    this.pending = text.slice(start);
    return rows;
  }
}
