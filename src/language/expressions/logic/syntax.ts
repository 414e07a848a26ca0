import { get_operator, is_logic } from 'json-logic-js';
import { FanfoldError, messageOf } from '../../../platform/values/errors';
import { isJsonObject, type Json, type JsonObject } from '../../../platform/values/value';
import { checkDepth } from './budget';
import { OPERATORS } from './operators';

const MAX_RULE_PARTS = 1_000_000;
/** Keys that `parse_xml` produces, which rules older than the `$` escape wrote unescaped. */
const XML_KEYS = ['$text', '$value'];

export interface Call {
  name: string;
  args: Json[];
  /** Its one argument was written without brackets. */
  bare: boolean;
}

/** An object whose only key names an operator is a call. Any other object is a template. */
export function callIn(rule: JsonObject): Call | undefined {
  const name = is_logic(rule) ? get_operator(rule) : '';
  if (!OPERATORS.has(name) && name !== 'if' && name !== '?:') return undefined;
  const written = (rule as JsonObject)[name];
  return Array.isArray(written)
    ? { name, args: written, bare: false }
    : { name, args: [written], bare: true };
}

export function unescapeKey(key: string): string {
  return key.startsWith('$') ? key.slice(1) : key;
}

/** The calls and templates of a rule, outermost first. Throws LIMIT if it is too deep or too large. */
function partsOf(rule: Json): { calls: Call[]; templates: JsonObject[] } {
  const calls: Call[] = [];
  const templates: JsonObject[] = [];
  let parts = 0;
  const visit = (part: Json, depth: number): void => {
    if (++parts > MAX_RULE_PARTS) {
      throw new FanfoldError('LIMIT', `A JSONLogic rule has more than the limit of ${MAX_RULE_PARTS} parts`);
    }
    if (typeof part !== 'object' || part === null) return;
    checkDepth(depth, 'A JSONLogic rule');
    const call = isJsonObject(part) ? callIn(part) : undefined;
    if (call) calls.push(call);
    else if (isJsonObject(part)) templates.push(part);
    for (const member of call?.args ?? Object.values(part)) visit(member, depth + 1);
  };
  visit(rule, 1);
  return { calls, templates };
}

/** A message for each key that two keys of one template would both give. */
export function keyCollisions(rule: Json): string[] {
  return partsOf(rule).templates.flatMap((template) =>
    Object.keys(template)
      .filter((key) => !key.startsWith('$') && Object.hasOwn(template, `$${key}`))
      .map(
        (key) =>
          `The keys "${key}" and "$${key}" both give "${key}". Write "$$${key}" for the key "$${key}".`,
      ),
  );
}

/** Why a rule must be refused at load. `compileLogic` accepts exactly the rules for which this is empty. */
export function checkLogic(rule: Json): string[] {
  try {
    return keyCollisions(rule);
  } catch (error) {
    if (!(error instanceof FanfoldError)) throw error;
    return [messageOf(error)];
  }
}

/** What is allowed but probably not meant. Like the functions below, it expects a rule that passed `checkLogic`. */
export function logicWarnings(rule: Json): string[] {
  const { templates } = partsOf(rule);
  return XML_KEYS.filter((key) => templates.some((template) => Object.hasOwn(template, key))).map(
    (key) => `The key "${key}" gives "${unescapeKey(key)}". Write "$${key}" to keep the "$".`,
  );
}

export function usesOperator(rule: Json, name: string): boolean {
  return partsOf(rule).calls.some((call) => call.name === name);
}

/** The names of the secrets that a rule reads, except those whose names it computes. */
export function secretNames(rule: Json): string[] {
  const names = partsOf(rule).calls.map(({ name, args }) => (name === 'secret' ? args[0] : null));
  return [...new Set(names.filter((name) => typeof name === 'string'))];
}
