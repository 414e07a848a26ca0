import type { Item } from '../../engine/run';
import { isTruthy } from '../../language/expressions/logic';
import { compileTemplate } from '../../language/expressions/template';
import { materialize, type Collect } from '../../platform/values/collection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { Json, Value } from '../../platform/values/value';

const VARIABLES = ['item', 'index', 'key'];

/** A search must write nothing to the store. */
const collect: Collect = async (pages) => {
  const all: Value[] = [];
  for await (const page of pages) for (const element of page) all.push(element);
  return all;
};

/** Compiles the `where` of an item filter. `path` names the item in an error. */
export function itemTest(where: string): (item: Item, path: number[]) => Promise<boolean> {
  const refusal = (reason: string): FanfoldError => new FanfoldError('USAGE', `where: ${reason}`);
  const template = compileTemplate(where.trimStart().startsWith('{{') ? where.trim() : `{{ ${where} }}`);
  for (const { message } of template.problems) throw refusal(message);
  for (const { variable } of template.references) {
    if (!VARIABLES.includes(variable)) throw refusal(`it can read item, index and key, but not ${variable}.`);
  }
  return async ({ value, index, key = '' }, path) => {
    const variables: Record<string, Value> = { item: value, index, key };
    try {
      return isTruthy(
        await materialize(
          await template.evaluate({ get: (name) => variables[name], secret: () => '', collect }),
        ),
      );
    } catch (error) {
      if (!(error instanceof FanfoldError) || error.code === 'STORE') throw error;
      throw new FanfoldError(error.code, `where, at item ${path.join('.')}: ${messageOf(error)}`);
    }
  };
}

/** Whether any value in this, at any depth, holds a lower-case text. The names of fields do not count. */
export function holdsText(value: Json | undefined, text: string): boolean {
  if (value === undefined || value === null) return false;
  if (typeof value === 'object') return Object.values(value).some((member) => holdsText(member, text));
  return String(value).toLowerCase().includes(text);
}
