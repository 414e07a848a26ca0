import { Opaque } from './opaque';
import type { JsonObject } from './value';

/** A decimal number as people and programs write one. */
export const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

const INTEGER = /^[+-]?\d+$/;
const NOTATION = /^([-+]?)(\d*)\.?(\d*)(?:e([-+]?\d+))?$/i;

/** A decimal as 0.`digits` times ten to the `point`, where the digits have no zero at either end. */
function decompose(text: string): { sign: string; digits: string; point: number } {
  const [, sign, whole, fraction, exponent = 0] = NOTATION.exec(text)!;
  const all = whole + fraction;
  const start = all.search(/[1-9]/);
  if (start < 0) return { sign: '', digits: '', point: 0 };
  let end = all.length;
  while (all[end - 1] === '0') end--;
  const point = whole.length - start + Number(exponent);
  return { sign: sign === '-' ? sign : '', digits: all.slice(start, end), point };
}

/** A number's shortest spelling that has no exponent: 0.00000012, where `String` gives 1.2e-7. */
export function numberText(number: number): string {
  const text = String(number);
  if (!text.includes('e')) return text;
  const { sign, digits, point } = decompose(text);
  return sign + (point > 0 ? digits.padEnd(point, '0') : `0.${'0'.repeat(-point)}${digits}`);
}

/** Whether the double nearest to this decimal, in its shortest spelling, has the same value. */
export function fitsDouble(text: string): boolean {
  const number = Number(text);
  if (!Number.isFinite(number)) return false;
  const shortest = String(number);
  if (shortest === text) return true;
  const [written, read] = [decompose(text), decompose(shortest)];
  return written.digits === read.digits && written.point === read.point;
}

/** Negative if the decimal `a` is less than `b`, however many digits they have. */
export function compareDecimals(a: string, b: string): number {
  const [roughA, roughB] = [Number(a), Number(b)];
  if (roughA !== roughB) return roughA < roughB ? -1 : 1;
  if (a === b) return 0;
  const [x, y] = [decompose(a), decompose(b)];
  const [signOfX, signOfY] = [x, y].map(({ sign, digits }) => (sign ? -1 : digits ? 1 : 0));
  if (signOfX !== signOfY) return signOfX - signOfY;
  if (x.point === y.point && x.digits === y.digits) return 0;
  return signOfX * (x.point - y.point || (x.digits < y.digits ? -1 : 1));
}

/** The number that these digits spell, or the digits themselves if they are beyond 2^53. */
export function exactInteger(digits: string): number | string {
  const number = Number(digits);
  return Number.isSafeInteger(number) || /^[-+]?0*9007199254740992$/.test(digits) ? number : digits;
}

/**
 * What a reader makes of a number that a double would change: a `jsonNumber`, text if `exact`, or the nearest
 * `double`. `plain` is for where only plain JSON can go: it keeps an integer as text, and rounds the others.
 */
export type NumberPolicy = 'jsonNumber' | 'exact' | 'double' | 'plain';

/** Whether a double would change this decimal. Beyond 2^53 that goes for all integers, so that ids are all alike. */
export function isLong(text: string): boolean {
  return INTEGER.test(text) ? typeof exactInteger(text) === 'string' : !fitsDouble(text);
}

/** The value of a decimal in JavaScript's notation. */
export function readDecimal(
  text: string,
  numbers: NumberPolicy = 'jsonNumber',
): number | string | (JsonNumber & JsonObject) {
  if (!isLong(text)) return Number(text);
  if (numbers === 'exact' || (numbers === 'plain' && INTEGER.test(text))) return text;
  if (numbers === 'plain' || (numbers === 'double' && Number.isFinite(Number(text)))) return Number(text);
  // JSON has no plus sign, no leading zeros, and a digit on each side of its point.
  const digits = text
    .replace(/^(?:\+|(-))?0*(?=[.\d])/, '$1')
    .replace(/^(-?)\./, (_, sign: string) => `${sign}0.`)
    .replace(/\.(?!\d)/, '');
  return new JsonNumber(digits) as JsonNumber & JsonObject;
}

/** A `jsonNumber` as the text of its digits, and any other value as it is. */
export function asDigits<T>(value: T): T | string {
  return value instanceof JsonNumber ? value.digits : value;
}

/** A `jsonNumber` as the nearest double, and any other value as it is. */
export function asDouble<T>(value: T): T | number {
  return value instanceof JsonNumber ? Number(value.digits) : value;
}

/** A number that keeps its digits, however many they are. It is bare in JSON, and only arithmetic rounds it. */
export class JsonNumber extends Opaque {
  /** `digits` must be a number in JSON's notation. */
  constructor(readonly digits: string) {
    super();
  }

  get type(): 'jsonNumber' {
    return 'jsonNumber';
  }

  protected shown(): string {
    return this.digits;
  }

  override toString(): string {
    return this.digits;
  }

  mapText(convert: (text: string) => string): JsonNumber | string {
    const converted = convert(this.digits);
    return converted === this.digits ? this : converted;
  }
}
