import { truthy } from 'json-logic-js';
import { DECIMAL, JsonNumber } from '../../../platform/values/numbers';
import { isJsonObject, type Json } from '../../../platform/values/value';
import type { Budget } from './budget';
import { invalidArguments, kindOf, notANumber } from './fault';

/** Standard JSONLogic truthiness, except that `{}` is false. */
export function isTruthy(value: Json | undefined, budget?: Budget): boolean {
  if (!isJsonObject(value)) return truthy(value);
  const keys = Object.keys(value);
  budget?.scan(keys);
  return keys.length > 0;
}

/** The number that a scalar stands for, or NaN. */
export function numberIn(value: Json | undefined): number {
  if (typeof value === 'string') return value === '' || DECIMAL.test(value) ? Number(value) : NaN;
  if (value instanceof JsonNumber) return Number(value.digits);
  return typeof value === 'object' && value !== null ? NaN : Number(value);
}

export function toNumber(value: Json | undefined): number {
  if (typeof value === 'number') return value;
  const number = numberIn(value);
  if (Number.isFinite(number)) return number;
  const kind = typeof value === 'string' ? 'a string that is not numeric' : kindOf(value);
  throw notANumber(`expected a number but got ${kind}`);
}

/** An optional position or count. */
export function toInteger(value: Json | undefined): number | undefined {
  return value === undefined || value === null ? undefined : Math.trunc(toNumber(value));
}

/** Null is empty, and an array or an object is its JSON. Pays for a pass over the text. */
export function toText(value: Json | undefined, budget: Budget): string {
  if (value === undefined || value === null) return '';
  budget.walk(value);
  return typeof value === 'string' || value instanceof JsonNumber ? value.toString() : JSON.stringify(value);
}

export function expectString(value: Json | undefined): string {
  if (typeof value === 'string' || value instanceof JsonNumber) return value.toString();
  throw invalidArguments(`expected a string but got ${kindOf(value)}`);
}
