import { add_operation, apply, type RulesLogic } from 'json-logic-js';
import { type Json, type JsonObject, setOwn } from '../../../platform/values/value';
import { STEPS_PER_ELEMENT } from './budget';
import { Fault } from './fault';
import { type Deferred, malformed } from './operator';
import { OPERATORS } from './operators';
import { splitPath } from './operators/access';
import type { Scope } from './scope';
import { type Call, callIn, unescapeKey } from './syntax';

/** A rule as json-logic-js runs it. It may hold functions, which json-logic-js hands on untouched. */
type Rewritten = unknown;

/** json-logic-js has one table of operations for the whole process. With a prefix, ours replace nobody's. */
const PREFIX = 'fanfold:';
const TEMPLATE = `${PREFIX}{}`;

function blame(error: unknown, operator: string): unknown {
  if (error instanceof Fault) error.operator ??= operator;
  return error;
}

// An operation gets its arguments as one array, because a long list would overflow the stack as parameters.
for (const [name, operator] of OPERATORS) {
  if (!('run' in operator)) continue;
  add_operation(PREFIX + name, function (this: Scope, args: Json) {
    try {
      if (!Array.isArray(args)) return operator.run([args], this);
      this.budget.scan(args);
      return operator.run(args, this);
    } catch (error) {
      throw blame(error, name);
    }
  });
}

const LAZY = `${PREFIX}lazy`;
add_operation(LAZY, function (this: Scope, name: string, run: Deferred) {
  try {
    return run(this);
  } catch (error) {
    throw blame(error, name);
  }
});

add_operation(TEMPLATE, (keys: string[], values: Json[]) => {
  const object: JsonObject = {};
  keys.forEach((key, at) => setOwn(object, key, values[at]));
  return object;
});

/** Turns a rule into one that json-logic-js evaluates with the results of dataflow-rs. */
export class Rewriter {
  /** Whether any operator so far was one that `iterates`. */
  iterates = false;
  /** The steps that it takes to evaluate, once, the part that is being deferred. */
  private steps = 0;

  readonly defer = (rule: Json): Deferred => {
    const outerSteps = this.steps;
    this.steps = 0;
    const rewritten = this.rewrite(rule) as RulesLogic;
    const { steps } = this;
    this.steps = outerSteps;
    return (scope) => {
      scope.budget.spend(steps);
      return apply(rewritten, scope) as Json;
    };
  };

  private rewrite(rule: Json): Rewritten {
    this.steps += STEPS_PER_ELEMENT;
    if (typeof rule !== 'object' || rule === null) return rule ?? null;
    this.steps += 1;
    if (Array.isArray(rule)) return rule.map((member) => this.rewrite(member));
    const call = callIn(rule);
    if (call) return this.rewriteCall(call);
    const values = Object.values(rule).map((member) => this.rewrite(member));
    return { [TEMPLATE]: [Object.keys(rule).map(unescapeKey), values] };
  }

  private rewriteCall({ name, args, bare }: Call): Rewritten {
    const operator = OPERATORS.get(name);
    if (operator && 'run' in operator) {
      // The commonest call of all: split its path now rather than at each evaluation.
      if (name === 'var' && args.length === 1 && typeof args[0] === 'string') {
        return { [`${PREFIX}val`]: [splitPath(args[0])] };
      }
      const list = args.map((arg) => this.rewrite(arg));
      const isLone = args.length === 1 && !Array.isArray(args[0]);
      const spreads = operator.spreads === 'always' ? isLone : bare && operator.spreads;
      return { [PREFIX + name]: spreads ? list : [list] };
    }
    if (bare && !operator?.allowsBare) return { [LAZY]: [name, malformed('expected a list of arguments')] };
    if (operator) {
      this.iterates ||= operator.iterates ?? false;
      return { [LAZY]: [name, operator.prepare(args, this.defer)] };
    }
    // Only the conditions need changing for the `if` of json-logic-js, to which `{}` is true.
    const isCondition = (at: number): boolean => at % 2 === 0 && at < args.length - 1;
    return { if: args.map((arg, at) => this.rewrite(isCondition(at) ? { '!!': [arg] } : arg)) };
  }
}
