import { JsonNumber, numberText, readDecimal } from '../../../platform/values/numbers';
import { isBlank } from '../../../platform/values/value';
import { fileError, quote } from '../errors';
import { orderShownBy, readingsOf } from './dates';
import { plainNotation } from './numbers';
import type { Cell, ColumnType, DateOrder, DecimalMark, Layout, Row, Source } from './source';

export interface TypedColumn {
  /** As the table spells it. */
  name: string;
  type: ColumnType;
  at: number;
}

/** A spreadsheet saves its booleans in the language that it runs in. */
const TRUE =
  'true t yes y 1 wahr vrai verdadero verdadeiro vero waar sant sand tosi prawda pravda igaz истина';
const FALSE = 'false f no n 0 falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis ложь';
const BOOLEANS = new Map([
  ...TRUE.split(' ').map((word) => [word, true] as const),
  ...FALSE.split(' ').map((word) => [word, false] as const),
]);

const SHORT_INTEGER = /^\d{1,15}$/;

/** Converts the columns that `types` names. */
export class ColumnTypes {
  /** For each column, the decimal marks of the values so far that can be read in only one way. */
  private readonly marks = new Map<TypedColumn, Set<DecimalMark>>();
  /** For each column of dates: the order that its values have shown. */
  private readonly orders = new Map<TypedColumn, DateOrder>();

  constructor(
    private readonly columns: TypedColumn[],
    private readonly source: Source,
    private readonly layout: Layout,
  ) {
    for (const column of columns) this.marks.set(column, new Set());
  }

  /** Changes the cells in place. */
  async convert(rows: Row[]): Promise<void> {
    // `1,234` and `01/02/2027` are settled last, since any other value on the page may show how the file means them.
    const undecided: [Row, TypedColumn][] = [];
    for (const row of rows) {
      for (const column of this.columns) {
        const value = this.valueOf(row, column);
        if (value === undefined) undecided.push([row, column]);
        else row.cells[column.at] = value;
      }
    }
    for (const [row, column] of undecided) {
      if (column.type === 'date' && !this.orders.has(column)) await this.findOrder(row, column);
      row.cells[column.at] = column.type === 'date' ? this.dateOf(row, column)! : this.settle(row, column);
    }
  }

  /** Undefined for a number that depends on the decimal mark, or a date that depends on the order of day and month. */
  private valueOf(row: Row, column: TypedColumn): Cell | undefined {
    const cell = row.cells[column.at];
    if (column.type === 'string')
      return typeof cell === 'number' ? numberText(cell) : cell === null ? null : String(cell ?? '');
    if (isBlank(cell)) return null;
    if (column.type === 'date') return this.dateOf(row, column);
    if (typeof cell === column.type) return cell;
    if (cell instanceof JsonNumber && column.type === 'number') return cell;
    const text = String(cell).trim();
    if (column.type === 'boolean') {
      return BOOLEANS.get(text.toLowerCase()) ?? this.refuse(row, column, 'is not true or false');
    }
    if (SHORT_INTEGER.test(text)) return Number(text);
    const { decimal } = this.source;
    if (decimal) {
      const problem = `is not a number with \`decimal: "${decimal}"\``;
      return this.numberOf(plainNotation(text, decimal) ?? this.refuse(row, column, problem));
    }
    const withPoint = plainNotation(text, '.');
    const withComma = plainNotation(text, ',');
    if (withPoint !== undefined && withComma !== undefined) {
      return Number(withPoint) === Number(withComma) ? this.numberOf(withPoint) : undefined;
    }
    this.marks.get(column)!.add(withPoint === undefined ? ',' : '.');
    return this.numberOf(withPoint ?? withComma ?? this.refuse(row, column, 'is not a number'));
  }

  private dateOf(row: Row, column: TypedColumn): string | undefined {
    const readings = readingsOf(String(row.cells[column.at]).trim(), this.layout.countsFrom1904);
    if (!readings.dmy && !readings.mdy) this.refuse(row, column, 'is not a date');
    const { dateOrder } = this.source;
    const order = dateOrder ?? this.orders.get(column) ?? orderShownBy(readings);
    if (!order) return readings.dmy === readings.mdy ? readings.dmy : undefined;
    this.orders.set(column, order);
    const reason = dateOrder
      ? `with \`dateOrder: ${order}\``
      : `in the order of the column's other dates, ${order}`;
    return readings[order] ?? this.refuse(row, column, `is not a date ${reason}`);
  }

  /** A file that is sorted by date may show its order only after many pages, so this reads ahead. */
  private async findOrder(row: Row, column: TypedColumn): Promise<void> {
    const untyped: Source = { ...this.source, types: undefined, warn() {}, foundColumns() {} };
    for await (const page of this.layout.reread(untyped)) {
      for (const { [column.name]: cell } of page) {
        const order = typeof cell === 'string' && orderShownBy(readingsOf(cell.trim()));
        if (order) return void this.orders.set(column, order);
      }
    }
    const { dmy, mdy } = readingsOf(String(row.cells[column.at]).trim());
    this.refuse(
      row,
      column,
      'is ambiguous',
      `Set \`dateOrder: dmy\` for ${dmy}, or \`dateOrder: mdy\` for ${mdy}.`,
    );
  }

  private settle(row: Row, column: TypedColumn): Cell {
    const text = String(row.cells[column.at]).trim();
    const read = (mark: DecimalMark): Cell => this.numberOf(plainNotation(text, mark)!);
    const own = this.marks.get(column)!;
    const marks = own.size ? own : new Set([...this.marks.values()].flatMap((set) => [...set]));
    if (marks.size === 1) return read([...marks][0]);
    if (!own.size && text.includes('.') && !this.layout.pointMayGroup) return read('.');
    const advice = `Set \`decimal: "."\` for ${String(read('.'))}, or \`decimal: ","\` for ${String(read(','))}.`;
    return this.refuse(row, column, 'is ambiguous', advice);
  }

  private numberOf(notation: string): Cell {
    // `|| 0` turns -0 into 0.
    return readDecimal(notation, this.source.numbers) || 0;
  }

  private refuse(
    { line, cells }: Row,
    { name, at }: TypedColumn,
    problem: string,
    advice = 'Correct it, list it in `nulls`, or leave the column out of `types` to read it as text.',
  ): never {
    const value = quote(String(cells[at]));
    throw fileError(this.layout.place(line), `${value} in column ${quote(name)} ${problem}. ${advice}`);
  }
}
