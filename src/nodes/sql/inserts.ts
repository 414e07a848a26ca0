import { plainText } from '../../platform/values/json';
import type { JsonObject } from '../../platform/values/value';
import { toCell } from './cells';
import type { Columns } from './columns';
import { placeholder, quoteName, quoteTable, type Dialect, type Parameter, type Statement } from './database';

export interface OnConflict {
  columns: string[];
  do: 'update' | 'nothing';
}

export interface Insert {
  table: string;
  known: Columns;
  onConflict?: OnConflict;
  row: JsonObject;
}

/** Well below either database's limit. Longer statements are no faster. */
const MOST_CELLS: Record<Dialect, number> = { postgres: 10_000, sqlite: 500 };

/** Consecutive rows that one statement can insert. */
class Group {
  private readonly columns: Set<string>;
  private readonly rows: JsonObject[] = [];
  /** The key columns under `do: update`, where one statement cannot change a row twice. */
  private readonly key?: string[];
  private readonly keysSeen = new Set<string>();
  /** A database checks an upsert's row before it looks for the old one, so these are given their old values. */
  private readonly borrowed: string[] = [];

  constructor(
    private readonly dialect: Dialect,
    private readonly first: Insert,
  ) {
    const { row, onConflict, known } = first;
    this.columns = new Set(Object.keys(row));
    if (onConflict?.do === 'update') this.key = onConflict.columns;
    if (onConflict?.columns.every((name) => this.columns.has(name))) {
      const given = new Set([...this.columns].map((name) => this.fold(name)));
      for (const { name, isRequired } of known.all)
        if (isRequired && !given.has(this.fold(name))) this.borrowed.push(name);
    }
    this.add(row);
  }

  /** Takes the row, if this statement can. */
  take({ table, onConflict, row }: Insert): boolean {
    const { dialect, columns, rows, first } = this;
    const width = columns.size + this.borrowed.length * (onConflict?.columns.length ?? 0);
    if (table !== first.table || columns.size === 0 || rows.length * width >= MOST_CELLS[dialect])
      return false;
    if (onConflict !== first.onConflict && JSON.stringify(onConflict) !== JSON.stringify(first.onConflict))
      return false;
    // A missing key must give the column's default, which only PostgreSQL can ask for in a list of values.
    const mayOmit = dialect === 'postgres' && !onConflict;
    const names = Object.keys(row);
    return (
      (mayOmit || names.length === columns.size) && names.every((name) => columns.has(name)) && this.add(row)
    );
  }

  get statement(): Statement {
    const { dialect, borrowed } = this;
    const { table, known, onConflict } = this.first;
    const target = quoteTable(table);
    const names = [...this.columns];
    const params: Parameter[] = [];
    if (names.length === 0) return { text: `insert into ${target} default values`, params };
    const columns = names.map((name) => known.get(name));
    const cell = (row: JsonObject, name: string, column = known.get(name)): string => {
      if (!Object.hasOwn(row, name)) return 'default';
      const value = toCell(dialect, row, name, column);
      const position = params.push(value);
      // SQLite looks each numbered placeholder up in a list, which takes quadratic time.
      return dialect === 'sqlite' ? '?' : placeholder(dialect, position);
    };
    const old = (row: JsonObject, name: string): string => {
      const same = onConflict!.columns.map((key) => `${quoteName(key)} = ${cell(row, key)}`);
      return `(select ${quoteName(name)} from ${target} where ${same.join(' and ')})`;
    };
    const values = this.rows.map(
      (row) =>
        `(${names.map((name, at) => cell(row, name, columns[at])).join()}${borrowed.map((name) => `,${old(row, name)}`).join('')})`,
    );
    const listed = [...names, ...borrowed].map(quoteName).join();
    const overriding = columns.some((column) => column?.isIdentity) ? ' overriding system value' : '';
    return {
      text: `insert into ${target} (${listed})${overriding} values ${values.join()}${this.conflictClause}`,
      params,
    };
  }

  private get conflictClause(): string {
    const { onConflict, known } = this.first;
    if (!onConflict) return '';
    const updated = this.key
      ? [...this.columns]
          .filter((name) => !this.key!.includes(name) && !known.get(name)?.isIdentity)
          .map(quoteName)
      : [];
    const action = updated.length
      ? `update set ${updated.map((name) => `${name} = excluded.${name}`).join()}`
      : 'nothing';
    return ` on conflict (${onConflict.columns.map(quoteName).join()}) do ${action}`;
  }

  private add(row: JsonObject): boolean {
    const key = this.key ?? (this.borrowed.length ? this.first.onConflict!.columns : undefined);
    if (key?.every((name) => (row[name] ?? null) !== null)) {
      // What the database may take for equal counts as equal here. To split once too often does no harm.
      const loosely = key
        .map((name) => plainText(row[name]).trim().toLowerCase())
        .map((text) => Number(text) || text);
      if (this.keysSeen.size === this.keysSeen.add(loosely.join('\0')).size) return false;
    }
    this.rows.push(row);
    return true;
  }

  private fold(name: string): string {
    return this.dialect === 'sqlite' ? name.toLowerCase() : name;
  }
}

/** The statements that insert these rows in order, many rows to a statement. */
export function insertStatements(dialect: Dialect, inserts: Insert[]): Statement[] {
  const groups: Group[] = [];
  for (const insert of inserts) if (!groups.at(-1)?.take(insert)) groups.push(new Group(dialect, insert));
  return groups.map((group) => group.statement);
}
