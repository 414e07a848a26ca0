import { needsOrder, setOrder } from '../../../platform/values/key-order';
import { didYouMean, inAnyCase } from '../../../platform/values/suggest';
import { isBlank, setOwn, type JsonObject } from '../../../platform/values/value';
import { emptyFile, fileError, quote } from '../errors';
import { ColumnTypes, type TypedColumn } from './column-types';
import type { Cell, Layout, Row, Source } from './source';
import { fromHeader, withoutFooter } from './table-ends';
import { SAMPLE_ROWS } from './title';

/** A sample of long rows is cut short at this many characters. */
const SAMPLE_LENGTH = 2 ** 20;
/** Short rows under a wide header grow, so pages are cut by their cells. */
const PAGE_CELLS = 100_000;

/** Turns rows of cells, none of them empty, into objects. */
export async function* readTable(
  source: Source,
  pages: AsyncIterable<Row[]>,
  layout: Layout,
): AsyncGenerator<JsonObject[]> {
  const hasHeader = source.header !== false;
  let table: Table | undefined;
  let head: Row[] = [];
  let headLength = 0;
  const begin = (): AsyncIterable<JsonObject[]> => {
    const rows = fromHeader(head, source, layout);
    table = new Table(source, layout, rows);
    return table.pagesOf(rows.slice(hasHeader ? 1 : 0));
  };
  for await (const rows of withoutFooter(pages, source, layout)) {
    if (table) {
      yield* table.pagesOf(rows);
      continue;
    }
    head = head.concat(rows);
    for (const { cells } of rows) cells.forEach((cell) => (headLength += String(cell).length));
    if (head.length >= SAMPLE_ROWS || headLength > SAMPLE_LENGTH) yield* begin();
  }
  if (!table && head.length) yield* begin();
  const skipped = (['skipRows', 'skipLastRows'] as const).find((field) => source[field]);
  if (!table && hasHeader && skipped)
    throw fileError(source.path, `no header is left after \`${skipped}: ${source[skipped]}\`.`);
  if (!table && hasHeader && layout.isDelimited) throw emptyFile(source.path);
  source.foundColumns(table?.columns ?? source.columns?.map(String) ?? []);
}

class Table {
  /** Empty for a column that has no name. */
  private readonly names: string[];
  private readonly order?: string[];
  private readonly taken: Set<string>;
  /** By position, the names made up for the columns that have none, once they have had a value. */
  private readonly spareNames: string[] = [];
  private readonly types: ColumnTypes;
  private readonly nulls: Set<string>;
  private readonly blank: Cell;

  constructor(
    private readonly source: Source,
    private readonly layout: Layout,
    head: Row[],
  ) {
    const place = layout.place(head[0].line);
    this.names = namesOf(source, head.slice(0, SAMPLE_ROWS), place);
    if (needsOrder(this.names)) this.order = this.names;
    this.taken = new Set(this.names);
    this.nulls = new Set(source.nulls?.map((cell) => String(cell).trim()));
    this.blank = this.nulls.has('') ? null : layout.blank;
    this.types = new ColumnTypes(typedColumns(source, this.names, place), source, layout);
  }

  get columns(): string[] {
    const { names, spareNames } = this;
    const length = Math.max(names.length, spareNames.length);
    return Array.from({ length }, (_, at) => names[at] || spareNames[at]).filter(Boolean);
  }

  async *pagesOf(rows: Row[]): AsyncIterable<JsonObject[]> {
    const hasWidth = this.source.header !== false || this.source.columns;
    if (this.layout.isDelimited && hasWidth) for (const row of rows) this.refuseSurplus(row);
    if (rows.at(-1)?.isUnended) this.refuseShort(rows.at(-1)!);
    const step = Math.ceil(PAGE_CELLS / this.names.length);
    for (let start = 0; start < rows.length; start += step) {
      const page = rows.slice(start, start + step);
      if (this.nulls.size) for (const row of page) this.markNulls(row);
      await this.types.convert(page);
      yield page.map((row) => this.objectOf(row));
    }
  }

  private markNulls({ cells }: Row): void {
    for (let at = 0; at < cells.length || at < this.names.length; at++) {
      if (this.nulls.has(String(cells[at] ?? '').trim())) cells[at] = null;
    }
  }

  private objectOf({ cells }: Row): JsonObject {
    const { names, blank } = this;
    const object: JsonObject = {};
    for (let at = 0; at < names.length || at < cells.length; at++) {
      const cell = cells[at];
      if (names[at]) setOwn(object, names[at], cell === undefined ? blank : cell);
      else if (!isBlank(cell)) object[(this.spareNames[at] ??= this.spareName(at))] = cell;
    }
    return setOrder(object, this.order);
  }

  private refuseShort({ line, cells }: Row): void {
    const width = this.names.findLastIndex(Boolean) + 1;
    if (cells.length >= width) return;
    throw fileError(
      this.layout.place(line),
      `the file is cut off: its last row has ${cells.length} of ${width} cells, and no line end. ` +
        'Export it again. If that row is a note, set `skipLastRows: 1`.',
    );
  }

  private refuseSurplus({ line, cells }: Row): void {
    const { length } = this.names;
    if (cells.length <= length || cells.slice(length).every(isBlank)) return;
    const [what, advice] =
      this.source.header === false
        ? ['`columns`', 'Or give `columns` a name for each cell.']
        : ['the header', 'If the header is further down, set `skipRows`.'];
    throw fileError(
      this.layout.place(line),
      `the row has ${cells.length} cells, but ${what} has ${length}. Put quotes around a value that ` +
        `contains the delimiter. ${advice}`,
    );
  }

  private spareName(at: number): string {
    let name = `column${at + 1}`;
    while (this.taken.has(name)) name += '_';
    return name;
  }
}

function namesOf({ header, columns, warn }: Source, sample: Row[], place: string): string[] {
  const width = Math.max(...sample.map(({ cells }) => cells.length));
  if (columns && columns.length > width) {
    warn(
      `${place}: \`columns\` has ${columns.length} names, but the first rows have at most ${width} cells.`,
    );
  }
  if (header === false)
    return columns?.map(String) ?? Array.from({ length: width }, (_, at) => `column${at + 1}`);

  const names = Array.from(sample[0].cells, (cell) => String(cell ?? '').trim());
  columns?.forEach((name, at) => (names[at] = String(name)));
  const seen = new Map<string, number>();
  for (const [at, name] of names.entries()) {
    if (name && seen.has(name)) {
      const where = `in columns ${seen.get(name)} and ${at + 1}`;
      const advice = 'Name the columns with `columns`, and if this row is data, set `header: false`.';
      throw fileError(place, `the header has the duplicate name ${quote(name)}, ${where}. ${advice}`);
    }
    seen.set(name, at + 1);
  }
  return names;
}

function typedColumns({ types = {} }: Source, names: string[], place: string): TypedColumn[] {
  return Object.entries(types).map(([name, type]) => {
    const wanted = name.trim();
    const alike = names.includes(wanted) ? [wanted] : inAnyCase(wanted, names);
    if (alike.length === 1) return { name: alike[0], type, at: names.indexOf(alike[0]) };
    const problem = `\`types\` names the column ${quote(name)}, which`;
    if (alike.length) throw fileError(place, `${problem} could be ${alike.map(quote).join(' or ')}.`);
    const known = names.filter(Boolean);
    const hint = didYouMean(name, known) || ` It has ${known.slice(0, 20).map(quote).join(', ')}.`;
    throw fileError(place, `${problem} the header lacks.${hint}`);
  });
}
