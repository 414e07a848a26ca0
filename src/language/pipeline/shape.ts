import { z } from 'zod';
import { hasTemplate, isTemplate } from '../expressions/template';
import type { Path } from '../expressions/types';
import { isObject } from '../../platform/values/collection';
import { messageOf } from '../../platform/values/errors';
import { didYouMean } from '../../platform/values/suggest';
import type { Json, JsonObject } from '../../platform/values/value';
import { parseFields } from '../schemas/fields';
import { formatPath } from './findings';

export type JsonSchema = z.core.JSONSchema.JSONSchema;
type Issue = z.core.$ZodIssue;

export interface Mismatch {
  path: Path;
  message: string;
  atKey?: boolean;
}

export interface ShapeOptions {
  /** What messages put before a path. */
  prefix?: Path;
  /** Whether this top-level field has its templates evaluated, so that they can only be checked in the run. */
  isEvaluated?(field: string): boolean;
}

const jsonSchemas = new WeakMap<z.ZodType, JsonSchema>();

/** What may be written for a schema. An object takes no unknown keys, even if zod would only drop them. */
export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  let converted = jsonSchemas.get(schema);
  if (!converted) {
    converted = z.toJSONSchema(schema, {
      io: 'input',
      target: 'draft-7',
      unrepresentable: 'any',
      override: ({ jsonSchema }) =>
        void (jsonSchema.properties && (jsonSchema.additionalProperties ??= false)),
    });
    delete converted.$schema;
    jsonSchemas.set(schema, converted);
  }
  return converted;
}

/** The ways in which a value, as written, does not fit a schema. */
export function mismatches(schema: z.ZodType, value: Json, options: ShapeOptions = {}): Mismatch[] {
  const check = new ShapeCheck(value, options);
  check.keys(jsonSchemaOf(schema), value, []);
  try {
    for (const issue of parseFields(schema, value).error?.issues ?? []) check.issue(issue, []);
  } catch (error) {
    // A refinement may expect what a template gives, and trip over the template.
    if (!hasTemplate(value)) check.report([], messageOf(error));
  }
  return check.found;
}

class ShapeCheck {
  readonly found: Mismatch[] = [];
  /** The paths that mistyped keys were meant for. To call those missing too would be noise. */
  private readonly meant = new Set<string>();

  constructor(
    private readonly root: Json,
    private readonly options: ShapeOptions,
  ) {}

  keys(schema: JsonSchema | boolean | undefined, value: Json, path: Path): void {
    if (typeof schema !== 'object' || typeof value !== 'object' || !value) return;
    if (this.isEvaluated(path) && isTemplate(value)) return;
    const alternatives = (schema.anyOf ?? schema.oneOf)?.filter((option) => couldBe(option, value));
    if (alternatives?.length === 1) this.keys(alternatives[0], value, path);

    if (Array.isArray(value)) {
      const { items } = schema;
      value.forEach((item, at) => this.keys(Array.isArray(items) ? items[at] : items, item, [...path, at]));
      return;
    }
    const { properties = {}, additionalProperties } = schema;
    for (const [key, member] of Object.entries(value)) {
      if (Object.hasOwn(properties, key)) this.keys(properties[key], member, [...path, key]);
      else if (additionalProperties === false) this.unknownKey(path, key, Object.keys(properties));
      else this.keys(additionalProperties, member, [...path, key]);
    }
  }

