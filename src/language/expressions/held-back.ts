import type { Placeholders } from '../../platform/values/placeholders';
import { andThen, type Awaitable, type Value } from '../../platform/values/value';
import type { Code, Evaluation } from './evaluation';
import type { Builtin, Predicate } from './functions/builtin';
import type { Step } from './syntax';

// In a dry run an expression may pass a placeholder on, and put it into text. Whatever else it made of one would be a
// guess, so that is refused. Templates are compiled with these checks only for a dry run.

type Operator = (run: Evaluation, left: Value, right: Value) => Awaitable<Value>;

/** They give a placeholder back as text that still shows it. */
const PASS_TEXT = new Set(['string', 'toJSON', 'urlEncode']);
/** They move the members of an array or an object about, and look into none. */
const PASS_MEMBERS = new Set(
  'concat entries first flatten join keys last len merge omit pick pluck reverse values'.split(' '),
);

const placeholdersOf = (run: Evaluation): Placeholders => run.variables.placeholders!;

/** For the bounds of a slice, and the right side of `&&` and `||`. */
export function realOperand(code: Code): Code {
  return (run, element, index) => andThen(code(run, element, index), (value) => real(run, value));
}

type Apply = (value: Value, run: Evaluation, element: Value, index: number) => Awaitable<Value>;

/** The steps of a chain that need the value before them, apart from functions and plain operators. */
export function onRealValue(step: Step, apply: Apply): Apply {
  const isLogical = step.kind === 'binary' && (step.operator === '&&' || step.operator === '||');
  if (!isLogical && !['slice', 'unary', 'choice'].includes(step.kind)) return apply;
  return (value, run, element, index) => apply(real(run, value), run, element, index);
}

function real(run: Evaluation, value: Value): Value {
  placeholdersOf(run).refuseText(value);
  return value;
}

export function onRealOperands(operator: string, operate: Operator): Operator {
  return (run, left, right) => {
    const placeholders = placeholdersOf(run);
    const isText = (value: Value): boolean => typeof value === 'string' && !placeholders.is(value);
    const testsForNull = (left === null || right === null) && (operator === '==' || operator === '!=');
    if (testsForNull) {
      if (placeholders.is(left ?? right)) placeholders.refuse(left ?? right);
    } else if (operator === '.') placeholders.refuseText(right);
    else if (operator === 'in' && typeof right === 'object' && !Array.isArray(right))
      placeholders.refuse(left);
    else if (operator !== '+' || !(isText(left) || isText(right))) placeholders.refuse([left, right]);
    return operate(run, left, right);
  };
}

export function onRealArguments(
  name: string,
  { takesPredicate }: Builtin,
  call: Builtin['call'],
): Builtin['call'] {
  if (PASS_TEXT.has(name)) return call;
  return (run, first, rest, each) => {
    const placeholders = placeholdersOf(run);
    for (const argument of [first, ...rest]) {
      if (takesPredicate || PASS_MEMBERS.has(name)) placeholders.refuseText(argument);
      else placeholders.refuse(argument);
    }
    const checked: Predicate = (element, index) =>
      andThen(each(element, index), (value) => (placeholders.refuse(value), value));
    return call(run, first, rest, name === 'map' ? each : checked);
  };
}
