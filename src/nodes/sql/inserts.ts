import type { JsonObject } from '../../values/value';
import {
  placeholder,
  quoteName,
  toParameter,
  type Dialect,
  type Parameter,
  type Statement,
} from './database';

export interface Insert {
  table: string;
  row: JsonObject;
}

/** Well below either database's limit. Longer statements are no faster. */
const MOST_CELLS: Record<Dialect, number> = { postgres: 10_000, sqlite: 500 };

/** Consecutive rows that one statement can insert. */
interface Group {
  table: string;
  columns: Set<string>;
  rows: JsonObject[];
}

/** A missing key must give the column's default, which only PostgreSQL can ask for in a list of values. */
function fits(dialect: Dialect, { table, columns, rows }: Group, next: string, keys: string[]): boolean {
  if (table !== next || columns.size === 0 || rows.length * columns.size >= MOST_CELLS[dialect]) return false;
  return (dialect === 'postgres' || keys.length === columns.size) && keys.every((key) => columns.has(key));
}

function statementOf(dialect: Dialect, { table, columns, rows }: Group): Statement {
  const target = table.split('.').map(quoteName).join('.');
  const names = [...columns];
  const params: Parameter[] = [];
  if (names.length === 0) return { text: `insert into ${target} default values`, params };
  const cell = (row: JsonObject, name: string): string => {
    if (!Object.hasOwn(row, name)) return 'default';
    const position = params.push(toParameter(row[name]));
    // SQLite looks each numbered placeholder up in a list, which takes quadratic time.
    return dialect === 'sqlite' ? '?' : placeholder(dialect, position);
  };
  const values = rows.map((row) => `(${names.map((name) => cell(row, name)).join()})`);
  return { text: `insert into ${target} (${names.map(quoteName).join()}) values ${values.join()}`, params };
}

/** The statements that insert these rows in order, many rows to a statement. */
export function insertStatements(dialect: Dialect, inserts: Insert[]): Statement[] {
  const groups: Group[] = [];
  for (const { table, row } of inserts) {
    const keys = Object.keys(row);
    const last = groups.at(-1);
    if (last && fits(dialect, last, table, keys)) last.rows.push(row);
    else groups.push({ table, columns: new Set(keys), rows: [row] });
  }
  return groups.map((group) => statementOf(dialect, group));
}
