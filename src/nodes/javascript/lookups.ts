import { entryOf, keyAt, sizeOf, valueAt, type KeyIndex } from '../../platform/values/key-index';
import { Lookup, type Json } from '../../platform/values/value';

// A lookup is not copied into the sandbox. A proxy stands in its place, and asks the thread for each row.

/** A lookup among a script's variables. */
export interface SharedLookup {
  path: string[];
  index: KeyIndex;
}

export async function lookupsIn(variables: Json): Promise<SharedLookup[]> {
  const found: [string[], Lookup][] = [];
  const visit = (value: Json, path: string[]): void => {
    if (value instanceof Lookup) found.push([path, value]);
    for (const [key, member] of Object.entries(value!))
      if (typeof member === 'object' && member !== null) visit(member, [...path, key]);
  };
  visit(variables, []);
  return Promise.all(found.map(async ([path, lookup]) => ({ path, index: await lookup.index() })));
}

/** As JSON: the row of a key, or without one all the keys. Empty for a key that is not there. */
export function answerFrom({ index }: SharedLookup, key: string | undefined): string {
  if (key === undefined)
    return JSON.stringify(Array.from({ length: sizeOf(index) }, (_, entry) => keyAt(index, entry)));
  const entry = entryOf(index, key);
  return entry < 0 ? '' : valueAt(index, entry);
}

/** Runs inside, before the script. `ask(place, key)` is `answerFrom`, with the key as JSON. */
export const PUT_LOOKUPS = `((parse, stringify) => (variables, paths, ask) => paths.forEach((path, place) => {
  const seen = new Set();
  const load = (rows, key) => {
    if (typeof key !== 'string' || seen.has(key)) return rows;
    seen.add(key);
    const json = ask(place, stringify(key));
    if (json) Object.defineProperty(rows, key, { value: parse(json), enumerable: true, writable: true, configurable: true });
    return rows;
  };
  const traps = { ownKeys: (rows) => [...new Set([...parse(ask(place)), ...Reflect.ownKeys(rows)])] };
  for (const trap of ['get', 'set', 'has', 'deleteProperty', 'getOwnPropertyDescriptor'])
    traps[trap] = (rows, key, value) => (trap === 'set' ? Reflect.set(load(rows, key), key, value) : Reflect[trap](load(rows, key), key));
  path.slice(0, -1).reduce((parent, key) => parent[key], variables)[path.at(-1)] = new Proxy({}, traps);
}))(JSON.parse, JSON.stringify)`;
