import { elementAt, isList, isObject, sliceList } from '../../platform/values/collection';
import { JsonNumber } from '../../platform/values/numbers';
import { keyMeant } from '../../platform/values/suggest';
import { Lookup, andThen, type Awaitable, type Value, type ValueObject } from '../../platform/values/value';
import { COST, type Evaluation } from './evaluation';
import { asInteger } from './expect';
import { Fault, kindOf, mismatch } from './fault';
import type { Expression } from './syntax';

const SURROGATE = /[\ud800-\udfff]/;

/** Reading one element of a Collection reads the page that it is on. */
const PAGE_READ_COST = 2000;

/** Text that can be counted and cut by code point, so that no emoji is ever halved. */
export function charactersOf(run: Evaluation, text: string): string | string[] {
  run.spend(text.length * COST.sharedCharacter);
  if (!SURROGATE.test(text)) return text;
  run.spend(text.length * COST.keep);
  return [...text];
}

export function keyOf(value: Value): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || value instanceof JsonNumber) return String(value);
  throw mismatch('a string or a number as a key', value);
}

/** `target[key]`. What is missing is null. */
export function member(run: Evaluation, target: Value, key: Value): Awaitable<Value> {
  if (target === null) {
    throw new Fault(`cannot read "${keyOf(key)}" of null`, { hint: ' Use "?." where a value may be null.' });
  }
  if (target instanceof Lookup) return andThen(target.get(keyOf(key)), (row) => row ?? null);
  if (target instanceof JsonNumber) return member(run, target.digits, key);
  if (typeof target === 'object' && !isList(target)) return field(target, keyOf(key));
  if (typeof target !== 'object' && typeof target !== 'string') return null;
  const { placeholders } = run.variables;
  if (placeholders?.is(target))
    return placeholders.member(target, typeof key === 'number' ? key : keyOf(key));
  placeholders?.refuseText(target);
  if (typeof key !== 'number') {
    // A null here would pass for a count.
    if (keyOf(key) === 'length')
      throw new Fault(`${kindOf(target)} has no field "length"`, { hint: ' Use len().' });
    return null;
  }
  const elements = typeof target === 'string' ? charactersOf(run, target) : target;
  const index = asInteger(key) < 0 ? key + elements.length : key;
  if (typeof elements === 'string' || Array.isArray(elements)) return elements[index] ?? null;
  run.spend(PAGE_READ_COST);
  return elementAt(elements, index).then((element) => element ?? null);
}

/** `member`, shown to the evaluation's watcher if it has one. */
export function watchedMember(keyExpression: Expression, isGuarded: boolean): typeof member {
  const keyVariable = keyExpression.kind === 'variable' ? keyExpression.name : undefined;
  const watch = (run: Evaluation, target: Value, key: Value): Awaitable<Value> =>
    andThen(member(run, target, key), (value) =>
      run.watcher!({ target, key, value, isGuarded, keyVariable }),
    );
  return (run, target, key) => (run.watcher ? watch(run, target, key) : member(run, target, key));
}

export function field(target: ValueObject, key: string): Value {
  return Object.hasOwn(target, key) ? (target[key] ?? null) : null;
}

/** `$item.name`, where a column is found in any letter case if only one can be meant. */
export function columnOf(run: Evaluation, item: Value, name: string): Awaitable<Value> {
  if (!isObject(item)) return member(run, item, name);
  const key = keyMeant(item, name);
  return key === undefined ? null : (item[key] ?? null);
}

/** `target[start:end]`. A null bound is the edge, and a negative one counts from the end. */
export function slice(run: Evaluation, target: Value, start: Value, end: Value): Value {
  if (target instanceof JsonNumber) return slice(run, target.digits, start, end);
  if (typeof target !== 'string' && !isList(target)) throw mismatch('an array or a string', target);
  const elements = typeof target === 'string' ? charactersOf(run, target) : target;
  const { length } = elements;
  const place = (bound: number): number =>
    bound < 0 ? Math.max(0, length + bound) : Math.min(length, bound);
  const from = start === null ? 0 : place(asInteger(start));
  const to = end === null ? length : place(asInteger(end));
  if (typeof elements === 'string') return elements.slice(from, to);
  if (Array.isArray(elements)) run.spend(COST.allocate + Math.max(0, to - from) * COST.visit);
  const part = sliceList(elements, from, to);
  return typeof target === 'string' ? (part as string[]).join('') : part;
}
