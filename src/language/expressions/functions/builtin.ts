import type { Awaitable, Value } from '../../../platform/values/value';
import type { Evaluation } from '../evaluation';

/** An argument that is evaluated for each element, which it reads as `#`. */
export type Predicate = (element: Value, index: number) => Awaitable<Value>;

export interface Builtin {
  /** The least and the most arguments, counting one that is piped in. */
  arity: [number, number];
  /** Its second argument is a predicate. `rest` then starts with the third. */
  takesPredicate?: boolean;
  /** Its result is kept for as long as its list is, if its predicate reads no variable. */
  isKept?: boolean;
  /** It takes a `Lookup` as it is. For the others, one is read into memory first. */
  takesLookup?: boolean;
  /** Throws a Fault for a second argument that it can never take. Literal text is checked so before the run. */
  checkSecond?(text: string): void;
  /** Where an optional predicate is left out, `each` gives the element itself. */
  call(run: Evaluation, first: Value, rest: Value[], each: Predicate): Awaitable<Value>;
}

export function unary(call: (run: Evaluation, value: Value) => Awaitable<Value>): Builtin {
  return { arity: [1, 1], call };
}
