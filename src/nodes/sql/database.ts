import { setCellTypes, type CellType, type CellTypes } from '../../platform/values/cell-types';
import { needsOrder, setOrder } from '../../platform/values/key-order';
import { setOwn, type Json, type JsonObject } from '../../platform/values/value';

/** What is bound to a statement. Objects and arrays have become text, and only SQLite is given the last two. */
export type Parameter = string | number | boolean | null | { integer: string } | { base64: string };

/** One statement, with its placeholders in the database's own spelling. */
export interface Statement {
  text: string;
  params: Parameter[];
}

export type Dialect = 'postgres' | 'sqlite';

export const ISOLATIONS = {
  readCommitted: 'read committed',
  repeatableRead: 'repeatable read',
  serializable: 'serializable',
};
export type Isolation = keyof typeof ISOLATIONS;

export const MARKER_TABLE = 'fanfold_commits';

/** Where a database keeps its commit markers, or will. */
export interface Markers {
  /** Quoted, with its schema. */
  table: string;
  /** Absent once the table exists: what to run before creating it. */
  beforeCreate?: Statement[];
}

/** A connection, held by one user who does one thing at a time. A signal cancels the statement in flight. */
export interface Session {
  readonly dialect: Dialect;
  readonly inTransaction: boolean;
  /** The statement's rows, a page at a time. */
  query(statement: Statement, signal: AbortSignal): AsyncIterable<JsonObject[]>;
  /** The params for these values, as the statement takes them. */
  parameters(text: string, values: Json[], signal: AbortSignal): Promise<Parameter[]>;
  /** Runs statements in order, for their effects. */
  execute(statements: Statement[], signal: AbortSignal): Promise<void>;
  /** Begins a transaction, once no other transaction with this key is open. */
  begin(key: string, signal: AbortSignal): Promise<Markers>;
  /** Begins that transaction anew at this level, before it has changed anything. */
  isolate(key: string, level: Isolation, signal: AbortSignal): Promise<void>;
  /** Rolls back what is not committed, and gives the connection back. It never throws. */
  release(): Promise<void>;
}

export interface Database {
  /** Waits its turn for a connection. */
  acquire(signal: AbortSignal): Promise<Session>;
  close(): Promise<void>;
}

/** A page of a result ends at about either of these. */
export const PAGE_ROWS = 1000;
export const PAGE_BYTES = 1_000_000;

export function plain(text: string): Statement {
  return { text, params: [] };
}

export function placeholder(dialect: Dialect, position: number): string {
  return dialect === 'sqlite' ? `?${position}` : `$${position}`;
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** `table` or `schema.table`. */
export function quoteTable(table: string): string {
  return table.split('.').map(quoteName).join('.');
}

export async function allRows(pages: AsyncIterable<JsonObject[]>): Promise<JsonObject[]> {
  const rows: JsonObject[] = [];
  for await (const page of pages) rows.push(...page);
  return rows;
}

/** A cell whose value does not show its type. */
export type TypedCell = [row: number, column: number, type: CellType];

/** Names the cells of each row. A column name that comes again, as in a join, becomes `id_2`, `id_3`… */
export function toRows(columns: string[], cells: Json[][], typed: TypedCell[]): JsonObject[] {
  const keys = new Set<string>();
  for (const name of columns) {
    let key = name;
    for (let n = 2; keys.has(key) || (key !== name && columns.includes(key)); n++) key = `${name}_${n}`;
    keys.add(key);
  }
  const names = [...keys];
  const order = needsOrder(names) ? names : undefined;
  const types: CellTypes[] = [];
  for (const [row, column, type] of typed) setOwn((types[row] ??= {}), names[column], type);
  return cells.map((values, at) => {
    const row: JsonObject = {};
    for (let i = 0; i < names.length; i++) setOwn(row, names[i], values[i]);
    return setCellTypes(setOrder(row, order), types[at]);
  });
}
