import { isJsonObject, type Json, type JsonObject } from '../../../../platform/values/value';
import { expectString, toNumber, toText } from '../coerce';
import { invalidArguments, kindOf } from '../fault';
import type { Operator, Operators } from '../operator';
import type { Scope } from '../scope';

/** Follows own properties only, so `constructor` and an array's `length` are absent. */
function follow(start: Json, segments: Json[]): Json | undefined {
  let value: Json | undefined = start;
  for (const segment of segments) {
    if (typeof segment !== 'string' && typeof segment !== 'number') return undefined;
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, segment)) return undefined;
    if (segment === 'length' && Array.isArray(value)) return undefined;
    value = (value as JsonObject)[segment];
  }
  return value;
}

export function splitPath(path: string): string[] {
  return path === '' ? [] : path.split('.');
}

function readDotted(path: Json | undefined, scope: Scope): Json | undefined {
  return follow(scope.value, splitPath(toText(path, scope.budget)));
}

function readSegments(segments: Json[], scope: Scope): Json | undefined {
  const [first, name] = segments;
  if (!Array.isArray(first)) return follow(scope.value, segments);
  if (segments.length === 2) {
    if (name === 'index' && scope.index !== undefined) return scope.index;
    if (name === 'key' && scope.key !== undefined) return scope.key;
  }
  return follow(scope.at(Math.abs(Math.trunc(toNumber(first[0])))), segments.slice(1));
}

function absent(paths: Json[], scope: Scope): Json[] {
  scope.budget.spend(paths.length);
  return paths.filter((path) => readDotted(path, scope) === undefined);
}

function listing(row: (key: string, value: Json) => Json): Operator {
  return {
    run([object = null], { budget }) {
      if (object === null) return [];
      if (!isJsonObject(object)) throw invalidArguments(`expected an object but got ${kindOf(object)}`);
      const keys = Object.keys(object);
      budget.spend(keys.length);
      return keys.map((key) => row(key, object[key]));
    },
  };
}

export const ACCESS: Operators = {
  var: {
    run([path, fallback = null], scope) {
      const value = readDotted(path, scope);
      return value === undefined ? fallback : value;
    },
  },
  val: { spreads: 'bare', run: (segments, scope) => readSegments(segments, scope) ?? null },
  exists: { spreads: 'bare', run: (segments, scope) => readSegments(segments, scope) !== undefined },
  missing: { run: (args, scope) => absent(Array.isArray(args[0]) ? args[0] : args, scope) },
  missing_some: {
    run([needed, paths], scope) {
      if (!Array.isArray(paths))
        throw invalidArguments(`expected an array of paths but got ${kindOf(paths)}`);
      const missing = absent(paths, scope);
      return paths.length - missing.length >= toNumber(needed) ? [] : missing;
    },
  },
  secret: {
    run([name], { options }) {
      if (!options.secret) throw invalidArguments('secrets cannot be read here');
      return options.secret(expectString(name));
    },
  },
  keys: listing((key) => key),
  values: listing((_, value) => value),
  entries: listing((key, value) => ({ key, value })),
};
