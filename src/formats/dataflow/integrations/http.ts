import { z } from 'zod';
import { openConnection } from '../../../nodes/connections/open';
import { authSchema } from '../../../nodes/connections/schema';
import type { Connection } from '../../../nodes/connection';
import { appendTo } from '../../../nodes/http/outgoing';
import { sendRequest, type HttpRequest } from '../../../nodes/http/request';
import { listenTo } from '../../../platform/system/abort';
import { FanfoldError } from '../../../platform/values/errors';
import { isJsonObject, type Json } from '../../../platform/values/value';
import type { TaskCall } from '../call';
import { textOf } from '../json';
import { optional, recordedRule, rule, rulesByName, type Rule } from '../rule';
import { closed, parseOrRefuse } from '../settings';
import type { HttpConnector } from './connectors';
import { defineIntegration, oneSpelling, within, type Outside } from './define';

const DEFAULT_TIMEOUT_MS = 30_000;
const CONTENT_TYPES = {
  json: undefined,
  form: 'application/x-www-form-urlencoded',
  text: 'text/plain; charset=utf-8',
};

const target = {
  connector: rule,
  method: z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']).default('GET'),
  path: optional(rule),
  path_logic: optional(rule),
  timeout_ms: optional(rule),
};

type Target = z.output<z.ZodObject<typeof target>>;

/** A path comes from the message, so it must not lead the connector's credentials anywhere else. */
function urlOf(baseUrl: string, path: string): string {
  const base = new URL(baseUrl);
  const url = appendTo(base, path);
  if (`${url.pathname}/`.startsWith(`${base.pathname.replace(/\/$/, '')}/`)) return url.href;
  throw new FanfoldError(
    'VALIDATION_ERROR',
    `the path ${JSON.stringify(path)} leads outside the connector's base_url`,
  );
}

/** Its headers may read the message, so they go with each request and are no part of the connection. */
function connectionOf(
  name: string,
  { base_url: url, auth: rules, rateLimit, concurrency }: HttpConnector,
  call: TaskCall,
  { environment, onToken }: Outside,
): Promise<Connection> {
  const written = Object.fromEntries([...rules].map(([field, value]) => [field, value.evaluate(call)]));
  const auth = rules.size
    ? parseOrRefuse(authSchema, written, `The auth of the connector "${name}" is invalid`)
    : undefined;
  return openConnection(environment, name, { url, auth, rateLimit, concurrency }, onToken);
}

function refuseBytes(): never {
  throw new FanfoldError('BAD_RESPONSE', 'the response is not text, which is all that a message can hold');
}

function choice<Choice extends string>(
  field: string,
  value: Json | undefined,
  choices: Choice[],
): Choice | undefined {
  if (value === undefined || value === null || choices.includes(value as Choice))
    return (value ?? undefined) as Choice | undefined;
  throw new FanfoldError(
    'VALIDATION_ERROR',
    `${field} must be one of ${choices.join(', ')}, and not ${JSON.stringify(value)}`,
  );
}

async function send(
  input: Target,
  call: TaskCall,
  outside: Outside,
  {
    headers: own = [],
    contentType,
    ...more
  }: Pick<HttpRequest, 'body' | 'responseType' | 'ignoresBody'> & {
    headers?: Iterable<[string, Rule]>;
    contentType?: string;
  } = {},
): Promise<Json> {
  const { connectors, environment, runId, idempotencyKey } = outside;
  const name = textOf(input.connector.evaluate(call));
  const connector = connectors.http(name);
  const url = urlOf(connector.base_url, textOf((input.path ?? input.path_logic)?.evaluate(call) ?? ''));
  const evaluated = [...connector.headers, ...own].map(
    ([name, value]) => [name.toLowerCase(), value.evaluate(call)] as const,
  );
  const headers = { ...(contentType && { 'content-type': contentType }), ...Object.fromEntries(evaluated) };
  const timeoutMs = input.timeout_ms?.evaluate(call) ?? DEFAULT_TIMEOUT_MS;
  if (typeof timeoutMs !== 'number' || timeoutMs <= 0)
    throw new FanfoldError(
      'VALIDATION_ERROR',
      `timeout_ms must be a positive number, and not ${JSON.stringify(timeoutMs)}`,
    );

  const connection = await connectionOf(name, connector, call, outside);
  const request = {
    url,
    connection,
    method: input.method,
    headers,
    idempotencyKey,
    numbers: 'plain' as const,
    ...more,
  };
  const response = await within(timeoutMs, outside.signal, (signal, deadline) =>
    sendRequest(
      {
        environment,
        runId,
        timeoutMs,
        storeBytes: refuseBytes,
        untimed: (promise) => outside.untimed(deadline.untimed(promise)),
        onAbort: (listener) => listenTo(signal, listener),
      },
      request,
    ),
  );
  return response.body;
}

export const http_call = defineIntegration({
  input: closed({
    ...target,
    headers: rulesByName({ recorded: false }),
    body: optional(rule),
    body_logic: optional(rule),
    body_format: optional(rule),
    response_path: optional(recordedRule),
    output: optional(recordedRule),
    response_format: optional(rule),
  }).superRefine(oneSpelling({ path_logic: 'path', body_logic: 'body', output: 'response_path' })),

  async run(input, call, outside) {
    const output = (input.response_path ?? input.output)?.name(call, 'response_path');
    const body = (input.body ?? input.body_logic)?.evaluate(call) ?? null;
    const format =
      choice('body_format', input.body_format?.evaluate(call), ['json', 'form', 'text']) ?? 'json';
    const responseFormat = choice('response_format', input.response_format?.evaluate(call), ['json', 'text']);
    const response = await send(input, call, outside, {
      headers: input.headers,
      body,
      contentType: body === null ? undefined : CONTENT_TYPES[format],
      // A response that nobody reads cannot be a bad one.
      ignoresBody: output === undefined,
      responseType: responseFormat,
    });
    if (output !== undefined) call.set(output, response);
  },
});

export const enrich = defineIntegration({
  input: closed({
    ...target,
    merge_path: recordedRule,
    on_error: z.enum(['fail', 'skip']).default('fail'),
  }).superRefine(oneSpelling({ path_logic: 'path' })),

  async run(input, call, outside) {
    const path = input.merge_path.name(call, 'merge_path');
    const found = await send(input, call, outside);
    const known = call.context.get(path);
    call.set(path, isJsonObject(known) && isJsonObject(found) ? { ...known, ...found } : found);
  },
  skipsFailure: ({ on_error }) => on_error === 'skip',
});
