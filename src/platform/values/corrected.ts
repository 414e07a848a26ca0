import { isObject } from './collection';
import { orderedLike } from './key-order';
import { DECIMAL, JsonNumber, readDecimal } from './numbers';
import type { Value } from './value';

/** A person corrects a value as it is shown, in which a `jsonNumber` is text. This makes those numbers again. */
export function correctedFrom(original: Value | undefined, edited: Value): Value {
  if (original instanceof JsonNumber) {
    if (edited === original.digits) return original;
    return typeof edited === 'string' && DECIMAL.test(edited) ? readDecimal(edited) : edited;
  }
  if (Array.isArray(original) && Array.isArray(edited))
    return edited.map((element, at) => correctedFrom(original[at], element));
  if (!isObject(original) || !isObject(edited)) return edited;
  const members = Object.entries(edited).map(([key, member]): [string, Value] => [
    key,
    Object.hasOwn(original, key) ? correctedFrom(original[key], member) : member,
  ]);
  return orderedLike(original, Object.fromEntries(members));
}
