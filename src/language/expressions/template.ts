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
import type { Path, Problem, Reference, Template } from './types';

export interface TemplateOptions {
  /** Values that are put after the first `/` of the path are percent-encoded. */
  url?: boolean;
  /** A value that is put into text must not be null or empty, as where the text is to tell things apart. */
  noBlanks?: boolean;
}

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
export function compileTemplate(
  source: Json,
  { url = false, noBlanks = false }: TemplateOptions = {},
): Template {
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
      if (typeof value === 'string') return adopt(compileString(value, url, noBlanks), path);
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
    for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      const code = compile(member, [...path, key]);
      if (!code) continue;
      keys.push(key);
      codes.push(code);
    }
    return codes.length ? fill(value, keys, codes) : undefined;
  };

  let code: Code | undefined;
  if (someWithin(source, (_, depth) => depth > LIMITS.valueDepth)) {
    const message = `the value is nested deeper than the limit of ${LIMITS.valueDepth} levels`;
    problems.push({ path: [], message });
  } else {
    code = compile(source, []);
  }
  return {
    references,
    problems,
    evaluate(variables) {
      if (problems.length) throw new FanfoldError('EXPRESSION', problems[0].message);
      return code ? code(new Evaluation(variables), null, 0) : source;
    },
  };
}

/** A shallow copy with the templated members replaced. The constant ones are shared with the source. */
function fill(source: Json[] | JsonObject, keys: Path, codes: Code[]): Code {
  const order = orderOf(source);
  const build = (values: Value[]): Value => {
    const copy = (Array.isArray(source) ? source.slice() : { ...source }) as ValueObject;
    for (let at = 0; at < keys.length; at++) setOwn(copy, keys[at] as string, values[at]);
    return setOrder(copy, order);
  };
  return (run) => andThen(evaluateAll(codes, run, null, 0), build);
}
