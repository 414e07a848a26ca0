import { fileError, quote } from '../errors';
import { readNumber } from './numbers';
import { isEmpty, type Cell, type ColumnType, type DecimalMark, type Row } from './source';
import type { Layout } from './layout';

export interface TypedColumn {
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

  constructor(
    private readonly columns: TypedColumn[],
    private readonly decimal: DecimalMark | undefined,
    private readonly layout: Layout,
  ) {
    for (const column of columns) this.marks.set(column, new Set());
  }

  /** Changes the cells in place. */
  convert(rows: Row[]): void {
    // `1,234` is settled last, since any other value on the page may show which mark the file uses.
    const undecided: [Row, TypedColumn][] = [];
    for (const row of rows) {
      for (const column of this.columns) {
        const value = this.valueOf(row, column);
        if (value === undefined) undecided.push([row, column]);
        else row.cells[column.at] = value;
      }
    }
    for (const [row, column] of undecided) row.cells[column.at] = this.settle(row, column);
  }

  /** Undefined for a number whose value depends on the decimal mark. */
  private valueOf(row: Row, column: TypedColumn): Cell | undefined {
    const cell = row.cells[column.at];
    if (column.type === 'string') return String(cell ?? '');
    if (isEmpty(cell)) return null;
    if (typeof cell === column.type) return cell;
    const text = String(cell).trim();
    if (column.type === 'boolean') {
      return BOOLEANS.get(text.toLowerCase()) ?? this.refuse(row, column, 'is not true or false');
    }
    if (SHORT_INTEGER.test(text)) return Number(text);
    if (this.decimal) {
      const problem = `is not a number with \`decimal: "${this.decimal}"\``;
      return readNumber(text, this.decimal) ?? this.refuse(row, column, problem);
    }
    const withPoint = readNumber(text, '.');
    const withComma = readNumber(text, ',');
    if (withPoint !== undefined && withComma !== undefined) {
      return withPoint === withComma ? withPoint : undefined;
    }
    this.marks.get(column)!.add(withPoint === undefined ? ',' : '.');
    return withPoint ?? withComma ?? this.refuse(row, column, 'is not a number');
  }

  private settle(row: Row, column: TypedColumn): Cell {
    const text = String(row.cells[column.at]).trim();
    const own = this.marks.get(column)!;
    const marks = own.size ? own : new Set([...this.marks.values()].flatMap((set) => [...set]));
    if (marks.size === 1) return readNumber(text, [...marks][0])!;
    if (!own.size && text.includes('.') && !this.layout.pointMayGroup) return readNumber(text, '.')!;
    const advice = `Set \`decimal: "."\` for ${readNumber(text, '.')}, or \`decimal: ","\` for ${readNumber(text, ',')}.`;
    return this.refuse(row, column, 'is ambiguous', advice);
  }

  private refuse(
    { line, cells }: Row,
    { name, at }: TypedColumn,
    problem: string,
    advice = 'Correct it, or leave the column out of `types` to read it as text.',
  ): never {
    const value = quote(String(cells[at]));
    throw fileError(this.layout.place(line), `${value} in column ${quote(name)} ${problem}. ${advice}`);
  }
}
