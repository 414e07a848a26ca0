import { z } from 'zod';
import { isObject, materialize } from '../../platform/values/collection';
import type { JsonObject } from '../../platform/values/value';
import { connectionName, noTarget } from '../connection';
import { defineNode, type NodeContext } from '../define';
import { anyValue, numbersField, urlStartsWith, type Conflict } from '../fields';
import { bulkCall, rowReader } from './bulk';
import { overResponse, writtenCondition } from './conditions';
import { bodyOf, checkFilters, contentTypeIn } from './fields';
import { paginate, pagination } from './paginate';
import { longestPauseMs, poll, polling } from './poll';
import { DEFAULT_REDIRECTS, kindOfMethod, sendRequest, type HttpRequest } from './request';

const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'HEAD', 'OPTIONS'] as const;

/** The fields that each make another thing of the request. */
const MODES = ['paginate', 'poll', 'bulk'] as const;

/** `z.record` would copy it for each request, and drop a key named `__proto__`. */
const fields = z
  .unknown()
  .refine(isObject, 'expected an object')
  .meta({ type: 'object' }) as unknown as z.ZodType<JsonObject, JsonObject>;

const config = z.strictObject({
  url: z
    .string()
    .min(1)
    .optional()
    .describe(
      "A value put after the first `/` of the path is percent-encoded. A relative one is appended to the connection's.",
    ),
  connection: connectionName,
  method: z
    .preprocess((method) => (typeof method === 'string' ? method.toUpperCase() : method), z.enum(METHODS))
    .prefault('GET')
    .describe('The request method.'),
  query: fields
    .optional()
    .describe(
      "Added to the URL's query. An array repeats its key, and a null is left out, or in a DELETE fails.",
    ),
  headers: fields.optional().describe('Request headers by name. A null is left out.'),
  body: anyValue
    .optional()
    .describe(
      'Sent as JSON, and bytes as they are. Under a `content-type` header, text is sent as it is, and an object can be a URL-encoded or multipart form.',
    ),
  successIf: writtenCondition
    .optional()
    .describe('A condition over `$response`, in place of a status below 400.'),
  transientIf: writtenCondition
    .optional()
    .describe(
      'A condition over a `$response` that failed: whether it may be retried. By default 408, 429 and 5xx may.',
    ),
  redirects: z
    .int()
    .min(0)
    .default(DEFAULT_REDIRECTS)
    .describe('The most to follow. With 0, a 3xx is the result.'),
  responseType: z
    .enum(['json', 'text', 'binary'])
    .optional()
    .describe('How the body is read, whatever its content type says.'),
  numbers: numbersField,
  poll: polling
    .optional()
    .describe("Sends the request again until a condition holds, or the node's timeout comes."),
  paginate: pagination.optional().describe('Follows pages, and gives the items of them all.'),
  bulk: bulkCall
    .optional()
    .describe('Many items of a loop share one request, and each keeps its own outcome.'),
});
type Config = z.output<typeof config>;

function conflict(written: JsonObject): Conflict | undefined {
  const [one, other] = MODES.filter((field) => written[field] !== undefined);
  if (!other) return noTarget(written);
  return { field: other, message: `config.${other} cannot be used together with config.${one}.` };
}

async function requestOf(config: Config, context: NodeContext): Promise<HttpRequest> {
  const { url, method, query, headers, body = null, redirects, responseType } = config;
  if (method === 'DELETE') await checkFilters(url ?? '', query ?? {}, context);
  const connection =
    config.connection === undefined ? undefined : await context.connection(config.connection);
  return {
    url,
    connection,
    method,
    query,
    headers,
    body: await (config.paginate?.nextBody === undefined
      ? bodyOf(body, contentTypeIn(connection?.headers, headers), context)
      : materialize(body)),
    kind: context.kind,
    idempotencyKey: context.idempotencyKey,
    redirects,
    responseType,
    numbers: config.numbers,
    successIf: overResponse(context, 'successIf', config.successIf),
    transientIf: overResponse(context, 'transientIf', config.transientIf),
  };
}

export const httpNode = defineNode({
  type: 'http',
  description:
    'Sends an HTTP request, with an `Idempotency-Key` that is the same for every attempt. A status of 400 or above fails.',
  config,
  fields: {
    url: 'url',
    connection: 'connection',
    body: 'paged',
    successIf: { deferred: ['response'] },
    transientIf: { deferred: ['response'] },
    poll: { deferred: ['response'] },
    paginate: { deferred: ['response', 'page', 'count'] },
    bulk: { deferred: ['response', 'row', 'rowIndex', 'idempotencyKey'] },
  },
  conflict,
  passesOn: () => 'body',
  literals: { url: urlStartsWith('http://', 'https://') },
  longestHoldMs: (written) => longestPauseMs(written.poll),
  callsOut: true,
  notesSending: true,
  kind: ({ method = 'GET', paginate, poll }) =>
    paginate || poll ? 'read' : typeof method === 'string' ? kindOfMethod(method) : 'write',
  result: 'The body: JSON, text or bytes, and null if it is empty. `_metadata` has `status` and `headers`.',
  example: { method: 'POST', url: 'https://api.example.com/orders', body: '{{ $trigger.result }}' },
  httpRequest: requestOf,
  async run(config, context) {
    const request = await requestOf(config, context);
    if (config.paginate) return paginate(request, config.paginate, context);

    const response = await (config.poll
      ? poll(request, config.poll, context)
      : sendRequest(context, request));
    context.setMetadata({ status: response.status, headers: response.headers });
    if (response.original) context.setOriginal(response.original);
    return response.body;
  },
  async runBulk(config, context) {
    const request = await requestOf(config, context);
    const { result, error } = config.bulk!;
    const response = await sendRequest(context, {
      ...request,
      ignoresBody: !(result ?? error ?? config.successIf),
      readsMultiStatus: error !== undefined,
    });
    context.setMetadata({ status: response.status, headers: response.headers });
    return rowReader(config.bulk!, response, context);
  },
});
