import type { Item } from '../../engine/run';
import { isTruthy } from '../../language/expressions/logic';
import { compileTemplate } from '../../language/expressions/template';
import { materialize, type Collect } from '../../platform/values/collection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { andThen, type Awaitable, type Json, type Value } from '../../platform/values/value';

const VARIABLES = ['item', 'index', 'key'];

/** A search must write nothing to the store. */
const collect: Collect = async (pages) => {
  const all: Value[] = [];
  for await (const page of pages) for (const element of page) all.push(element);
  return all;
};

/** Compiles the `where` of an item filter. `outer` has the indexes of the items around it, for an error. */
export function itemTest(where: string): (item: Item, outer: number[]) => Awaitable<boolean> {
  const refusal = (reason: string): FanfoldError => new FanfoldError('USAGE', `where: ${reason}`);
  const template = compileTemplate(where.trimStart().startsWith('{{') ? where.trim() : `{{ ${where} }}`);
  for (const { message } of template.problems) throw refusal(message);
  for (const { variable } of template.references) {
    if (!VARIABLES.includes(variable)) throw refusal(`it can read item, index and key, but not ${variable}.`);
  }
  const secret = (): string => '';
  return ({ value, index, key = '' }, outer) => {
    const get = (name: string): Value => (name === 'item' ? value : name === 'index' ? index : key);
    const fail = (error: unknown): never => {
      if (!(error instanceof FanfoldError) || error.code === 'STORE') throw error;
      throw new FanfoldError(
        error.code,
        `where, at item ${[...outer, index].join('.')}: ${messageOf(error)}`,
      );
    };
    try {
      const holds = andThen(andThen(template.evaluate({ get, secret, collect }), materialize), isTruthy);
      return holds instanceof Promise ? holds.catch(fail) : holds;
    } catch (error) {
      return fail(error);
    }
  };
}

/** Whether any value in this, at any depth, holds a lower-case text. The names of fields do not count. */
export function holdsText(value: Json | undefined, text: string): boolean {
  if (value === undefined || value === null) return false;
  if (typeof value === 'object') return Object.values(value).some((member) => holdsText(member, text));
  return String(value).toLowerCase().includes(text);
}
