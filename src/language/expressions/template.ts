import { hasAnyCellTypes, withTypesFrom, type CellSource } from '../../platform/values/cell-types';
import { isObject } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { orderOf, setOrder } from '../../platform/values/key-order';
import { LIMITS } from '../../platform/values/limits';
import {
  andThen,
  setOwn,
  type Json,
  type JsonObject,
  type Value,
  type ValueObject,
} from '../../platform/values/value';
import { evaluateAll, Evaluation, type Code } from './evaluation';
import { compileString, type Leaf } from './interpolation';
import { compileRule } from './rule';
import type { Path, Problem, Reference, Template, TemplateOptions } from './types';

export type { TemplateOptions };

/** Whether this very value is a template: a string with `{{` in it, or a `{$logic}` object. */
export function isTemplate(value: Json): boolean {
  return typeof value === 'string' ? value.includes('{{') : isObject(value) && Object.hasOwn(value, '$logic');
}

/** Whether there is a template at any depth. */
export function hasTemplate(value: Json): boolean {
  return someWithin(value, isTemplate);
}

/** It keeps a stack of its own, since it is also what finds values that are too deep for recursion. */
function someWithin(value: Json, test: (part: Json, depth: number) => boolean): boolean {
  const stack: [Json, number][] = [[value, 0]];
  while (stack.length) {
    const [part, depth] = stack.pop()!;
    if (test(part, depth)) return true;
    if (typeof part !== 'object' || part === null) continue;
    for (const member of Object.values(part)) stack.push([member, depth + 1]);
  }
  return false;
}

/** Compiles the templates in a value. It never throws: what is wrong is in `problems`. */
export function compileTemplate(source: Json, options: TemplateOptions = {}): Template {
  const references: Reference[] = [];
  const problems: Problem[] = [];

  const adopt = (leaf: Leaf, path: Path): Code => {
    for (const reference of leaf.references) references.push({ path, ...reference });
    for (const message of leaf.problems) problems.push({ path, message });
    return leaf.code;
  };

  /** Undefined for a constant. */
  const compile = (value: Json, path: Path): Code | undefined => {
    if (isTemplate(value)) {
      if (typeof value === 'string') return adopt(compileString(value, options), path);
      const { $logic, ...others } = value as JsonObject;
      const [other] = Object.keys(others);
      if (other !== undefined)
        problems.push({
          path,
          message: `"$logic" must be the only key of its object, but "${other}" is there too`,
        });
      return adopt(compileRule($logic), path);
    }
    if (typeof value !== 'object' || value === null) return undefined;
    const keys: Path = [];
    const codes: Code[] = [];
    const firstReference = references.length;
    for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      const code = compile(member, [...path, key]);
      if (!code) continue;
      keys.push(key);
      codes.push(code);
    }
    if (!codes.length) return undefined;
    const reads = references
      .slice(firstReference)
      .filter((each) => each.path.length === path.length + 1 && each.member !== undefined);
    return fill(value, keys, codes, Array.isArray(value) ? [] : reads);
  };

  let code: Code | undefined;
  if (someWithin(source, (_, depth) => depth > LIMITS.valueDepth)) {
    const message = `the value is nested deeper than the limit of ${LIMITS.valueDepth} levels`;
    problems.push({ path: [], message });
  } else {
    code = compile(source, []);
  }
  let dry: Template | undefined;
  return {
    references,
    problems,
    evaluate(variables, watcher) {
      if (problems.length) throw new FanfoldError('EXPRESSION', problems[0].message);
      if (variables.placeholders && !options.isDry)
        return (dry ??= compileTemplate(source, { ...options, isDry: true })).evaluate(variables, watcher);
      return code ? code(new Evaluation(variables, watcher), null, 0) : source;
    },
  };
}

/** A shallow copy with the templated members replaced. The constant ones are shared with the source.
 * `reads` are the members of variables that its own members read, which may be cells of a database's row. */
function fill(source: Json[] | JsonObject, keys: Path, codes: Code[], reads: Reference[]): Code {
  const order = orderOf(source);
  const build = (values: Value[]): ValueObject => {
    const copy = (Array.isArray(source) ? source.slice() : { ...source }) as ValueObject;
    for (let at = 0; at < keys.length; at++) setOwn(copy, keys[at] as string, values[at]);
    return setOrder(copy, order);
  };
  const cells = reads.filter(({ variable }) => variable !== 'node' && variable !== 'secret');
  const buildTyped =
    ({ variables }: Evaluation) =>
    (values: Value[]): Value =>
      withTypesFrom(
        build(values),
        cells.map(({ path, variable, member }): CellSource => [
          path.at(-1) as string,
          variables.get(variable),
          member!,
        ]),
      );
  return (run) =>
    andThen(evaluateAll(codes, run, null, 0), cells.length && hasAnyCellTypes() ? buildTyped(run) : build);
}
