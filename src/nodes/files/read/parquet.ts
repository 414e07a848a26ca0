import { isUtf8 } from 'node:buffer';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { ParquetParsers, SchemaElement } from 'hyparquet' with { 'resolution-mode': 'import' };
import { messageOf } from '../../../values/errors';
import { parseJson } from '../../../values/json';
import { exactInteger } from '../../../values/numbers';
import { setOwn, type Json, type JsonObject } from '../../../values/value';
import { fileError } from '../errors';
import type { Source } from './source';

const PAGE_ROWS = 2000;
const DAY_MS = 86_400_000;
/** A double holds every decimal of this many digits. */
const EXACT_DIGITS = 15;

const PARSERS: Partial<ParquetParsers> = {
  dateFromDays: (days) => new Date(days * DAY_MS).toISOString().split('T')[0],
  timestampFromMilliseconds: (ticks) => timestampOf(ticks, 3),
  timestampFromMicroseconds: (ticks) => timestampOf(ticks, 6),
  timestampFromNanoseconds: (ticks) => timestampOf(ticks, 9),
  jsonFromBytes: (bytes) => bytes && parseJson(Buffer.from(bytes).toString()),
};

/** One row group is in memory at a time. */
export async function* readParquet({ path, file: name }: Source): AsyncGenerator<JsonObject[]> {
  const parquet = await import('hyparquet');
  const { compressors } = await import('hyparquet-compressors');
  const unreadable = (error: NodeJS.ErrnoException): never => {
    if (error.syscall) throw error;
    throw fileError(
      path,
      `it is not a whole Parquet file, or not one that can be read: ${messageOf(error)}`,
      error,
    );
  };

  const file = await parquet.asyncBufferFromFile(name);
  if (!file.byteLength) throw fileError(path, 'the file is empty, so it is not a Parquet file.');
  const metadata = await parquet.parquetMetadataAsync(file).catch(unreadable);
  const columns = parquet
    .parquetSchema(metadata)
    .children.map(({ element }) => ({ name: element.name, convert: takeOverDecimal(element) ?? toJson }));

  let rowStart = 0;
  for (const group of metadata.row_groups) {
    const rowEnd = rowStart + Number(group.num_rows);
    let rows: unknown[][] = [];
    const options = { file, metadata, compressors, parsers: PARSERS, utf8: false, rowStart, rowEnd };
    await parquet.parquetRead({ ...options, onComplete: (read) => (rows = read) }).catch(unreadable);
    for (let start = 0; start < rows.length; start += PAGE_ROWS) {
      yield rows.slice(start, start + PAGE_ROWS).map((cells) => {
        const object: JsonObject = {};
        columns.forEach(({ name, convert }, at) => setOwn(object, name, convert(cells[at])));
        return object;
      });
      await nextTurn();
    }
    rowStart = rowEnd;
  }
}

/** The library rounds decimals to doubles. With the annotation removed it gives the unscaled integers instead. */
function takeOverDecimal(element: SchemaElement): ((value: unknown) => Json) | undefined {
  const { converted_type: converted, logical_type: logical } = element;
  if (converted !== 'DECIMAL' && logical?.type !== 'DECIMAL') return undefined;
  const scale = logical?.type === 'DECIMAL' ? logical.scale : (element.scale ?? 0);
  element.converted_type = element.logical_type = undefined;

  const convert = (value: unknown): Json => {
    if (value === null || value === undefined) return null;
    if (Array.isArray(value)) return value.map(convert);
    if (!(value instanceof Uint8Array)) return decimalOf(BigInt(value as number | bigint), scale);
    const unsigned = BigInt(`0x0${Buffer.from(value).toString('hex')}`);
    return decimalOf(BigInt.asIntN(value.length * 8, unsigned), scale);
  };
  return convert;
}

/** A number, or the digits if a double would round them. */
function decimalOf(unscaled: bigint, scale: number): number | string {
  const sign = unscaled < 0n ? '-' : '';
  const digits = String(sign ? -unscaled : unscaled).padStart(scale + 1, '0');
  const whole = digits.slice(0, digits.length - scale);
  const fraction = digits.slice(whole.length).replace(/0+$/, '');
  if (!fraction) return exactInteger(sign + whole);
  const text = `${sign}${whole}.${fraction}`;
  return (whole + fraction).replace(/^0+/, '').length <= EXACT_DIGITS ? Number(text) : text;
}

/** ISO 8601 in UTC, with digits past the millisecond only where it has them. */
function timestampOf(ticks: bigint, decimals: number): string {
  const perMs = 10n ** BigInt(decimals - 3);
  const rest = ((ticks % perMs) + perMs) % perMs;
  const text = new Date(Number((ticks - rest) / perMs)).toISOString();
  return rest ? `${text.slice(0, -1)}${String(rest).padStart(decimals - 3, '0')}Z` : text;
}

function toJson(value: unknown): Json {
  if (typeof value === 'bigint') return exactInteger(String(value));
  if (typeof value === 'number') return Number.isFinite(value) ? value : null;
  if (typeof value !== 'object' || value === null) return (value as Json | undefined) ?? null;
  // Older writers do not mark their text as text.
  if (value instanceof Uint8Array) return Buffer.from(value).toString(isUtf8(value) ? 'utf8' : 'base64');
  if (value instanceof Date) return value.toISOString();
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, toJson);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, toJson(member)]));
}
