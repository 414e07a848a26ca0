import { isList, isObject } from '../../platform/values/collection';
import { JsonNumber, asDigits, asDouble } from '../../platform/values/numbers';
import { Lookup, andThen, type Awaitable, type JsonObject, type Value } from '../../platform/values/value';
import { keyOf } from './access';
import { equal, not } from './compare';
import { COST, type Evaluation } from './evaluation';
import { asBoolean, asInteger, asNumber, asString, finite } from './expect';
import { Fault, kindOf, mismatch } from './fault';
import { range, scan } from './lists';
import { order } from './order';
import { matches } from './patterns';

type Operator = (run: Evaluation, left: Value, right: Value) => Awaitable<Value>;

function mixed(symbol: string, left: Value, right: Value): Fault {
  const hasText = typeof left === 'string' || typeof right === 'string';
  return new Fault(`cannot apply "${symbol}" to ${kindOf(left)} and ${kindOf(right)}`, {
    hint: hasText ? ' Convert with int(), float() or string().' : '',
  });
}

function arithmetic(symbol: string, apply: (left: number, right: number) => number): Operator {
  return (_, left, right) => {
    const a = asDouble(left);
    const b = asDouble(right);
    if (typeof a !== 'number' || typeof b !== 'number') throw mixed(symbol, left, right);
    return finite(apply(a, b));
  };
}

function divisor(value: number): number {
  if (value === 0) throw new Fault('division by zero');
  return value;
}

const plus = arithmetic('+', (left, right) => left + right);

function add(run: Evaluation, left: Value, right: Value): Awaitable<Value> {
  if (typeof left !== 'string' && typeof right !== 'string') return plus(run, left, right);
  const a = asDigits(left);
  const b = asDigits(right);
  if (typeof a !== 'string' || typeof b !== 'string') throw mixed('+', left, right);
  run.spendOnText(a.length + b.length);
  return a + b;
}

/** A change of sign rounds nothing, so that a long literal can be negative. */
function negate(value: Value): Value {
  if (!(value instanceof JsonNumber)) return 0 - asNumber(value);
  return new JsonNumber(`-${value.digits}`.replace('--', '')) as JsonNumber & JsonObject;
}

function isIn(run: Evaluation, wanted: Value, container: Value): Awaitable<boolean> {
  if (container instanceof Lookup)
    return wanted !== null && andThen(container.get(keyOf(wanted)), (row) => row !== undefined);
  if (isList(container)) return scan(run, container, (element) => equal(run, element, wanted));
  if (isObject(container)) return wanted !== null && Object.hasOwn(container, keyOf(wanted));
  if (container === null) return false;
  throw mismatch('an array or an object', container);
}

function contains(run: Evaluation, container: Value, wanted: Value): Awaitable<boolean> {
  if (isList(container)) return isIn(run, wanted, container);
  const text = asString(container);
  run.spend(text.length * COST.character);
  return text.includes(asString(wanted));
}

function affix(run: Evaluation, value: Value): string {
  run.spend(asString(value).length * COST.sharedCharacter);
  return asString(value);
}

/** The operators that always evaluate both sides. */
export const BINARY: Record<string, Operator> = {
  '+': add,
  '-': arithmetic('-', (left, right) => left - right),
  '*': arithmetic('*', (left, right) => left * right),
  '/': arithmetic('/', (left, right) => left / divisor(right)),
  '%': arithmetic('%', (left, right) => left % divisor(right)),
  '**': arithmetic('**', (left, right) => left ** right),
  '==': equal,
  '!=': (run, left, right) => andThen(equal(run, left, right), not),
  '<': (run, left, right) => order(run, left, right) < 0,
  '<=': (run, left, right) => order(run, left, right) <= 0,
  '>': (run, left, right) => order(run, left, right) > 0,
  '>=': (run, left, right) => order(run, left, right) >= 0,
  '..': (run, left, right) => range(run, asInteger(left), asInteger(right)),
  in: isIn,
  contains,
  startsWith: (run, left, right) => asString(left).startsWith(affix(run, right)),
  endsWith: (run, left, right) => asString(left).endsWith(affix(run, right)),
  matches: (run, left, right) => matches(run, asString(left), asString(right)),
};

export const UNARY = {
  '!': (value: Value): Value => !asBoolean(value),
  '-': negate,
  '+': asNumber,
};
