import { didYouMean } from '../../../values/suggest';
import { setOwn, type JsonObject } from '../../../values/value';
import { fileError, quote } from '../errors';
import { ColumnTypes, type TypedColumn } from './column-types';
import type { Layout } from './layout';
import { isEmpty, type Cell, type Row, type Source } from './source';
import { SAMPLE_ROWS, headerBelowTitle } from './title';

const TOTAL = /^\s*(grand )?(totals?|totale|totaal|sum|summe|gesamt)\s*:?\s*$/i;

/** Turns rows of cells, none of them empty and the header first, into objects. */
export async function* readTable(
  source: Source,
  pages: AsyncIterable<Row[]>,
  layout: Layout,
): AsyncGenerator<JsonObject[]> {
  let table: Table | undefined;
  let head: Row[] = [];
  let last: Row | undefined;
  for await (const rows of pages) {
    last = rows.at(-1) ?? last;
    if (table) {
      yield table.objectsOf(rows);
    } else if ((head = head.concat(rows)).length >= SAMPLE_ROWS) {
      table = new Table(source, layout, head);
      yield table.objectsOf(head.slice(1));
    }
  }
  if (!last) {
    if (!source.skipRows) return;
    throw fileError(source.path, `no header is left after \`skipRows: ${source.skipRows}\`.`);
  }
  if (!table) yield new Table(source, layout, head).objectsOf(head.slice(1));
  if (last !== head[0] && TOTAL.test(String(last.cells.find((cell) => !isEmpty(cell))))) {
    source.warn(
      `${layout.place(last.line)}: the last row looks like a total. It is read like any other row.`,
    );
  }
}

class Table {
  /** Empty for a column that has no name. */
  private readonly names: string[];
  private readonly types: ColumnTypes;

  constructor(
    source: Source,
    private readonly layout: Layout,
    head: Row[],
  ) {
    if (source.skipRows !== 0) refuseTitle(head, layout);
    const place = layout.place(head[0].line);
    this.names = namesOf(head[0], place);
    this.types = new ColumnTypes(typedColumns(source, this.names, place), source.decimal, layout);
  }

  objectsOf(rows: Row[]): JsonObject[] {
    const { names, layout } = this;
    if (layout.isDelimited) for (const row of rows) this.refuseSurplus(row);
    this.types.convert(rows);
    return rows.map(({ cells }) => {
      const object: JsonObject = {};
      for (let at = 0; at < names.length || at < cells.length; at++) {
        const cell = cells[at];
        if (names[at]) setOwn(object, names[at], cell === undefined ? layout.blank : cell);
        else if (!isEmpty(cell)) object[this.spareName(at)] = cell;
      }
      return object;
    });
  }

  private refuseSurplus({ line, cells }: Row): void {
    const { length } = this.names;
    if (cells.length <= length || cells.slice(length).every(isEmpty)) return;
    throw fileError(
      this.layout.place(line),
      `the row has ${cells.length} cells, but the header has ${length}. Put quotes around a value that ` +
        'contains the delimiter. If the header is further down, set `skipRows`.',
    );
  }

  private spareName(at: number): string {
    let name = `column${at + 1}`;
    while (this.names.includes(name)) name += '_';
    return name;
  }
}

function refuseTitle(head: Row[], { place, hiddenLines }: Layout): void {
  const header = headerBelowTitle(head);
  if (!header) return;
  const title = head[0].cells.filter((cell) => !isEmpty(cell)).join(' ');
  throw fileError(
    place(head[0].line),
    `${quote(title)} looks like a title: it has fewer values than line ${header.line}. If that line is the ` +
      `header, set \`skipRows: ${header.line - 1 - hiddenLines}\`. If the first line is, set \`skipRows: 0\`.`,
  );
}

function namesOf(header: Row, place: string): string[] {
  const names = Array.from(header.cells, (cell) => String(cell ?? '').trim());
  const seen = new Map<string, number>();
  for (const [at, name] of names.entries()) {
    if (name && seen.has(name)) {
      const where = `in columns ${seen.get(name)} and ${at + 1}`;
      throw fileError(
        place,
        `the header has the duplicate name ${quote(name)}, ${where}. Rename one of them.`,
      );
    }
    seen.set(name, at + 1);
  }
  return names;
}

function typedColumns({ types = {} }: Source, names: string[], place: string): TypedColumn[] {
  return Object.entries(types).map(([name, type]) => {
    const at = names.indexOf(name.trim());
    if (at >= 0) return { name, type, at };
    const known = names.filter(Boolean);
    const hint = didYouMean(name, known) || ` It has ${known.slice(0, 20).map(quote).join(', ')}.`;
    throw fileError(place, `\`types\` names the column ${quote(name)}, which the header lacks.${hint}`);
  });
}
