import { z } from 'zod';
import { isObject } from '../../values/collection';
import type { JsonObject } from '../../values/value';
import { defineNode } from '../define';
import { anyJson } from '../fields';
import { paginate, pagination } from './paginate';
import { sendRequest } from './request';

const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'HEAD', 'OPTIONS'] as const;

/** `z.record` would copy it for each request, and drop a key named `__proto__`. */
const fields = z
  .unknown()
  .refine(isObject, 'expected an object')
  .meta({ type: 'object' }) as unknown as z.ZodType<JsonObject, JsonObject>;

export const httpNode = defineNode({
  type: 'http',
  description:
    'Sends an HTTP request, with an `Idempotency-Key` that is the same for every attempt. A status of 400 or above fails.',
  config: z.strictObject({
    url: z.string().min(1).describe('A value put after the first `/` of the path is percent-encoded.'),
    method: z
      .preprocess((method) => (typeof method === 'string' ? method.toUpperCase() : method), z.enum(METHODS))
      .default('GET')
      .describe('The request method.'),
    query: fields
      .optional()
      .describe("Added to the URL's query. An array repeats its key, and a null is left out."),
    headers: fields.optional().describe('Request headers by name. A null is left out.'),
    body: anyJson
      .optional()
      .describe(
        'Sent as JSON. Under a `content-type` header, text is sent as it is, and an object can be a URL-encoded form.',
      ),
    paginate: pagination.optional().describe('Follows pages, and gives the items of them all.'),
  }),
  fields: { url: 'url', paginate: { deferred: ['response'] } },
  callsOut: true,
  result: 'The body: parsed if it is JSON, null if it is empty. `_metadata` has `status` and `headers`.',
  example: { method: 'POST', url: 'https://api.example.com/orders', body: '{{ $trigger.result }}' },
  async run(config, context) {
    const { url, method, query, headers, body } = config;
    const { idempotencyKey, signal } = context;
    const request = { url, method, query, headers, body, idempotencyKey, signal };
    if (config.paginate) return paginate(request, config.paginate, context);

    const response = await sendRequest(context.environment, request);
    context.setMetadata({ status: response.status, headers: response.headers });
    return response.body;
  },
});
