import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { compareCodePoints, setOwn, type Json, type JsonObject } from '../../platform/values/value';

const NODE_BYTES = 8;

/** A string as it is, and anything else as compact JSON. */
export function textOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** A copy that shares nothing. `keysOf` gives the order of each object's keys. */
export function copyOf<T extends Json>(value: T, keysOf: (object: JsonObject) => string[] = Object.keys): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((element) => copyOf(element, keysOf)) as T;
  const copy: JsonObject = {};
  for (const key of keysOf(value)) setOwn(copy, key, copyOf(value[key], keysOf));
  return copy as T;
}

export function sortedKeys(object: JsonObject): string[] {
  return Object.keys(object).sort(compareCodePoints);
}

interface Scales {
  /** Counting ends soon after this. Values share parts, so a small one in memory can be vast as JSON. */
  mostBytes?: number;
  mostDepth?: number;
  visit?(container: object): void;
}

/** The size that dataflow-rs estimates for a value: 8 bytes a node, plus its keys and strings. */
export function weigh(
  value: unknown,
  { mostBytes = Infinity, mostDepth = Infinity, visit }: Scales = {},
): number {
  let bytes = 0;
  const add = (node: unknown, depth: number): void => {
    if (node === undefined || bytes > mostBytes) return;
    bytes += NODE_BYTES + (typeof node === 'string' ? node.length : 0);
    if (typeof node !== 'object' || node === null) return;
    if (depth >= mostDepth)
      throw new FanfoldError('LIMIT', `it is nested deeper than the limit of ${LIMITS.valueDepth} levels`);
    visit?.(node);
    if (Array.isArray(node)) for (const element of node) add(element, depth + 1);
    else {
      for (const key of Object.keys(node)) {
        const member = (node as Record<string, unknown>)[key];
        if (member !== undefined) bytes += key.length;
        add(member, depth + 1);
      }
    }
  };
  add(value, 0);
  return bytes;
}
