import type { Access, Watcher } from '../../language/expressions/types';
import { Fault } from '../../language/expressions/fault';
import { isList, isObject } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { plainText } from '../../platform/values/json';
import { nearMiss } from '../../platform/values/suggest';
import type { Awaitable, Json, JsonObject, Value } from '../../platform/values/value';
import { badResponse } from './incoming';
import type { HttpResponse } from './request';

/** For the first page, where a misspelt cursor would read as null and pass for the end. */
export function refuseNearMisses({ target, key, value, isGuarded }: Access): Value {
  if (isGuarded || typeof key !== 'string' || !isObject(target) || Object.hasOwn(target, key)) return value;
  const meant = nearMiss(key, Object.keys(target));
  if (meant === undefined) return value;
  throw new Fault(`the first page has no "${key}"`, {
    hint: ` Did you mean "${meant}"? If it may be missing, write "?? null" after it.`,
  });
}

/** What a body says is wrong, if anything. */
export function errorIn(body: Json): Json | undefined {
  const { error, errors } = isObject(body) ? (body as JsonObject) : ({} as JsonObject);
  return [error, errors].find((said) => said && (typeof said !== 'object' || Object.keys(said).length));
}

/** What `items` gives for a page after the first. Null if the page has no list, which is how some APIs end. */
export async function laterItems(
  { status, body }: HttpResponse,
  page: number,
  evaluate: (watcher: Watcher) => Awaitable<Value>,
): Promise<Value> {
  if (status === 204) return null;
  let metNull = body === null;
  let items: Value = null;
  try {
    items = await evaluate(({ target, key, value }) => {
      // A sign-in page has no list either.
      if (body !== null && target === body && !isObject(body) && !isList(body) && typeof key === 'string')
        throw badResponse(`page ${page} is no JSON object, so it has no "${key}"`);
      metNull ||= value === null;
      return value;
    });
  } catch (error) {
    if (!metNull || !(error instanceof FanfoldError) || error.code !== 'EXPRESSION') throw error;
  }
  const isAbsent = items === null || (isList(items) && !items.length);
  const said = isAbsent ? errorIn(body) : undefined;
  if (said !== undefined)
    throw badResponse(`page ${page} has an error in place of its list: ${plainText(said)}`);
  return items;
}
