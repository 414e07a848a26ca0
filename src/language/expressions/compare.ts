import { isList, sliceList, type Collection } from '../../platform/values/collection';
import {
  andThen,
  compareCodePoints,
  type Awaitable,
  type List,
  type Value,
} from '../../platform/values/value';
import { COST, type Evaluation } from './evaluation';
import { Fault, kindOf } from './fault';
import { load, scan } from './lists';

export const not = (value: boolean): boolean => !value;

/** By value, without converting types. The order of an object's keys does not matter. */
export function equal(run: Evaluation, a: Value, b: Value): Awaitable<boolean> {
  if (typeof a === 'string' && typeof b === 'string' && a.length === b.length)
    run.spend(a.length * COST.sharedCharacter);
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (isList(a) || isList(b)) return isList(a) && isList(b) && equalLists(run, a, b);
  const keys = Object.keys(a);
  const { length } = Object.keys(b);
  run.spend(COST.allocate + (keys.length + length) * COST.keep);
  if (keys.length !== length || !keys.every((key) => Object.hasOwn(b, key))) return false;
  return equalLists(
    run,
    keys.map((key) => a[key]),
    keys.map((key) => b[key]),
  );
}

function equalLists(run: Evaluation, a: List, b: List): Awaitable<boolean> {
  if (a.length !== b.length) return false;
  if (!Array.isArray(b)) return equalPages(run, a, b);
  const differs = scan(run, a, (element, index) => andThen(equal(run, element, b[index]), not));
  return andThen(differs, not);
}

async function equalPages(run: Evaluation, a: List, b: Collection): Promise<boolean> {
  let offset = 0;
  for await (const page of b.pages()) {
    const counterpart = await load(run, sliceList(a, offset, (offset += page.length)));
    if (!(await equalLists(run, counterpart, page))) return false;
  }
  return true;
}

/** Negative if `a` comes first. Only two numbers or two strings have an order. */
export function order(run: Evaluation, a: Value, b: Value): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  if (typeof a !== 'string' || typeof b !== 'string')
    throw new Fault(`cannot compare ${kindOf(a)} with ${kindOf(b)}`);
  run.spend(Math.min(a.length, b.length) >> 5);
  return compareCodePoints(a, b);
}
