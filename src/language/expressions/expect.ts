import { isList, isObject } from '../../platform/values/collection';
import { JsonNumber } from '../../platform/values/numbers';
import type { List, Value, ValueObject } from '../../platform/values/value';
import { Fault, mismatch } from './fault';

export function asBoolean(value: Value): boolean {
  if (typeof value === 'boolean') return value;
  throw mismatch('true or false', value);
}

export function asNumber(value: Value): number {
  if (typeof value === 'number') return value;
  if (value instanceof JsonNumber) return finite(Number(value.digits));
  throw mismatch('a number', value);
}

export function asInteger(value: Value): number {
  const number = asNumber(value);
  if (Number.isSafeInteger(number)) return number;
  throw new Fault(`expected a whole number but got ${number}`);
}

export function asString(value: Value): string {
  if (typeof value === 'string') return value;
  if (value instanceof JsonNumber) return value.digits;
  throw mismatch('a string', value);
}

export function asList(value: Value): List {
  if (isList(value)) return value;
  throw mismatch('an array', value);
}

export function asObject(value: Value): ValueObject {
  if (isObject(value)) return value;
  throw mismatch('an object', value);
}

/** JSON has no infinity and no NaN, so they would silently turn into null. */
export function finite(result: number): number {
  if (Number.isFinite(result)) return result + 0; // Adding 0 turns -0 into 0.
  throw new Fault('the result is not a finite number');
}
