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
  for (const object of [first, ...rest].map(asObject)) copy(run, object, Object.keys(object), merged);
  return merged;
}

/** `choose` gives the keys to keep. */
function selection(choose: (object: ValueObject, named: string[]) => string[]): Builtin {
  return {
    arity: [2, 2],
    call: (run, value, [keys]) =>
      andThen(load(run, asList(keys)), (named) => {
        const object = asObject(value);
        run.spend(named.length * COST.keep);
        return copy(run, object, choose(object, named.map(keyOf)));
      }),
  };
}

export const OBJECT_FUNCTIONS: Record<string, Builtin> = {
  merge: { arity: [1, Infinity], call: merge },
  pick: selection((object, named) => named.filter((key) => Object.hasOwn(object, key))),
  omit: selection((object, named) => {
    const unwanted = new Set(named);
    return Object.keys(object).filter((key) => !unwanted.has(key));
  }),
};
