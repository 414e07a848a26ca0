import { inOrder } from '../../platform/values/key-order';
import { didYouMean } from '../../platform/values/suggest';
import { andThen, setOwn, type Awaitable, type Value, type ValueObject } from '../../platform/values/value';
import { columnOf, keyOf, slice, watchedMember } from './access';
import { callOf } from './calls';
import { COST, evaluateAll, type Code, type Evaluation } from './evaluation';
import { asBoolean } from './expect';
import { Fault, rethrowAt } from './fault';
import { FUNCTIONS } from './functions';
import type { Builtin, Predicate } from './functions/builtin';
import { comparedWithNull, constantName, guardedOperands, isGuarded, testedMember } from './guards';
import { onRealArguments, onRealOperands, onRealValue, realOperand } from './held-back';
import { BINARY, UNARY } from './operators';
import { compilePattern } from './patterns';
import type { Chain, Expression, Step } from './syntax';
import type { Reference } from './types';

/** A compiled step. */
interface Link {
  apply(value: Value, run: Evaluation, element: Value, index: number): Awaitable<Value>;
  at: number;
  /** For `?.`: the link at which a null goes on, which is the one after this run of accesses. */
  onNull?: number;
}

type StepOf<Kind> = Extract<Step, { kind: Kind }>;

const NULL: Expression = { kind: 'literal', value: null };
/** The variables that are never a loop's item. */
const NO_ITEMS = new Set(['node', 'input', 'trigger', 'vars', 'state', 'execution', 'secret']);
const NO_ARGUMENTS: Value[] = [];
const itself: Predicate = (element) => element;

function follow(
  links: Link[],
  from: number,
  start: Value,
  run: Evaluation,
  element: Value,
  index: number,
): Awaitable<Value> {
  let value = start;
  for (let next = from; next < links.length;) {
    const link = links[next++];
    if (value === null && link.onNull) {
      next = link.onNull;
      continue;
    }
    let result: Awaitable<Value>;
    try {
      result = link.apply(value, run, element, index);
    } catch (error) {
      rethrowAt(error, link.at);
    }
    if (result instanceof Promise) return resume(result, link.at, links, next, run, element, index);
    value = result;
  }
  return value;
}

/** Apart from `follow`, so that the synchronous path makes no closure. */
function resume(
  pending: Promise<Value>,
  at: number,
  links: Link[],
  from: number,
  run: Evaluation,
  element: Value,
  index: number,
): Promise<Value> {
  return pending.then(
    (value) => follow(links, from, value, run, element, index),
    (error) => rethrowAt(error, at),
  );
}

const isAccess = (step: Step): boolean => step.kind === 'member' || step.kind === 'slice';

/** What the steps after a variable's first member read of that member, as far as it is constant. */
function readsOf(steps: Step[]): Pick<Reference, 'fields' | 'plucked'> {
  const fields: string[] = [];
  for (let name; (name = constantName(steps[fields.length])) !== undefined;) fields.push(name);
  const next = steps.at(fields.length);
  const [key] = next?.kind === 'call' && next.name === 'pluck' ? next.rest : [];
  const plucked = key?.kind === 'literal' && typeof key.value === 'string' ? key.value : undefined;
  return { ...(fields.length > 0 && { fields }), ...(plucked !== undefined && { plucked }) };
}

function describeArity([least, most]: Builtin['arity']): string {
  const counted = (count: number): string => `${count} argument${count === 1 ? '' : 's'}`;
  if (least === most) return counted(least);
  return most === Infinity ? `at least ${counted(least)}` : `${least} or ${most} arguments`;
}

/** Turns one expression into closures, and notes what it names and what is wrong with it. */
export class Compiler {
  readonly references: Omit<Reference, 'path'>[] = [];
  readonly faults: Fault[] = [];
  /** The variables whose member the expression around them allows to be missing. */
  private readonly guarded = new Set<Expression>();
  /** What stands after `null ==`. */
  private readonly tested = new Set<Expression>();
  private inPredicate = false;
  /** The steps that one evaluation of the predicate being compiled takes, apart from its inner passes. */
  private cost = 0;

  /** `isDry` is for variables that may hold placeholders. */
  constructor(private readonly isDry = false) {}

