import { asDigits } from '../../../platform/values/numbers';
import { isJsonObject, type Json } from '../../../platform/values/value';
import { type Budget, checkDepth, STEPS_PER_ELEMENT } from './budget';
import { toText } from './coerce';

/** Same type and same content. The order of an object's keys does not matter. */
export function isSame(a: Json, b: Json, budget: Budget, depth = 1): boolean {
  budget.spend(STEPS_PER_ELEMENT);
  if (typeof a !== 'object' || typeof b !== 'object' || a === b) {
    if (typeof a === 'string' && typeof b === 'string' && a.length === b.length) budget.scan(a);
    return asDigits(a) === asDigits(b);
  }
  checkDepth(depth, 'A value in a JSONLogic rule');
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((member, at) => isSame(member, b[at], budget, depth + 1));
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  const keys = Object.keys(a);
  const { length } = Object.keys(b);
  budget.spend(keys.length + length);
  return (
    keys.length === length &&
    keys.every((key) => Object.hasOwn(b, key) && isSame(a[key], b[key], budget, depth + 1))
  );
}

/** A text that two values share exactly when `isSame` holds, for use as the key of a Map. */
export function identityOf(value: Json, budget: Budget): string {
  if (typeof value !== 'object') return `${typeof value}:${toText(value, budget)}`;
  budget.walk(value);
  return JSON.stringify(value, (_, member: Json) =>
    isJsonObject(member)
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : member,
  );
}
