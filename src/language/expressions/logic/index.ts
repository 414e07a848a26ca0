import { FanfoldError } from '../../../platform/values/errors';
import type { Json } from '../../../platform/values/value';
import { Budget } from './budget';
import { Fault } from './fault';
import { Rewriter } from './rewrite';
import { type LogicOptions, Scope } from './scope';
import { keyCollisions } from './syntax';

export { isTruthy } from './coerce';
export { OPERATOR_FAMILIES, withFamilies, type OperatorFamily } from './families';
export type { LogicOptions } from './scope';
export { checkLogic, logicWarnings, secretNames, usesOperator } from './syntax';

/**
 * Prepares a JSONLogic rule to be evaluated as dataflow-rs does. Errors have the code EXPRESSION or LIMIT.
 * A result may share parts with the data, but never with the rule or with another result.
 */
export function compileLogic(rule: Json, options: LogicOptions = {}): (data: Json) => Json {
  const [collision] = keyCollisions(rule);
  if (collision) throw new FanfoldError('EXPRESSION', collision);
  const rewriter = new Rewriter();
  const evaluate = rewriter.defer(rule);
  const { iterates } = rewriter;

  return (data) => {
    const budget = new Budget();
    try {
      const result = evaluate(new Scope(data ?? null, budget, options));
      if (iterates) budget.walk(result);
      return result;
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      throw new FanfoldError('EXPRESSION', `JSONLogic "${error.operator}": ${error.message}`);
    }
  };
}

/** Evaluates a JSONLogic rule once, as dataflow workflows do. Throws on an error. */
export function evaluateLogic(rule: Json, data: Json = null): Json {
  return compileLogic(rule)(data);
}
