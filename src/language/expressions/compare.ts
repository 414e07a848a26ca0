import { isList, sliceList, type Collection } from '../../platform/values/collection';
import { JsonNumber, compareDecimals } from '../../platform/values/numbers';
import { Lookup, andThen, type Awaitable, type List, type Value } from '../../platform/values/value';
import { inMemory } from './calls';
import { COST, type Evaluation } from './evaluation';
import { load, scan } from './lists';

export const not = (value: boolean): boolean => !value;

/** By value, without converting types. The order of an object's keys does not matter. */
export function equal(run: Evaluation, a: Value, b: Value): Awaitable<boolean> {
  if (typeof a === 'string' && typeof b === 'string' && a.length === b.length)
    run.spend(a.length * COST.sharedCharacter);
  if (a === b) return true;
  if (a instanceof JsonNumber) return isSameNumber(a, b);
  if (b instanceof JsonNumber) return isSameNumber(b, a);
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (a instanceof Lookup) return andThen(inMemory(run, a), (object) => equal(run, object, b));
  if (b instanceof Lookup) return equal(run, b, a);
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

/** It equals a number of the same value, and text with the same digits. */
function isSameNumber({ digits }: JsonNumber, other: Value): boolean {
  if (typeof other !== 'number' && !(other instanceof JsonNumber)) return other === digits;
  return compareDecimals(digits, String(other)) === 0;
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