  compile(expression: Expression): Code {
    this.cost++;
    switch (expression.kind) {
      case 'literal': {
        const { value } = expression;
        return () => value;
      }
      case 'variable':
        return this.variable(expression, []);
      case 'element':
        if (!this.inPredicate) {
          const hint = ' It is the element in filter(rows, #.price > 1) and the like.';
          this.faults.push(new Fault('"#" stands outside a predicate', { at: expression.at, hint }));
        }
        return expression.name === '#' ? (_, element) => element : (_, __, index) => index;
      case 'array':
        return this.array(expression.elements);
      case 'object':
        return this.object(expression.entries);
      case 'chain':
        return this.chain(expression);
    }
  }

  private variable(variable: Extract<Expression, { kind: 'variable' }>, steps: Step[]): Code {
    const { name, bare, at } = variable;
    const member = constantName(steps[0]);
    const isOptional =
      member !== undefined && !NO_ITEMS.has(name) && (this.guarded.has(variable) || isGuarded(steps));
    if (name === 'secret' && !bare && member === undefined) {
      this.faults.push(new Fault('a secret must be named, as in $secret.API_TOKEN', { at }));
    } else {
      this.references.push({
        variable: name,
        ...(bare && { bare }),
        ...(member !== undefined && { member, ...(name === 'node' && readsOf(steps.slice(1))) }),
        ...(name === 'input' && steps[0]?.kind === 'member' && readsOf(steps.slice(1))),
        ...(isOptional && { optional: true }),
      });
    }
    return (run) => run.variables.get(name) ?? null;
  }

  private array(elements: Expression[]): Code {
    if (elements.every((element) => element.kind === 'literal')) {
      const values = elements.map(({ value }) => value);
      return () => values;
    }
    this.cost += COST.allocate;
    const codes = elements.map((element) => this.compile(element));
    return (run, element, index) => evaluateAll(codes, run, element, index);
  }

  private object(entries: Extract<Expression, { kind: 'object' }>['entries']): Code {
    this.cost += COST.allocate;
    const codes = entries.flatMap(({ key, value }) => [this.compile(key), this.compile(value)]);
    const mayNeedOrder = entries.some(({ key }) => key.kind !== 'literal' || /^\d+$/.test(keyOf(key.value)));
    const build = (values: Value[]): Value => {
      const object: ValueObject = {};
      for (let at = 0; at < entries.length; at++) {
        try {
          setOwn(object, keyOf(values[2 * at]), values[2 * at + 1]);
        } catch (error) {
          rethrowAt(error, entries[at].at);
        }
      }
      return mayNeedOrder
        ? inOrder(
            object,
            entries.map((_, at) => keyOf(values[2 * at])),
          )
        : object;
    };
    return (run, element, index) => andThen(evaluateAll(codes, run, element, index), build);
  }

  /** `later` are the steps of the chains that this one begins. */
  private chain(chain: Chain, later: Step[] = []): Code {
    const { first } = chain;
    let { steps } = chain;
    for (const operand of guardedOperands(chain)) this.guarded.add(operand);
    const comparand = comparedWithNull(chain);
    if (comparand) this.tested.add(comparand);
    const name = constantName(steps[0]);
    const variable = first.kind === 'variable' && !first.bare ? first.name : undefined;
    let head: Code;
    if (first.kind === 'variable') head = this.variable(first, [...steps, ...later]);
    else head = first.kind === 'chain' ? this.chain(first, [...steps, ...later]) : this.compile(first);
    if (variable === 'secret' && name !== undefined) {
      head = (run) => run.variables.secret(name);
      steps = steps.slice(1);
    }
    const links = steps.map((step, place): Link => {
      let onNull: number | undefined;
      if ('optional' in step && step.optional) {
        for (onNull = place; onNull < steps.length && isAccess(steps[onNull]);) onNull++;
      } else if (variable === 'node' && place === 1 && isAccess(steps[0]) && isAccess(step)) {
        // A skipped node is null, and so is its result.
        onNull = 2;
      }
      const isColumn =
        place === 0 && name !== undefined && first.kind === 'variable' && !NO_ITEMS.has(first.name);
      const apply: Link['apply'] = isColumn
        ? (item, run) => columnOf(run, item, name)
        : this.step(
            step,
            isGuarded([steps[place], steps[place + 1] ?? later[0]]) ||
              (place === steps.length - 1 && this.tested.has(chain)),
          );
      return { apply: this.isDry ? onRealValue(step, apply) : apply, at: step.at, onNull };
    });
    const tested = testedMember(chain);
    if (tested && !NO_ITEMS.has(tested.variable)) {
      const reference = this.references.findLast(
        (each) => each.variable === tested.variable && each.member === undefined,
      );
      Object.assign(reference!, tested, { optional: true });
    }
    return (run, element, index) => {
      const value = head(run, element, index);
      if (value instanceof Promise) return resume(value, links[0].at, links, 0, run, element, index);
      return follow(links, 0, value, run, element, index);
    };
  }

