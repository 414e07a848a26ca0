import type { z } from 'zod';
import { asShown, withDoubles } from '../../platform/values/json';
import type { Json, JsonObject } from '../../platform/values/value';

/** `safeParse`, except that a `jsonNumber` becomes its digits, or else a double, in a field that takes only those. */
export function parseFields<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
): z.ZodSafeParseResult<z.output<Schema>> {
  let parsed = schema.safeParse(value);
  let fitted = value as Json;
  for (const convert of [asShown, withDoubles]) {
    if (parsed.success) break;
    for (const { path } of parsed.error.issues)
      fitted = replaceAt(fitted, value as Json, path as string[], convert);
    parsed = schema.safeParse(fitted);
  }
  return parsed;
}

/** A copy of `target` that has, at the path, what `convert` makes of the original's part there. */
function replaceAt(
  target: Json,
  original: Json,
  [key, ...rest]: string[],
  convert: (part: Json) => Json,
): Json {
  if (typeof original !== 'object' || original === null) return target;
  if (key === undefined) return asShown(original) === original ? target : convert(original);
  if (!Object.hasOwn(original, key)) return target;
  const part = replaceAt((target as JsonObject)[key], (original as JsonObject)[key], rest, convert);
  if (part === (target as JsonObject)[key]) return target;
  return Array.isArray(target) ? target.with(Number(key), part) : { ...(target as JsonObject), [key]: part };
}
