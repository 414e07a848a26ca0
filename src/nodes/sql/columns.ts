import { buffer } from 'node:stream/consumers';
import { Bytes } from '../../platform/values/bytes';
import { FanfoldError } from '../../platform/values/errors';
import { plainText, stringifyJson } from '../../platform/values/json';
import type { Json, JsonObject } from '../../platform/values/value';
import { allRows, quoteTable, toParameter, type Parameter, type Session } from './database';

/** What an insert must know of a column. */
export interface Column {
  name: string;
  /** PostgreSQL's name for its type, or for that of its elements. SQLite takes any value as it is. */
  type?: string;
  isArray?: boolean;
  /** It can be neither null nor left out. */
  isRequired: boolean;
}

/** Follows each column's type through domains, and into an array, to the type at the bottom. */
const POSTGRES_COLUMNS = `with recursive chain as (
  select attname, atttypid as id, false as is_array,
    attnotnull and not atthasdef and attidentity = '' as is_required
  from pg_attribute where attrelid = to_regclass($1) and attnum > 0 and not attisdropped
  union all
  select attname, case when typbasetype <> 0 then typbasetype else typelem end, is_array or typbasetype = 0, is_required
  from chain join pg_type on oid = id where typbasetype <> 0 or typcategory = 'A')
select attname as name, typname as type, is_array as "isArray", is_required as "isRequired"
from chain join pg_type on oid = id where typbasetype = 0 and typcategory <> 'A'`;

const SQLITE_COLUMNS = `select name, "notnull" and dflt_value is null and not (pk and type like 'integer') as isRequired
from pragma_table_info(?1, ?2)`;

const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

/** By name. There are none if there is no such table, which the insert then reports. */
export async function readColumns(
  session: Session,
  table: string,
  signal: AbortSignal,
): Promise<Map<string, Column>> {
  const [name, schema = null] = table.split('.').reverse();
  const statement =
    session.dialect === 'postgres'
      ? { text: POSTGRES_COLUMNS, params: [quoteTable(table)] }
      : { text: SQLITE_COLUMNS, params: [name, schema] };
  const columns = (await allRows(session.query(statement, signal))) as unknown as Column[];
  return new Map(columns.map((column) => [column.name, column]));
}

/** The row with any bytes in a `bytea` column read from the store, as base64. */
export async function withBytesRead(row: JsonObject, columns: Map<string, Column>): Promise<JsonObject> {
  for (const [name, value] of Object.entries(row)) {
    if (value instanceof Bytes && columns.get(name)?.type === 'bytea')
      row = { ...row, [name]: (await buffer(value.chunks())).toString('base64') };
  }
  return row;
}

/** A cell as its column takes it, so that what a query gave goes back in unchanged. */
export function toCell(value: Json, column: Column | undefined): Parameter {
  if (value === null || column?.type === undefined) return toParameter(value);
  if (!column.isArray) return toScalar(value, column);
  return Array.isArray(value) ? toArray(value, column) : toParameter(value);
}

function toScalar(value: Json, { name, type }: Column): Parameter {
  if (type === 'json' || type === 'jsonb') return stringifyJson(value);
  if (type !== 'bytea') return toParameter(value);
  if (typeof value === 'string' && value.startsWith('\\x')) return value;
  if (typeof value === 'string' && value.length % 4 === 0 && BASE64.test(value))
    return `\\x${Buffer.from(value, 'base64').toString('hex')}`;
  throw new FanfoldError('SQL', `the column "${name}" is bytea, and takes bytes or their base64`);
}

function toArray(elements: Json[], column: Column): string {
  const written = elements.map((element) => {
    if (element === null) return 'NULL';
    if (Array.isArray(element) && !/^jsonb?$/.test(column.type!)) return toArray(element, column);
    return `"${plainText(toScalar(element, column)).replace(/["\\]/g, '\\$&')}"`;
  });
  return `{${written.join()}}`;
}