  private step(step: Step, guarded: boolean): Link['apply'] {
    switch (step.kind) {
      case 'member':
        return this.withOperand('.', watchedMember(step.key, guarded), step.key);
      case 'slice': {
        const bounds = [this.operand(step.start ?? NULL), this.operand(step.end ?? NULL)];
        return (value, run, element, index) =>
          andThen(evaluateAll(bounds, run, element, index), ([start, end]) => slice(run, value, start, end));
      }
      case 'unary':
        this.cost++;
        return UNARY[step.operator];
      case 'binary':
        return this.binary(step);
      case 'choice': {
        const [then, otherwise] = [this.compile(step.then), this.compile(step.otherwise)];
        return (holds, run, element, index) => (asBoolean(holds) ? then : otherwise)(run, element, index);
      }
      case 'call':
        return this.call(step);
    }
  }

  private operand(expression: Expression): Code {
    return this.isDry ? realOperand(this.compile(expression)) : this.compile(expression);
  }

  private withOperand(symbol: string, plain: (typeof BINARY)[string], operand: Expression): Link['apply'] {
    const operate = this.isDry ? onRealOperands(symbol, plain) : plain;
    const code = this.compile(operand);
    if (operand.kind === 'literal') return (left, run) => operate(run, left, operand.value);
    const later = (run: Evaluation, left: Value, right: Promise<Value>): Promise<Value> =>
      right.then((ready) => operate(run, left, ready));
    return (left, run, element, index) => {
      const right = code(run, element, index);
      return right instanceof Promise ? later(run, left, right) : operate(run, left, right);
    };
  }

  /** Notes now what would be wrong with literal text in every run. */
  private checkText(expression: Expression | undefined, check: (text: string) => unknown, at: number): void {
    if (expression?.kind !== 'literal' || typeof expression.value !== 'string') return;
    try {
      check(expression.value);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      this.faults.push(Object.assign(error, { at }));
    }
  }

  private binary({ operator, right, at }: StepOf<'binary'>): Link['apply'] {
    if (operator === 'matches') this.checkText(right, compilePattern, at);
    if (operator in BINARY) return this.withOperand(operator, BINARY[operator], right);
    const code = operator === '??' ? this.compile(right) : this.operand(right);
    if (operator === '??') return (left, run, element, index) => left ?? code(run, element, index);
    const decisive = operator === '||';
    return (left, run, element, index) =>
      asBoolean(left) === decisive ? decisive : andThen(code(run, element, index), asBoolean);
  }

  private call({ name, rest, count, at }: StepOf<'call'>): Link['apply'] {
    const builtin = FUNCTIONS.get(name);
    if (!builtin) {
      const hint = didYouMean(name, [...FUNCTIONS.keys()]);
      this.faults.push(new Fault(`unknown function "${name}"`, { at, hint }));
      // Any argument may have been meant as a predicate, and one mistake should give one problem.
      rest.forEach((argument) => this.predicate(argument));
      return () => null;
    }
    if (count < builtin.arity[0] || count > builtin.arity[1])
      this.faults.push(new Fault(`${name}() takes ${describeArity(builtin.arity)}, not ${count}`, { at }));
    if (builtin.checkSecond) this.checkText(rest[0], builtin.checkSecond, at);

    this.cost += COST.keep;
    const named = this.references.length;
    const bind = builtin.takesPredicate && rest.length ? this.predicate(rest[0]) : undefined;
    const codes = rest.slice(bind ? 1 : 0).map((argument) => this.compile(argument));
    const plain = callOf(builtin, this.references.length === named);
    const call = this.isDry ? onRealArguments(name, builtin, plain) : plain;
    if (!codes.length) return (first, run) => call(run, first, NO_ARGUMENTS, bind?.(run) ?? itself);
    return (first, run, element, index) =>
      andThen(evaluateAll(codes, run, element, index), (values) =>
        call(run, first, values, bind?.(run) ?? itself),
      );
  }

  private predicate(expression: Expression): (run: Evaluation) => Predicate {
    const outer = { inPredicate: this.inPredicate, cost: this.cost };
    Object.assign(this, { inPredicate: true, cost: 0 });
    const code = this.compile(expression);
    const { cost } = this;
    Object.assign(this, outer);
    return (run) => (element, index) => {
      run.spend(cost);
      return code(run, element, index);
    };
  }
}
