import type { Json } from '../../../platform/values/value';
import { invalidArguments } from './fault';
import type { Scope } from './scope';

/** A part of a rule that is evaluated only if, and as often as, its operator asks. */
export type Deferred = (scope: Scope) => Json;

/** Gets the values of its arguments. */
export interface EagerOperator {
  run(args: Json[], scope: Scope): Json;
  /** One expression that yields an array may stand for the argument list: if it is `bare`, or in brackets too. */
  spreads?: 'bare' | 'always';
}

/** Gets its arguments as they were written, once, and evaluates them itself. */
export interface LazyOperator {
  prepare(args: Json[], defer: (rule: Json) => Deferred): Deferred;
  /** A single argument may be written without its brackets. */
  allowsBare?: boolean;
  /** It hands values to a rule that can repeat them, so its result can be far larger than the work done. */
  iterates?: boolean;
}

export type Operator = EagerOperator | LazyOperator;
export type Operators = Record<string, Operator>;

/** A malformed call fails when it is reached rather than at load, as it does in dataflow-rs. */
export function malformed(message: string): Deferred {
  return () => {
    throw invalidArguments(message);
  };
}
