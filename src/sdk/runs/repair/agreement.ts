import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type Json } from '../../../platform/values/value';

/** A correction, with the item that it takes the place of. */
export interface Correction {
  /** The outermost loop. */
  within: string;
  path: string;
  was: Json;
  value: Json;
}

/** Finds an outer and an inner correction that make different things of the inner item. */
export function disagreementIn(
  corrections: Correction[],
): [outer: Correction, inner: Correction] | undefined {
  const byPlace = new Map(corrections.map((each) => [`${each.within}:${each.path}`, each]));
  for (const inner of byPlace.values()) {
    const indexes = inner.path.split('.');
    for (let depth = 1; depth < indexes.length; depth++) {
      const outer = byPlace.get(`${inner.within}:${indexes.slice(0, depth).join('.')}`);
      if (!outer) continue;
      const places = [...placesOf(inner.was, outer.was, outer.value)];
      // Equal items are told apart by their index, unless the source has filtered or sorted them.
      const atIndex = places.filter(({ key }) => key === indexes.at(-1));
      const agrees = ({ now }: { now: Json | undefined }): boolean =>
        isDeepStrictEqual(now, inner.was) || isDeepStrictEqual(now, inner.value);
      if (!(atIndex.length ? atIndex : places).every(agrees)) return [outer, inner];
    }
  }
}

/** Each place where `before` holds the item, with what `after` has there. */
function* placesOf(
  item: Json,
  before: Json,
  after: Json | undefined,
): Generator<{ key: string; now: Json | undefined }> {
  const membersOf = (value: Json | undefined): [string, Json][] =>
    Array.isArray(value) || isJsonObject(value ?? null) ? Object.entries(value as object) : [];
  const changed = new Map(membersOf(after));
  for (const [key, member] of membersOf(before)) {
    if (isDeepStrictEqual(member, item)) yield { key, now: changed.get(key) };
    else yield* placesOf(item, member, changed.get(key));
  }
}
