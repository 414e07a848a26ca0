import { referenceIn, type Store } from '../../platform/store/store';
import { isList, materialize } from '../../platform/values/collection';
import { asShown } from '../../platform/values/json';
import { LIMITS } from '../../platform/values/limits';
import type { Json, JsonObject, Value, ValueObject } from '../../platform/values/value';
import type { ValueReference } from './types';

type Place = ValueReference['reference'];

/** A value as plain JSON, or a reference to it if it is too large to show. */
export async function shown(store: Store, value: Value, reference: Place): Promise<Json> {
  const referred = { bytes: 0 };
  const bytes = Buffer.byteLength(await store.encode(value, referred)) + referred.bytes;
  if (bytes <= LIMITS.reportValueBytes) return asShown(await materialize(value));
  return { reference, bytes, ...(isList(value) && { length: value.length }) } satisfies ValueReference;
}

/** A node's packed output. Of a LoopResult only the lists can be too large, so its counts always show. */
export async function shownOutput(
  store: Store,
  packed: Value,
  reference: Place,
  isLoopResult: boolean,
): Promise<Json> {
  const stored = referenceIn(packed);
  if (!isLoopResult && stored && 'value' in stored && stored.bytes > LIMITS.reportValueBytes) {
    return { reference, bytes: stored.bytes } satisfies ValueReference;
  }
  const value = await store.unpack<Value>(packed);
  if (!isLoopResult || value === null) return shown(store, value, reference);
  const result: JsonObject = {};
  for (const [field, member] of Object.entries(value as ValueObject))
    result[field] = await shown(store, member, reference);
  return result;
}
