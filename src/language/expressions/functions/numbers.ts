import { isList } from '../../../platform/values/collection';
import { JsonNumber } from '../../../platform/values/numbers';
import { andThen, type Awaitable, type List, type Value } from '../../../platform/values/value';
import { COST, type Evaluation } from '../evaluation';
import { asInteger, asList, asNumber, finite } from '../expect';
import { Fault, kindOf } from '../fault';
import { scan } from '../lists';
import { Extreme } from '../order';
import { unary, type Builtin, type Predicate } from './builtin';
import { DecimalSum } from './decimal-sum';

function addUp(run: Evaluation, list: List, each: Predicate): Awaitable<DecimalSum> {
  const terms = new DecimalSum();
  let index = 0;
  const add = (term: Value): void => {
    if (term instanceof JsonNumber) return run.spend(terms.addDigits(term.digits) * COST.character);
    if (typeof term !== 'number') throw new Fault(`expected numbers but element ${index} is ${kindOf(term)}`);
    run.spend(terms.add(term) * COST.character);
  };
  const done = scan(run, list, (element, at) => andThen(each(element, (index = at)), add));
  return andThen(done, () => terms);
}

function sum(run: Evaluation, list: List, each: Predicate): Awaitable<Value> {
  return andThen(addUp(run, list, each), (terms) => finite(terms.total()));
}

function avg(run: Evaluation, list: List, each: Predicate): Awaitable<Value> {
  return list.length
    ? andThen(addUp(run, list, each), (terms) => finite(terms.dividedBy(list.length)))
    : null;
}

function total(fold: typeof avg): Builtin {
  return { arity: [1, 2], takesPredicate: true, call: (run, list, _, each) => fold(run, asList(list), each) };
}

/** Of an array, or of the arguments. */
function extreme(sign: 1 | -1): Builtin {
  return {
    arity: [1, Infinity],
    call(run, first, rest) {
      const best = new Extreme(run, sign);
      const candidates = isList(first) && !rest.length ? first : [first, ...rest];
      return andThen(
        scan(run, candidates, (element) => best.add(element)),
        () => best.value,
      );
    },
  };
}

/** Moves the decimal point in the digits: multiplying would take 1.005 to 100.49999999999999. */
function shift(value: number, places: number): number {
  if (!places) return value;
  const [digits, exponent = 0] = String(value).split('e');
  return Number(`${digits}e${Number(exponent) + places}`);
}

/** Halves go away from zero. */
function round(value: number, decimals: number): number {
  const scaled = shift(Math.abs(value), decimals);
  if (scaled > Number.MAX_SAFE_INTEGER) return value;
  return finite(Math.sign(value) * shift(Math.round(scaled), -decimals));
}

function numeric(apply: (value: number) => number): Builtin {
  return unary((_, value) => finite(apply(asNumber(value))));
}

export const NUMBER_FUNCTIONS: Record<string, Builtin> = {
  sum: total(sum),
  avg: total(avg),
  min: extreme(-1),
  max: extreme(1),
  round: { arity: [1, 2], call: (_, value, [decimals = 0]) => round(asNumber(value), asInteger(decimals)) },
  abs: numeric(Math.abs),
  ceil: numeric(Math.ceil),
  floor: numeric(Math.floor),
};