  issue(issue: Issue, base: Path): void {
    const path = [...base, ...(issue.path as Path)];
    const trail = this.valuesAlong(path);
    const value = trail[path.length];
    const isEvaluated = this.isEvaluated(path);
    if (issue.code === 'unrecognized_keys') return;
    if (isEvaluated && trail.slice(1).some((step) => step !== undefined && isTemplate(step))) return;
    if (value === undefined) {
      if (this.meant.has(formatPath(path))) return;
      if (issue.code === 'custom') return this.report(path, issue.message);
      return void this.found.push({ path, message: `${this.nameOf(path)} is required.` });
    }
    if (issue.code === 'invalid_union') {
      // A member that is one word, as `auto` beside a number, is not all that the value could have been.
      const isOneWord = ([first]: Issue[]): boolean =>
        first.code === 'invalid_value' && first.values.length === 1 && !first.path.length;
      const near = issue.errors.filter((issues) => !issues.some(isWrongType) && !isOneWord(issues));
      if (near.length === 1) return near[0].forEach((inner) => this.issue(inner, path));
    }
    const judgesContent = issue.code === 'custom' || issue.code === 'invalid_union';
    if (judgesContent && isEvaluated && hasTemplate(value)) return;
    const hint = !isEvaluated && isTemplate(value) ? ' It cannot be a template.' : '';
    this.report(path, explain(issue, value), hint || suggestion(issue, value));
  }

  report(path: Path, message: string, hint = ''): void {
    const name = this.nameOf(path);
    this.found.push({ path, message: `${name && `${name}: `}${message.replace(/\.$/, '')}.${hint}` });
  }

  private unknownKey(path: Path, key: string, known: string[]): void {
    const nearest = didYouMean(key, known);
    const meant = known.find((candidate) => nearest.includes(`"${candidate}"`));
    if (meant) this.meant.add(formatPath([...path, meant]));
    const hint = nearest || (known.length ? ` The keys are: ${known.join(', ')}.` : '');
    const where = this.nameOf(path);
    const message = `Unknown key "${key}"${where && ` in ${where}`}.${hint}`;
    this.found.push({ path: [...path, key], message, atKey: true });
  }

  private isEvaluated(path: Path): boolean {
    return this.options.isEvaluated?.(String(path[0])) ?? false;
  }

  private nameOf(path: Path): string {
    return formatPath([...(this.options.prefix ?? []), ...path]);
  }

  private valuesAlong(path: Path): (Json | undefined)[] {
    const values: (Json | undefined)[] = [this.root];
    for (const step of path) {
      const holder = values.at(-1);
      const has = typeof holder === 'object' && holder !== null && Object.hasOwn(holder, step);
      values.push(has ? (holder as JsonObject)[step] : undefined);
    }
    return values;
  }
}

/** Whether a member of a union is the one that an array or object was written for. */
function couldBe({ type, properties = {} }: JsonSchema, value: Json[] | JsonObject): boolean {
  if (type !== undefined && type !== (Array.isArray(value) ? 'array' : 'object')) return false;
  return Object.entries(properties).every(
    ([key, member]) =>
      typeof member !== 'object' || !('const' in member) || member.const === (value as JsonObject)[key],
  );
}

function isWrongType(issue: Issue): issue is z.core.$ZodIssueInvalidType {
  return issue.code === 'invalid_type' && !issue.path.length;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'an object',
  record: 'an object',
};

function describeFound(value: Json): string {
  if (Array.isArray(value)) return 'a list';
  return isObject(value) ? 'an object' : JSON.stringify(value).slice(0, 60);
}

function explain(issue: Issue, value: Json): string {
  const found = describeFound(value);
  const expected = (what: string[]): string => `expected ${[...new Set(what)].join(' or ')}, found ${found}`;
  const named = ({ expected: type }: z.core.$ZodIssueInvalidType): string => TYPE_NAMES[type] ?? type;
  const choices = choicesOf(issue);
  if (choices) return expected([`one of ${choices.join(', ')}`]);
  if (issue.code === 'invalid_type') return expected([named(issue)]);
  if (
    issue.code === 'invalid_union' &&
    issue.errors.length &&
    issue.errors.every((each) => each.some(isWrongType))
  )
    return expected(issue.errors.flat().filter(isWrongType).map(named));
  return issue.message;
}

function choicesOf(issue: Issue): string[] | undefined {
  if (issue.code === 'invalid_value') return issue.values.map(String);
  return issue.code === 'invalid_union' && 'options' in issue ? issue.options?.map(String) : undefined;
}

function suggestion(issue: Issue, value: Json): string {
  return typeof value === 'string' ? didYouMean(value, choicesOf(issue) ?? []) : '';
}
