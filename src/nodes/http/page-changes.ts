import { isTemplate } from '../../language/expressions/template';
import { isObject } from '../../platform/values/collection';
import { setOwn, type Json, type JsonObject } from '../../platform/values/value';

// `nextQuery` and `nextBody` are changes to the first request. Each function takes one as it was evaluated, and as
// it was written.

export type Change = JsonObject | Json[];

export function isChange(value: unknown): value is Change {
  return isObject(value) || Array.isArray(value);
}

/**
 * The member of a change as it was written, if it is one to go into. What a template inside a change gives is one
 * value even if it is an object or an array, as some APIs' cursors are.
 */
function writtenPart(written: Json, key: string, value: Json): Json | undefined {
  if (isTemplate(written)) {
    const isPart = Array.isArray(value) ? value.length > 0 && value.every(isObject) : isObject(value);
    return isPart ? written : undefined;
  }
  const part = (written as JsonObject)[key];
  return isChange(part) && !isTemplate(part) ? part : undefined;
}

/** In an array, a null that is written out only stands for an element that stays as it is. */
function membersOf(changed: Change, written: Json): [string, Json][] {
  return Object.entries(changed).filter(([at]) => !Array.isArray(written) || written[Number(at)] !== null);
}

export function hasEnded(changed: Change, written: Json): boolean {
  return membersOf(changed, written).some(([key, value]) => {
    const part = writtenPart(written, key, value);
    return part ? hasEnded(value as Change, part) : value === null || value === '';
  });
}

export function merged(first: Json | undefined, changed: Change, written: Json): Change {
  const inFirst = Array.isArray(first) ? first : [];
  const result = (
    Array.isArray(changed)
      ? [...inFirst, ...changed.slice(inFirst.length)]
      : { ...(isObject(first) && (first as JsonObject)) }
  ) as JsonObject;
  for (const [key, value] of membersOf(changed, written)) {
    const part = writtenPart(written, key, value);
    setOwn(result, key, part ? merged(result[key], value as Change, part) : value);
  }
  return result;
}
