import { isUtf8 } from 'node:buffer';
import type { ParquetParsers, SchemaElement, SchemaTree } from 'hyparquet' with {
  'resolution-mode': 'import',
};
import { parseJson } from '../../../platform/values/json';
import { readDecimal, type NumberPolicy } from '../../../platform/values/numbers';
import type { Json } from '../../../platform/values/value';

export type Convert = (value: unknown) => Json;

/** How the library decides that a group is a list or a map, and so how it shapes its values. */
export interface Shapes {
  isListLike(node: SchemaTree): boolean;
  isMapLike(node: SchemaTree): boolean;
}

const DAY_MS = 86_400_000;
const DECIMALS = { MILLIS: 3, MICROS: 6, NANOS: 9 };
/** Databases write infinity as the greatest integer, and minus infinity as its negative or the least. */
const INFINITE = { days: 2 ** 31 - 1, ticks: 2n ** 63n - 1n };

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** For the values that the library converts. */
export function parsersOf(numbers?: NumberPolicy): Partial<ParquetParsers> {
  return {
    dateFromDays: dateOf,
    timestampFromMilliseconds: (ticks) => timestampOf(ticks, DECIMALS.MILLIS),
    timestampFromMicroseconds: (ticks) => timestampOf(ticks, DECIMALS.MICROS),
    timestampFromNanoseconds: (ticks) => timestampOf(ticks, DECIMALS.NANOS),
    stringFromBytes: (bytes) => bytes && utf8.decode(bytes),
    jsonFromBytes: (bytes) =>
      bytes && parseJson(new TextDecoder('utf-8', { fatal: true }).decode(bytes), numbers),
  };
}

/** Makes JSON of a column's values, at any depth. It changes the schema, so it must come before the reading. */
export function converterOf(
  node: SchemaTree,
  shapes: Shapes,
  numbers?: NumberPolicy,
  isListEntry = false,
): Convert {
  const { element, children } = node;
  const plain: Convert = (value) => toJson(value, numbers);
  if (!children.length) {
    const convert = takeOver(element, numbers);
    if (convert) element.converted_type = element.logical_type = undefined;
    return convert ? eachOf(convert) : plain;
  }
  const type = element.logical_type?.type;
  if (type === 'VARIANT') return plain;
  // The library knows these only by their older annotation.
  if (type === 'LIST' || type === 'MAP') element.converted_type = type;

  if (isListEntry && children.length === 1) return converterOf(children[0], shapes, numbers);
  if (shapes.isListLike(node)) return converterOf(children[0], shapes, numbers, true);
  const entries = shapes.isMapLike(node) ? converterOf(children[0].children[1], shapes, numbers) : undefined;
  const fields = new Map(
    entries ? [] : children.map((child) => [child.element.name, converterOf(child, shapes, numbers)]),
  );
  return eachOf((group) =>
    Object.fromEntries(
      Object.entries(group as object).map(([key, member]) => [key, (entries ?? fields.get(key)!)(member)]),
    ),
  );
}

/** Any field may be missing, or repeated. */
function eachOf(convert: Convert): Convert {
  const each: Convert = (value) => {
    if (value === null || value === undefined) return null;
    return Array.isArray(value) ? value.map(each) : convert(value);
  };
  return each;
}

/** For the types that the library rounds, or leaves as a count. Without their annotation it gives what is stored. */
function takeOver(
  { converted_type: converted, logical_type: logical, scale = 0 }: SchemaElement,
  numbers?: NumberPolicy,
): Convert | undefined {
  if (logical?.type === 'DECIMAL')
    return (value) => readDecimal(decimalOf(integerOf(value), logical.scale), numbers);
  if (converted === 'DECIMAL') return (value) => readDecimal(decimalOf(integerOf(value), scale), numbers);
  if (logical?.type === 'TIME') return (value) => timeOf(integerOf(value), DECIMALS[logical.unit]);
  if (converted === 'TIME_MILLIS') return (value) => timeOf(integerOf(value), DECIMALS.MILLIS);
  if (converted === 'TIME_MICROS') return (value) => timeOf(integerOf(value), DECIMALS.MICROS);
  if (logical?.type === 'DATE' && !converted) return (value) => dateOf(value as number);
  if (logical?.type !== 'TIMESTAMP') return undefined;
  return (value) => timestampOf(integerOf(value), DECIMALS[logical.unit], logical.isAdjustedToUTC ? 'Z' : '');
}

function integerOf(value: unknown): bigint {
  if (!(value instanceof Uint8Array)) return BigInt(value as number | bigint);
  return BigInt.asIntN(value.length * 8, BigInt(`0x0${Buffer.from(value).toString('hex')}`));
}

function decimalOf(unscaled: bigint, scale: number): string {
  const sign = unscaled < 0n ? '-' : '';
  const digits = String(sign ? -unscaled : unscaled).padStart(scale + 1, '0');
  const whole = digits.slice(0, digits.length - scale);
  const fraction = digits.slice(whole.length).replace(/0+$/, '');
  return sign + whole + (fraction && `.${fraction}`);
}

function dateOf(days: number): string | null {
  return Math.abs(days) >= INFINITE.days ? null : new Date(days * DAY_MS).toISOString().split('T')[0];
}

/** ISO 8601, with digits past the millisecond only where it has them. */
function timestampOf(ticks: bigint, decimals: number, zone = 'Z'): string | null {
  if (ticks === INFINITE.ticks || ticks === -INFINITE.ticks || ticks === -INFINITE.ticks - 1n) return null;
  const perMs = 10n ** BigInt(decimals - 3);
  const rest = ((ticks % perMs) + perMs) % perMs;
  const text = new Date(Number((ticks - rest) / perMs)).toISOString().slice(0, -1);
  return text + (rest ? String(rest).padStart(decimals - 3, '0') : '') + zone;
}

/** `07:05:00`, with a fraction only where it has one. The end of the day is `24:00:00`. */
function timeOf(ticks: bigint, decimals: number): string {
  const perDay = 86_400n * 10n ** BigInt(decimals);
  if (ticks < 0n || ticks > perDay) throw new Error(`${ticks} is not a time of day`);
  return ticks === perDay
    ? '24:00:00'
    : timestampOf(ticks, decimals, '')!
        .slice(11)
        .replace(/\.000$/, '');
}

function toJson(value: unknown, numbers?: NumberPolicy): Json {
  if (typeof value === 'bigint') return readDecimal(String(value), numbers);
  if (typeof value === 'number') return Number.isFinite(value) ? value : null;
  if (typeof value !== 'object' || value === null) return (value as Json | undefined) ?? null;
  // Older writers do not mark their text as text.
  if (value instanceof Uint8Array) return Buffer.from(value).toString(isUtf8(value) ? 'utf8' : 'base64');
  if (value instanceof Date) return value.toISOString();
  if (Symbol.iterator in value)
    return Array.from(value as Iterable<unknown>, (element) => toJson(element, numbers));
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, toJson(member, numbers)]));
}
