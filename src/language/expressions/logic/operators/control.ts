import { isJsonObject, type Json } from '../../../../platform/values/value';
import type { Budget } from '../budget';
import { isTruthy, toText } from '../coerce';
import { isSame } from '../equality';
import { Fault } from '../fault';
import { type Deferred, type LazyOperator, malformed, type Operators } from '../operator';
import { durationIn, instantIn } from '../time';

/** Capturing an error's stack costs about as much as this many operator calls. */
const STEPS_PER_FAULT = 50;

/** The first value that settles the matter, or else the last. */
function firstThat(settles: (value: Json, budget: Budget) => boolean, ifEmpty: Json): LazyOperator {
  return {
    prepare(args, defer) {
      const operands = args.map(defer);
      return (scope) => {
        let value = ifEmpty;
        for (const operand of operands) {
          value = operand(scope);
          if (settles(value, scope.budget)) break;
        }
        return value;
      };
    },
  };
}

function isPair(value: Json): value is Json[] {
  return Array.isArray(value) && value.length >= 2;
}

const select: LazyOperator = {
  prepare(args, defer) {
    if (args.length < 2) return malformed('expected a value and a list of cases');
    const [subject, otherwise] = [args[0], args[2] ?? null].map(defer);
    // Cases that are written out are evaluated one by one; an expression yields them all at once.
    const written = Array.isArray(args[1]) ? args[1].filter(isPair).map((pair) => pair.map(defer)) : [];
    const computed = defer(Array.isArray(args[1]) ? null : args[1]);
    return (scope) => {
      const value = subject(scope);
      const hit = written.find(([when]) => isSame(value, when(scope), scope.budget));
      if (hit) return hit[1](scope);
      const cases = computed(scope);
      scope.budget.scan(cases);
      const pairs = Array.isArray(cases) ? cases.filter(isPair) : [];
      const pair = pairs.find(([when]) => isSame(value, when, scope.budget));
      return pair ? pair[1] : otherwise(scope);
    };
  },
};

function orElse(attempts: Deferred[]): Deferred {
  return (scope) => {
    let fault: Fault | undefined;
    for (const attempt of attempts) {
      try {
        return attempt(fault ? scope.enter(fault.caught) : scope);
      } catch (error) {
        if (!(error instanceof Fault)) throw error;
        scope.budget.spend(STEPS_PER_FAULT);
        fault = error;
      }
    }
    if (fault) throw fault;
    return null;
  };
}

function typeOf(value: Json): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (instantIn(value) !== undefined) return 'datetime';
  return durationIn(value) === undefined ? typeof value : 'duration';
}

export const CONTROL: Operators = {
  '!': { run: ([value], { budget }) => !isTruthy(value, budget) },
  '!!': { run: ([value], { budget }) => isTruthy(value, budget) },
  and: firstThat((value, budget) => !isTruthy(value, budget), false),
  or: firstThat(isTruthy, false),
  '??': { ...firstThat((value) => value !== null, null), allowsBare: true },
  switch: select,
  match: select,
  type: { run: ([value = null]) => typeOf(value) },
  try: { allowsBare: true, iterates: true, prepare: (args, defer) => orElse(args.map(defer)) },
  throw: {
    run([thrown = null], { budget }) {
      const caught = isJsonObject(thrown) ? thrown : { type: thrown };
      throw new Fault(caught, toText(caught.type ?? thrown, budget));
    },
  },
};
