import { Collection, isObject } from './collection';
import { FanfoldError } from './errors';
import { LIMITS } from './limits';
import type { Value } from './value';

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
  } else if (typeof (value as { toJSON?: unknown }).toJSON === 'function') {
    return value instanceof Collection ? 0 : NOT_JSON;
  } else {
    for (const key in value) {
      bytes += key.length + 4 + weigh((value as Record<string, unknown>)[key], depth + 1, what);
      if (!(bytes <= LIMITS.valueBytes)) break;
    }
  }
  return bytes;
}

/** The value, if it is within the limits for one item. What is not JSON, such as a plugin's Date, is made JSON. */
export function checkItem(value: unknown, what: string): Value {
  const bytes = weigh(value, 0, what);
  if (Number.isNaN(bytes)) {
    const text = JSON.stringify(value, (_, member: unknown) =>
      typeof member === 'bigint' ? `${member}` : member,
    );
    return checkItem(JSON.parse(text ?? 'null'), what);
  }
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
  return Object.fromEntries(
    members.map(([key, member]) => [key, checkValue(member, `the input's "${key}"`)]),
  );
}
