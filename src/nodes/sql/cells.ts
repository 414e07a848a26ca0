import { buffer } from 'node:stream/consumers';
import { Bytes } from '../../platform/values/bytes';
import { cellTypeOf, cellTypesOf, setCellTypes } from '../../platform/values/cell-types';
import { FanfoldError } from '../../platform/values/errors';
import { plainText, stringifyJson } from '../../platform/values/json';
import { JsonNumber } from '../../platform/values/numbers';
import type { Json, JsonObject } from '../../platform/values/value';
import type { Column, ValueType } from './columns';
import type { Dialect, Parameter } from './database';

const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

const isBase64 = (text: string): boolean => text.length % 4 === 0 && BASE64.test(text);
const isJson = ({ type }: ValueType): boolean => type === 'json' || type === 'jsonb';

/** A value for a place whose type is not known. */
export function toParameter(dialect: Dialect, value: Json): Parameter {
  if (typeof value !== 'object' || value === null) return value;
  const text = stringifyJson(value);
  const isInteger = dialect === 'sqlite' && value instanceof JsonNumber && /^-?\d+$/.test(text);
  return isInteger && BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? { integer: text } : text;
}

export async function base64Of(bytes: Bytes): Promise<string> {
  return (await buffer(bytes.chunks())).toString('base64');
}

/** The row with its bytes read from the store, as base64, where their column takes bytes. */
export async function withBytesRead(
  row: JsonObject,
  columnOf: (name: string) => Column | undefined,
): Promise<JsonObject> {
  const [read, types] = [{ ...row }, { ...cellTypesOf(row) }];
  for (const [name, value] of Object.entries(row)) {
    if (!(value instanceof Bytes) || !/^(bytea|blob|any)$/.test(columnOf(name)?.type ?? '')) continue;
    read[name] = await base64Of(value);
    types[name] = 'bytes';
  }
  return setCellTypes(read, types);
}

/** A row's cell as its column takes it, so that what a query gave goes back in unchanged. */
export function toCell(
  dialect: Dialect,
  row: JsonObject | Json[],
  name: string,
  column: ValueType | undefined,
): Parameter {
  const value = (row as JsonObject)[name];
  if (!column) return toParameter(dialect, value);
  const was = cellTypeOf(row, name);
  if (
    value === '' &&
    !column.isText &&
    !(was && (dialect === 'sqlite' || column.type === 'bytea' || isJson(column)))
  )
    return null;
  if (dialect === 'sqlite') {
    const isBlob =
      typeof value === 'string' &&
      (was ? was === 'bytes' && column.type !== 'text' : column.type === 'blob' && isBase64(value));
    return isBlob ? { base64: value } : toParameter(dialect, value);
  }
  if (value === null) return isJson(column) && !column.isArray && was === 'json' ? 'null' : null;
  return toPostgres(value, column, `the column "${name}"`);
}

/** A value that is not null, as the text that PostgreSQL reads for a type. `place` is for messages. */
export function toPostgres(value: Json, type: ValueType, place: string): Parameter {
  if (!type.isArray) return toScalar(value, type, place);
  return Array.isArray(value) ? toArray(value, type, place) : toParameter('postgres', value);
}

function toScalar(value: Json, type: ValueType, place: string): Parameter {
  if (isJson(type)) return stringifyJson(value);
  if (type.type !== 'bytea') return toParameter('postgres', value);
  if (typeof value === 'string' && value.startsWith('\\x')) return value;
  if (typeof value === 'string' && isBase64(value))
    return `\\x${Buffer.from(value, 'base64').toString('hex')}`;
  throw new FanfoldError('SQL', `${place} is bytea, and takes bytes or their base64`);
}

function toArray(elements: Json[], type: ValueType, place: string): string {
  const written = elements.map((element) => {
    if (element === null) return 'NULL';
    if (Array.isArray(element) && !isJson(type)) return toArray(element, type, place);
    return `"${plainText(toScalar(element, type, place)).replace(/["\\]/g, '\\$&')}"`;
  });
  return `{${written.join(type.type === 'box' ? ';' : ',')}}`;
}
