import { allRows, quoteTable, type Session } from './database';

export interface ValueType {
  /** PostgreSQL's name for it, or for the type of its elements. In SQLite: `text`, `blob`, `any` or `numeric`. */
  type: string;
  isArray?: boolean;
  /** Empty text is a value of it. */
  isText: boolean;
}

/** What an insert must know of a column. */
export interface Column extends ValueType {
  name: string;
  /** It can be neither null nor left out. */
  isRequired: boolean;
  /** It is `generated always as identity`. */
  isIdentity?: boolean;
}

/** Follows the type `id` of each row of a query through domains, and into an array, to the type at the bottom. */
export function withBottomTypes(query: string): string {
  return `with recursive given as (${query}), chain as (
    select distinct id as start, id, false as is_array from given
    union all
    select start, case when typbasetype <> 0 then typbasetype else typelem end, is_array or typbasetype = 0
    from chain join pg_type on oid = id where typbasetype <> 0 or typcategory = 'A')
  select given.*, typname as type, is_array as "isArray",
    not is_array and (typcategory = 'S' or typname = 'char') as "isText"
  from given join chain on start = given.id join pg_type on oid = chain.id
  where typbasetype = 0 and typcategory <> 'A'`;
}

const POSTGRES_COLUMNS =
  withBottomTypes(`select attname as name, atttypid as id, attidentity = 'a' as "isIdentity",
    attnotnull and not atthasdef and attidentity = '' as "isRequired"
  from pg_attribute where attrelid = to_regclass($1) and attnum > 0 and not attisdropped`);

const SQLITE_COLUMNS = `select name, type, "notnull" and dflt_value is null and not (pk and type like 'integer') as isRequired
from pragma_table_info(?1, ?2)`;

/** What a type that is declared in SQLite stands for, much as its affinity does. */
export function sqliteType(declared: string | null): ValueType {
  if (!declared || /^any$/i.test(declared)) return { type: 'any', isText: true };
  if (/char|clob|text|string/i.test(declared)) return { type: 'text', isText: true };
  return { type: /blob|binary|bytea/i.test(declared) ? 'blob' : 'numeric', isText: false };
}

/** A table's columns. There are none if there is no such table, which the insert then reports. */
export class Columns {
  private readonly byName: Map<string, Column>;

  private constructor(
    readonly all: Column[],
    private readonly ignoresCase: boolean,
  ) {
    this.byName = new Map(
      all.map((column) => [ignoresCase ? column.name.toLowerCase() : column.name, column]),
    );
  }

  static async read(session: Session, table: string, signal: AbortSignal): Promise<Columns> {
    const isSqlite = session.dialect === 'sqlite';
    const [name, schema = null] = table.split('.').reverse();
    const statement = isSqlite
      ? { text: SQLITE_COLUMNS, params: [name, schema] }
      : { text: POSTGRES_COLUMNS, params: [quoteTable(table)] };
    const found = (await allRows(session.query(statement, signal))) as unknown as Column[];
    return new Columns(
      isSqlite ? found.map((column) => ({ ...column, ...sqliteType(column.type) })) : found,
      isSqlite,
    );
  }

  get(name: string): Column | undefined {
    return this.byName.get(this.ignoresCase ? name.toLowerCase() : name);
  }
}
