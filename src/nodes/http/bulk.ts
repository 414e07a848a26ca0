import { z } from 'zod';
import { isObject, materialize } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { plainText } from '../../platform/values/json';
import { andThen, type Awaitable, type Json, type JsonObject, type Value } from '../../platform/values/value';
import type { NodeContext } from '../define';
import { anyJson, duration } from '../fields';
import { writtenTemplate } from '../references';
import { badResponse } from './incoming';
import { errorIn } from './page-items';
import { Pairing } from './pairing';
import { responseVariable, type HttpResponse } from './request';

export const DEFAULT_MAX_WAIT = '1s';
const BY_ROW_INDEX = /\[\s*\$rowIndex\s*\]/;

export const bulkCall = z.strictObject({
  size: z.int().min(1).max(10_000).describe('The most rows in one request.'),
  row: anyJson.describe("One item's row. The other fields read a request's rows as `$rows`."),
  result: writtenTemplate
    .optional()
    .describe("A template over `$response`, `$row` and `$rowIndex` that gives a row's result."),
  error: writtenTemplate
    .optional()
    .describe("The same for a row's error: null, a message, or `{message, code, transient}`."),
  maxWait: duration
    .default(DEFAULT_MAX_WAIT)
    .describe('How long after its first row a request is sent, if it is not full by then.'),
});

/** APIs also say "no error" with `false`, `""` and `[]`. */
function isNone(error: Json): boolean {
  return error === null || error === false || error === '' || (Array.isArray(error) && !error.length);
}

function rejection(error: Json): FanfoldError {
  const {
    message = null,
    code = null,
    transient,
  } = isObject(error) ? (error as JsonObject) : ({} as JsonObject);
  return new FanfoldError((code !== null && plainText(code)) || 'REJECTED', plainText(message ?? error), {
    transient: transient === true,
    noEffect: true,
  });
}

/** Gives the function that reads one row's result from the response, or throws that row's error. */
export async function rowReader(
  { result, error }: z.output<typeof bulkCall>,
  reply: HttpResponse,
  context: NodeContext,
): Promise<(row: Json, rowIndex: number) => Awaitable<Value>> {
  const response = responseVariable(reply);
  const rows = (await context.evaluate('{{ $rows }}')) as Json[];
  const pairing = new Pairing(rows);
  for (const template of [result ?? null, error ?? null]) {
    try {
      await context.evaluate(template, { response, row: rows[0], rowIndex: 0 }, { watcher: pairing.survey });
    } catch {
      // It is evaluated again for that row, whose error this then is.
    }
  }
  // With `?.`, a reply that has no list at all would pass for one without errors.
  const lacksList = BY_ROW_INDEX.test(plainText(error ?? '')) && !pairing.hasList;
  if (lacksList && (reply.status === 207 || errorIn(reply.body) !== undefined))
    throw badResponse(`the response does not say which rows failed: ${plainText(reply.body).slice(0, 200)}`);
  const paired = { watcher: pairing.pair };
  return (row, rowIndex) => {
    const variables = { response, row, rowIndex };
    const said =
      error === undefined ? null : andThen(context.evaluate(error, variables, paired), materialize);
    return andThen(said, (found) => {
      if (!isNone(found)) throw rejection(found);
      if (result === undefined) return null;
      return andThen(context.evaluate(result, variables, paired), (value) => {
        if (value !== null) return value;
        throw badResponse(
          `the response has neither a result nor an error for row ${rowIndex} of its request`,
        );
      });
    });
  };
}
