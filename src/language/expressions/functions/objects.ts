import { typedLike } from '../../../platform/values/cell-types';
import { inOrder, keysOf } from '../../../platform/values/key-order';
import { keyMeant } from '../../../platform/values/suggest';
import { andThen, setOwn, type Value, type ValueObject } from '../../../platform/values/value';
import { keyOf } from '../access';
import { COST, type Evaluation } from '../evaluation';
import { asList, asObject } from '../expect';
import { load } from '../lists';
import type { Builtin } from './builtin';

function copy(run: Evaluation, from: ValueObject, keys: string[], to: ValueObject = {}): ValueObject {
  run.spend(COST.allocate + keys.length * COST.keep);
  for (const key of keys) setOwn(to, key, from[key]);
  return to;
}

function merge(run: Evaluation, first: Value, rest: Value[]): ValueObject {
  const merged: ValueObject = {};
  const keys = [first, ...rest].map(asObject).flatMap((object) => {
    const own = keysOf(object);
    copy(run, object, own, merged);
    return own;
  });
  return typedLike([first, ...rest], inOrder(merged, keys));
}

/** `choose` gives the keys to keep. A name finds its key in any letter case, as a column's does. */
function selection(choose: (object: ValueObject, named: string[]) => string[]): Builtin {
  return {
    arity: [2, 2],
    call: (run, value, [keys]) =>
      andThen(load(run, asList(keys)), (named) => {
        const object = asObject(value);
        run.spend(named.length * COST.keep);
        const kept = choose(
          object,
          named.flatMap((name) => keyMeant(object, keyOf(name)) ?? []),
        );
        return typedLike([object], inOrder(copy(run, object, kept), kept));
      }),
  };
}

export const OBJECT_FUNCTIONS: Record<string, Builtin> = {
  merge: { arity: [1, Infinity], call: merge },
  pick: selection((_, named) => named),
  omit: selection((object, named) => {
    const unwanted = new Set(named);
    return keysOf(object).filter((key) => !unwanted.has(key));
  }),
};
