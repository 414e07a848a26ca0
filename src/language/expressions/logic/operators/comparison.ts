import { JsonNumber, compareDecimals } from '../../../../platform/values/numbers';
import { isJsonObject, compareCodePoints, type Json } from '../../../../platform/values/value';
import type { Budget } from '../budget';
import { numberIn, toNumber } from '../coerce';
import { isSame } from '../equality';
import { kindOf, notANumber } from '../fault';
import { malformed, type Operator, type Operators } from '../operator';
import { durationIn, instantIn } from '../time';

type Test = (a: Json, b: Json, budget: Budget) => boolean;

/** How far apart two datetimes or two durations are. */
function timeBetween(a: string, b: string): number | undefined {
  for (const read of [instantIn, durationIn]) {
    const first = read(a);
    const second = first === undefined ? undefined : read(b);
    if (second !== undefined) return first! - second;
  }
  return undefined;
}

function order(a: Json, b: Json, budget: Budget): number {
  budget.scan(a);
  budget.scan(b);
  if (typeof a === 'string' && typeof b === 'string') return timeBetween(a, b) ?? compareCodePoints(a, b);
  const difference = toNumber(a) - toNumber(b);
  if (difference || !(a instanceof JsonNumber || b instanceof JsonNumber)) return difference;
  const [first, second] = [a, b].map((each) =>
    (each instanceof JsonNumber || (each && typeof each === 'string') ? each : toNumber(each)).toString(),
  );
  return compareDecimals(first, second);
}

const isLooselyEqual: Test = (a, b, budget) => {
  if (typeof a === 'string' && typeof b === 'string') return isSame(a, b, budget) || timeBetween(a, b) === 0;
  if (a === null || b === null) return !a && !b;
  if (a instanceof JsonNumber || b instanceof JsonNumber)
    return numberIn(a) === numberIn(b) && order(a, b, budget) === 0;
  if (typeof a === 'number' || typeof b === 'number') return order(a, b, budget) === 0;
  if (typeof a !== 'object' && typeof b !== 'object') return numberIn(a) === numberIn(b);
  if (isSame(a, b, budget)) return true;
  if (isJsonObject(a) && isJsonObject(b)) return false;
  throw notANumber(`cannot loosely compare ${kindOf(a)} with ${kindOf(b)} that differs; use "===" or "!=="`);
};

/** Holds if the test holds for each operand and the next, and stops at the first pair that fails. */
function chain(test: Test): Operator {
  return {
    prepare(args, defer) {
      if (args.length < 2) return malformed('expected 2 or more operands');
      const [first, ...rest] = args.map(defer);
      return (scope) => {
        let left = first(scope);
        for (const operand of rest) {
          const right = operand(scope);
          if (!test(left, right, scope.budget)) return false;
          left = right;
        }
        return true;
      };
    },
  };
}

export const COMPARISON: Operators = {
  '==': chain(isLooselyEqual),
  '!=': chain((a, b, budget) => !isLooselyEqual(a, b, budget)),
  '===': chain(isSame),
  '!==': chain((a, b, budget) => !isSame(a, b, budget)),
  '<': chain((a, b, budget) => order(a, b, budget) < 0),
  '<=': chain((a, b, budget) => order(a, b, budget) <= 0),
  '>': chain((a, b, budget) => order(a, b, budget) > 0),
  '>=': chain((a, b, budget) => order(a, b, budget) >= 0),
};
