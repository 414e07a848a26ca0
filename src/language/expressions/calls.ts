import { Lookup, type Awaitable, type Value } from '../../platform/values/value';
import { COST, type Evaluation } from './evaluation';
import type { Builtin } from './functions/builtin';

type Call = Builtin['call'];

const isLookup = (value: Value): boolean => value instanceof Lookup;

/** The value, and if it is a `Lookup`, as a plain object. */
export function inMemory(run: Evaluation, value: Value): Awaitable<Value> {
  if (!(value instanceof Lookup)) return value;
  run.spend(value.size * COST.allocate);
  return value.toObject();
}

/** What one place in an expression calls. `isConstant` says that its predicate depends on the element alone. */
export function callOf({ call, takesLookup, isKept }: Builtin, isConstant: boolean): Call {
  if (isKept && isConstant) return keepingResults(call);
  if (takesLookup) return call;
  return (run, first, rest, each) => {
    if (!isLookup(first) && !(rest.length && rest.some(isLookup))) return call(run, first, rest, each);
    const loading = [first, ...rest].map(async (value) => inMemory(run, value));
    return Promise.all(loading).then(([head, ...tail]) => call(run, head, tail, each));
  };
}

/** So that `keyBy(rows, .id)[$item.id]` in a loop's body does its work once. */
function keepingResults(call: Call): Call {
  const results = new WeakMap<object, Awaitable<Value>>();
  return (run, list, rest, each) => {
    if (typeof list !== 'object' || list === null) return call(run, list, rest, each);
    if (!results.has(list)) {
      const result = call(run, list, rest, each);
      results.set(list, result);
      if (result instanceof Promise)
        result.then(
          (ready) => results.set(list, ready),
          () => results.delete(list),
        );
    }
    return results.get(list)!;
  };
}
