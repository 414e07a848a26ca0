import { cellTypesOf } from '../values/cell-types';
import { MARKER, isObject } from '../values/collection';
import { orderOf, setOrder } from '../values/key-order';
import type { Value, ValueObject } from '../values/value';

// Rows of text with the same columns, as a CSV file gives them, are stored as one string. As JSON they take
// three times as long to write and read, mostly because `JSON.parse` interns every short string.

/** It ends each cell. JSON does not escape it. */
const END = '\x7f';
/** What is held for only so long dies young, which costs the garbage collector nothing. */
const ROWS_AT_ONCE = 256;
const CELLS_AT_ONCE = 1024;

export interface TablePage {
  columns: string[];
  cells: string;
  /** The true order of the columns, where JavaScript would lose that. */
  order?: readonly string[];
}

export class TableWriter {
  /** The characters in the open page. */
  size = 0;
  private readonly parts: string[] = [];
  private cells: string[] = [];

  private constructor(
    readonly columns: string[],
    private readonly order?: readonly string[],
  ) {}

  /** A writer for rows like this one, if it is a row. */
  static for(row: Value): TableWriter | undefined {
    const columns = isObject(row) && !cellTypesOf(row) ? Object.keys(row) : [];
    const isPlain = (column: string): boolean => column !== '__proto__' && !column.startsWith(MARKER);
    return columns.length && columns.every(isPlain)
      ? new TableWriter(columns, orderOf(row as ValueObject))
      : undefined;
  }

  /** False if the row does not fit. Then the page is as it was. */
  add(row: Value): boolean {
    if (!isObject(row) || orderOf(row) !== this.order || cellTypesOf(row)) return false;
    const { columns, cells } = this;
    let [count, size] = [0, 0];
    for (const column in row) {
      const cell = row[column];
      if (column !== columns[count] || typeof cell !== 'string' || cell.includes(END))
        return this.drop(count);
      cells.push(cell);
      size += cell.length + 1;
      count++;
    }
    if (count < columns.length) return this.drop(count);
    this.size += size;
    if (cells.length > CELLS_AT_ONCE) this.join();
    return true;
  }

  takePage(): TablePage {
    this.join();
    this.size = 0;
    return { columns: this.columns, cells: this.parts.splice(0).join(''), order: this.order };
  }

  private drop(count: number): false {
    this.cells.length -= count;
    return false;
  }

  private join(): void {
    this.cells.push('');
    this.parts.push(this.cells.join(END));
    this.cells = [];
  }
}

/** For a page that has been read before, and so is in the cache: its rows. */
const made = new WeakMap<TablePage, Value[][] | undefined>();

/** A page's rows, a few at a time. */
export function rowsOf(table: TablePage): Iterable<Value[]> {
  if (!made.has(table)) {
    made.set(table, undefined);
    return makeRows(table);
  }
  if (!made.get(table)) made.set(table, [...makeRows(table)]);
  return made.get(table)!;
}

function* makeRows({ columns, cells, order }: TablePage): Generator<Value[]> {
  for (let at = 0; at < cells.length;) {
    const rows: Value[] = [];
    while (at < cells.length && rows.length < ROWS_AT_ONCE) {
      const row: ValueObject = {};
      for (const column of columns) {
        const end = cells.indexOf(END, at);
        row[column] = cells.slice(at, end);
        at = end + 1;
      }
      rows.push(order ? setOrder(row, order) : row);
    }
    yield rows;
  }
}
