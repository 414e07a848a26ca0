import { cellTypesOf } from './cell-types';
import { Collection, isObject } from './collection';
import { FanfoldError } from './errors';
import { orderedLike } from './key-order';
import { LIMITS } from './limits';
import { Opaque } from './opaque';
import { setOwn, type Value, type JsonObject } from './value';

const NOT_JSON = NaN;

/** A lower bound on the bytes of the value as JSON, where a Collection counts for nothing. */
function weigh(value: unknown, depth: number, what: string): number {
  if (typeof value === 'string') return value.length + 2;
  if (typeof value === 'number') return Number.isFinite(value) ? 1 : NOT_JSON;
  if (typeof value === 'boolean' || value === null) return 4;
  if (typeof value !== 'object') return NOT_JSON;
  if (depth >= LIMITS.valueDepth) {
    throw new FanfoldError('LIMIT', `${what} is nested deeper than the limit of ${LIMITS.valueDepth} levels`);
  }
  let bytes = 2;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && bytes <= LIMITS.valueBytes; at++)
      bytes += weigh(value[at], depth + 1, what) + 1;
  } else if (typeof (value as { toJSON?: unknown }).toJSON === 'function' && !cellTypesOf(value)) {
    return value instanceof Collection || value instanceof Opaque ? 0 : NOT_JSON;
  } else {
    for (const key in value) {
      bytes += key.length + 4 + weigh((value as Record<string, unknown>)[key], depth + 1, what);
      if (!(bytes <= LIMITS.valueBytes)) break;
    }
  }
  return bytes;
}

/** Whether the value as JSON is surely larger. It stops counting soon after the limit for one value. */
export function weighsMore(value: Value, bytes: number): boolean {
  // The value may be a structure around several that are each as deep as is allowed.
  return weigh(value, -LIMITS.valueDepth, 'the value') > bytes;
}

/** What a round trip through JSON would give, except that Fanfold's own kinds of value stay, and a bigint is its digits. */
export function asJson(given: unknown, ancestors: unknown[], what: string): unknown {
  if (given instanceof Collection || given instanceof Opaque) return given;
  const { toJSON } = (given ?? {}) as { toJSON?: unknown };
  const value: unknown = typeof toJSON === 'function' ? toJSON.call(given) : given;
  if (typeof value === 'bigint') return `${value}`;
  if (typeof value === 'number') return Number.isFinite(value) ? value : null;
  if (typeof value === 'function' || typeof value === 'symbol') return undefined;
  if (typeof value !== 'object' || value === null) return value;
  if (ancestors.includes(value)) throw new FanfoldError('FAILED', `${what} is circular, so it is not JSON`);
  // What is too deep is left for `weigh` to refuse.
  if (ancestors.length >= LIMITS.valueDepth) return value;
  const inside = [...ancestors, value];
  if (Array.isArray(value)) return Array.from(value, (element) => asJson(element, inside, what) ?? null);
  const copy: Record<string, unknown> = {};
  for (const [key, member] of Object.entries(value)) {
    const json = asJson(member, inside, what);
    if (json !== undefined) setOwn(copy, key, json);
  }
  return orderedLike(value, copy);
}

/** The value, if it is within the limits for one item. What is not JSON, such as a plugin's Date, is made JSON. */
export function checkItem(value: unknown, what: string): Value {
  const bytes = weigh(value, 0, what);
  if (Number.isNaN(bytes)) return checkItem(asJson(value, [], what) ?? null, what);
  if (bytes > LIMITS.valueBytes) {
    throw new FanfoldError(
      'LIMIT',
      `${what} is larger than the limit of ${LIMITS.valueBytes / 2 ** 20} MiB for one value`,
    );
  }
  return value as Value;
}

/** Like `checkItem`, except that an array is a collection, of which only each element is limited. */
export function checkValue(value: unknown, what: string): Value {
  if (!Array.isArray(value)) return checkItem(value, what);
  const element = `an element of ${what}`;
  return Array.from(value, (member) => checkItem(member, element));
}

/** A run's input, whose arrays are collections also one level down, as in `{"rows": [...]}`. */
export function checkInput(input: unknown): Value {
  if (!isObject(input)) return checkValue(input, 'the input');
  const members = Object.entries(input).filter(([, member]) => member !== undefined);
  return orderedLike(
    input,
    Object.fromEntries(members.map(([key, member]) => [key, checkValue(member, `the input's "${key}"`)])),
  );
}

/** The values, if they are small enough for a pipeline's state. */
export function checkStateSize(values: JsonObject): JsonObject {
  const bytes = new TextEncoder().encode(JSON.stringify(values)).length;
  if (bytes <= LIMITS.stateBytes) return values;
  const limit = `${LIMITS.stateBytes / 1024} KiB`;
  throw new FanfoldError(
    'LIMIT',
    `the state would take ${bytes.toLocaleString('en')} bytes, and the limit is ${limit} in all`,
  );
}
