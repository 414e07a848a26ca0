import type { Json } from '../../../../platform/values/value';
import { toNumber } from '../coerce';
import { invalidArguments, kindOf, notANumber } from '../fault';
import type { Operator, Operators } from '../operator';
import { durationIn, formatDuration, formatInstant, instantIn } from '../time';

type Combine = (a: Json, b: Json) => Json;

/** JSON has no infinity and no negative zero. */
function finite(number: number): number {
  if (!Number.isFinite(number)) throw notANumber('the result is too large for a number');
  return number + 0;
}

function divisor(value: Json): number {
  const number = toNumber(value);
  if (number === 0) throw notANumber('division by zero');
  return number;
}

function shift(time: Json, by: number): Json | undefined {
  const instant = instantIn(time);
  if (instant !== undefined) return formatInstant(instant + by);
  const duration = durationIn(time);
  return duration === undefined ? undefined : formatDuration(duration + by);
}

function shiftBy(time: Json, duration: Json, sign: number): Json | undefined {
  const by = durationIn(duration);
  return by === undefined ? undefined : shift(time, sign * by);
}

const add: Combine = (a, b) => shiftBy(a, b, 1) ?? shiftBy(b, a, 1) ?? finite(toNumber(a) + toNumber(b));

const subtract: Combine = (a, b) => {
  const end = instantIn(a);
  const start = instantIn(b);
  if (end !== undefined && start !== undefined) return formatDuration(end - start);
  return shiftBy(a, b, -1) ?? finite(toNumber(a) - toNumber(b));
};

function scale(duration: Json, factor: Json): Json | undefined {
  const length = durationIn(duration);
  return length === undefined ? undefined : formatDuration(length * toNumber(factor));
}

const multiply: Combine = (a, b) => scale(a, b) ?? scale(b, a) ?? finite(toNumber(a) * toNumber(b));

const divide: Combine = (a, b) => {
  const length = durationIn(a);
  return length === undefined ? finite(toNumber(a) / divisor(b)) : formatDuration(length / divisor(b));
};

/** Folds from the left. A lone operand is combined with `unit`, so `-` negates and `/` inverts. */
function fold(combine: Combine, fewest: number, unit: number): Operator {
  return {
    spreads: 'always',
    run(args, { budget }) {
      if (args.length < fewest) throw invalidArguments(`expected ${fewest} or more operands`);
      for (const operand of args) budget.scan(operand);
      return args.length > 1 ? args.reduce(combine) : args.reduce(combine, unit);
    },
  };
}

function extreme(pick: (a: number, b: number) => number): Operator {
  return {
    spreads: 'always',
    run(args) {
      if (!args.length) throw invalidArguments('expected 1 or more operands');
      const other = args.findIndex((operand) => typeof operand !== 'number');
      if (other >= 0) throw invalidArguments(`expected a number but got ${kindOf(args[other])}`);
      return (args as number[]).reduce((a, b) => pick(a, b));
    },
  };
}

/** Several operands give an array of results. */
function each(change: (number: number) => number): Operator {
  return {
    run(args, { budget }) {
      if (!args.length) throw invalidArguments('expected 1 or more operands');
      for (const operand of args) budget.scan(operand);
      const results = args.map((operand) => finite(change(toNumber(operand))));
      return results.length === 1 ? results[0] : results;
    },
  };
}

export const ARITHMETIC: Operators = {
  '+': fold(add, 0, 0),
  '-': fold(subtract, 1, 0),
  '*': fold(multiply, 0, 1),
  '/': fold(divide, 1, 1),
  '%': fold((a, b) => finite(toNumber(a) % divisor(b)), 2, 0),
  min: extreme(Math.min),
  max: extreme(Math.max),
  abs: each(Math.abs),
  ceil: each(Math.ceil),
  floor: each(Math.floor),
};
