import { unescape } from 'node:querystring';
import { isObject } from '../../values/collection';
import { FanfoldError } from '../../values/errors';
import type { Json, JsonObject } from '../../values/value';

export interface HttpRequest {
  url: string;
  /** By default GET. */
  method?: string;
  /** Added to the URL's own. An array repeats its key, and a null is left out. */
  query?: JsonObject;
  /** A null is left out. */
  headers?: JsonObject;
  /** Sent as JSON, unless `headers` has another content type. */
  body?: Json;
  /** Sent as `Idempotency-Key`, unless `headers` has one. */
  idempotencyKey?: string;
  /** By default the response's content type decides whether its body is parsed. */
  responseFormat?: 'json' | 'text';
  signal: AbortSignal;
}

/** A request as it goes on the wire. Header names are in lower case. */
export interface Outgoing {
  url: URL;
  method: string;
  headers: Map<string, string>;
  body: string | null;
}

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const NOT_IN_HEADER = /[^\t\x20-\x7e\x80-\xff]/;
const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const FORM_TYPE = /^\s*application\/x-www-form-urlencoded/i;

/** Any other header may be a credential: `x-api-key` is as much of one as `authorization`. */
const HARMLESS = /^(accept(-encoding|-language)?|content-type|idempotency-key|user-agent)$/i;

export function isJsonType(contentType: string): boolean {
  return JSON_TYPE.test(contentType);
}

/** Whether a header may follow a request to another origin. */
export function isHarmless(header: string): boolean {
  return HARMLESS.test(header);
}

export function badRequest(message: string): FanfoldError {
  return new FanfoldError('EXPRESSION', message);
}

export function parseUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw badRequest(`"${text}" is not a valid URL that starts with http:// or https://`);
}

export function toOutgoing(request: HttpRequest): Outgoing {
  const url = parseUrl(request.url);
  // In a query `+` is a space only by convention, while `%20` always is.
  const query = request.query && encodeFields(request.query).replaceAll('+', '%20');
  if (query) url.search = url.search ? `${url.search}&${query}` : query;

  const headers = new Map<string, string>();
  headers.set('user-agent', 'fanfold').set('accept-encoding', 'gzip');
  if (request.idempotencyKey) headers.set('idempotency-key', request.idempotencyKey);
  if (url.username || url.password) headers.set('authorization', basicAuthorization(url));
  for (const name in request.headers) {
    const value = request.headers[name];
    if (value !== null) headers.set(name.toLowerCase(), headerValue(name, value));
  }

  let body: string | null = null;
  if (request.body !== undefined && request.body !== null) {
    const contentType = headers.get('content-type');
    if (contentType === undefined) headers.set('content-type', 'application/json');
    body = contentType === undefined ? JSON.stringify(request.body) : encodeBody(request.body, contentType);
  }
  return { url, method: request.method ?? 'GET', headers, body };
}

function textOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function basicAuthorization({ username, password }: URL): string {
  return `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString('base64')}`;
}

function headerValue(name: string, value: Json): string {
  if (!HEADER_NAME.test(name)) throw badRequest(`${JSON.stringify(name)} is not a valid name for a header`);
  const text = textOf(value);
  if (!NOT_IN_HEADER.test(text)) return text;
  const culprit = /[\r\n]/.test(text) ? 'a line break' : 'a control character or a character outside Latin-1';
  throw badRequest(`the header "${name}" cannot be sent: its value has ${culprit}`);
}

function encodeFields(fields: JsonObject): string {
  const encoded = new URLSearchParams();
  for (const [name, value] of Object.entries(fields)) {
    for (const element of Array.isArray(value) ? value : [value]) {
      if (element !== null) encoded.append(name, textOf(element));
    }
  }
  return encoded.toString();
}

/** Under a content type of the user's own, text is taken to be in that format already. */
function encodeBody(body: Json, contentType: string): string {
  if (typeof body !== 'object' || isJsonType(contentType)) return textOf(body);
  if (FORM_TYPE.test(contentType) && isObject(body)) return encodeFields(body as JsonObject);
  if (/^\s*text\/plain/i.test(contentType)) return textOf(body);
  throw badRequest(`this body cannot be encoded as ${contentType}: give it as text`);
}
