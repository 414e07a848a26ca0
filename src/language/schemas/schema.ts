import type { ErrorObject } from 'ajv';
import { LRUCache } from 'lru-cache';
import { isObject } from '../../platform/values/collection';
import { messageOf } from '../../platform/values/errors';
import { withDoubles } from '../../platform/values/json';
import { orderedLike } from '../../platform/values/key-order';
import { stringifyIfPlain } from '../../platform/values/opaque';
import type { Json, JsonObject } from '../../platform/values/value';
import type * as checking from './checker';

/** One way in which a value breaks a schema. */
export interface Breach {
  /** The field at fault, as keys and indexes. Empty for the value itself. */
  path: string[];
  message: string;
  keyword: string;
}

/** A node's error is cut at 1,000 characters. */
const LONGEST_EXPLANATION = 900;

const byText = new LRUCache<string, Schema>({ max: 100 });
const byIdentity = new WeakMap<object, Schema>();

function checkerOf(source: Json, useDefaults: boolean): checking.Checker {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- Ajv is slow to load, and compiling cannot wait for an import()
  const { compileChecker } = require('./checker') as typeof checking;
  return compileChecker(withDoubles(source), { useDefaults });
}

/** A JSON Schema, compiled. */
export class Schema {
  private readonly checker: checking.Checker;
  private filler?: checking.Checker;

  private constructor(private readonly source: Json) {
    this.checker = checkerOf(source, false);
  }

  /** Throws if it is no schema. */
  static of(source: Json): Schema {
    const hasIdentity = typeof source === 'object' && source !== null;
    let schema = hasIdentity ? byIdentity.get(source) : undefined;
    if (schema) return schema;
    const text = JSON.stringify(source);
    schema = byText.get(text) ?? new Schema(source);
    byText.set(text, schema);
    if (hasIdentity) byIdentity.set(source, schema);
    return schema;
  }

  /** What keeps it from being a schema, if anything does. */
  static mistakeIn(source: Json): string | undefined {
    try {
      Schema.of(source);
    } catch (error) {
      return messageOf(error);
    }
  }

  /** The parts that check nothing, such as an unknown keyword. */
  get ignored(): string[] {
    return this.checker.ignored;
  }

  get mistyped(): string | undefined {
    return this.checker.mistyped;
  }

  breaches(value: Json): Breach[] {
    const { validate } = this.checker;
    const plain = stringifyIfPlain(value) === undefined ? withDoubles(value) : value;
    // An `if` only repeats what its `then` or `else` has said.
    return validate(plain) ? [] : validate.errors!.filter(({ keyword }) => keyword !== 'if').map(breachOf);
  }

  /** A copy in which the properties that were missing have their defaults. */
  withDefaults(value: Json): Json {
    const copy = withDoubles(value);
    (this.filler ??= checkerOf(this.source, true)).validate(copy);
    return overlay(value, copy);
  }
}

/** `filled` is a plain copy with more properties. This puts back what plain JSON lost. */
function overlay(original: Json, filled: Json): Json {
  if (Array.isArray(original))
    return (filled as Json[]).map((element, at) =>
      at in original ? overlay(original[at], element) : element,
    );
  if (!isObject(original)) return original;
  const members = Object.entries(filled as JsonObject).map(([key, member]): [string, Json] => [
    key,
    Object.hasOwn(original, key) ? overlay(original[key], member) : member,
  ]);
  return orderedLike(original, Object.fromEntries(members));
}

function breachOf({
  instancePath,
  keyword,
  message = 'is not valid',
  params,
  ...error
}: ErrorObject): Breach {
  const steps = instancePath.split('/').slice(1);
  const path = steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  const { missingProperty, additionalProperty, unevaluatedProperty, propertyName } = params as Record<
    string,
    string | undefined
  >;
  const unwanted = additionalProperty ?? unevaluatedProperty ?? propertyName ?? error.propertyName;
  if (missingProperty !== undefined)
    return { path: [...path, missingProperty], keyword, message: 'is required' };
  if (unwanted !== undefined) return { path: [...path, unwanted], keyword, message: 'is not allowed' };
  if (keyword === 'false schema') return { path, keyword, message: 'is not allowed' };
  if (keyword !== 'enum' && keyword !== 'const') return { path, keyword, message };
  const choices = (keyword === 'enum' ? (error.schema as Json[]) : [error.schema]).map((choice) =>
    JSON.stringify(choice),
  );
  const listed = choices.length > 10 ? [...choices.slice(0, 10), '…'] : choices;
  return { path, keyword, message: `must be ${choices.length > 1 ? 'one of ' : ''}${listed.join(', ')}` };
}

/** `email must match format "email"; lines[2].sku is required`. If that is too long, the fields' names come first. */
export function explainBreaches(breaches: Breach[], whole: string): string {
  const nameOf = ({ path }: Breach): string =>
    path.reduce(
      (name, step) => (/^\d+$/.test(step) ? `${name}[${step}]` : `${name}${name && '.'}${step}`),
      '',
    ) || whole;
  const inFull = [...new Set(breaches.map((breach) => `${nameOf(breach)} ${breach.message}`))].join('; ');
  if (inFull.length <= LONGEST_EXPLANATION) return inFull;
  const names = [...new Set(breaches.map(nameOf))];
  return `${`${names.length} at fault: ${names.join(', ')}. ${inFull}`.slice(0, LONGEST_EXPLANATION)}…`;
}
