import { unescape } from 'node:querystring';
import { FanfoldError } from '../../platform/values/errors';
import { plainText } from '../../platform/values/json';
import type { Json, JsonObject } from '../../platform/values/value';
import type { Connection } from '../connection';
import { encodeBody, encodeFields, type Pieces } from './body';

export type ResponseType = 'json' | 'text' | 'binary';

/** What a request says. */
export interface Message {
  /** With a connection, it may be relative or left out. */
  url?: string;
  connection?: Connection;
  /** By default GET. */
  method?: string;
  /** Added to the URL's own. An array repeats its key, and a null is left out. */
  query?: JsonObject;
  /** A null is left out. */
  headers?: JsonObject;
  /** Sent as JSON, unless it is bytes or `headers` has another content type. */
  body?: Json;
  /** Sent as `Idempotency-Key`, unless `headers` has one. */
  idempotencyKey?: string;
  /** Added to whichever key is sent. Under the key of an earlier request, a server may repeat its reply to that. */
  keySuffix?: string;
  /** By default the response's content type decides. */
  responseType?: ResponseType;
}

/** A request as it goes on the wire. Header names are in lower case. */
export interface Outgoing {
  url: URL;
  method: string;
  headers: Map<string, string>;
  body: string | Pieces | null;
  responseType?: ResponseType;
  /** It goes to its connection's own origin, and so may carry that one's credentials. */
  isTrusted: boolean;
}

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const NOT_IN_HEADER = /[^\t\x20-\x7e\x80-\xff]/;
const ABSOLUTE = /^\s*[a-z][a-z\d+.-]*:\/\//i;

/** Any other header may be a credential: `x-api-key` is as much of one as `authorization`. */
const HARMLESS = /^(accept(-encoding|-language)?|content-(type|length)|idempotency-key|user-agent)$/i;

/** Whether a header may follow a request to another origin. */
export function isHarmless(header: string): boolean {
  return HARMLESS.test(header);
}

export function badRequest(message: string): FanfoldError {
  return new FanfoldError('EXPRESSION', message, { noEffect: true });
}

export function parseUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw badRequest(`"${text}" is not a valid URL that starts with http:// or https://`);
}

export function portOf({ port, protocol }: URL): string | number {
  return port || (protocol === 'https:' ? 443 : 80);
}

/** A path and a query, put after those of a base. Whatever they hold, the origin stays. */
export function appendTo(base: URL, relative: string): URL {
  const url = new URL(base);
  const [, path, query] = /^([^?]*)\??(.*)$/s.exec(relative)!;
  if (path) url.pathname = `${base.pathname.replace(/\/$/, '')}/${path.replace(/^\//, '')}`;
  if (query) url.search = base.search ? `${base.search}&${query}` : query;
  return url;
}

export function basicAuthorization(login: string): string {
  return `Basic ${Buffer.from(login).toString('base64')}`;
}

export function toOutgoing(message: Message): Outgoing {
  const { connection, url: written = '', responseType } = message;
  const base = connection && parseUrl(connection.url);
  const url = base && !ABSOLUTE.test(written) ? appendTo(base, written.split('#')[0]) : parseUrl(written);
  // In a query `+` is a space only by convention, while `%20` always is.
  const query = message.query && encodeFields(message.query).replaceAll('+', '%20');
  if (query) url.search = url.search ? `${url.search}&${query}` : query;
  const isTrusted = base !== undefined && url.origin === base.origin;

  const headers = new Map<string, string>();
  headers.set('user-agent', 'fanfold').set('accept-encoding', 'gzip');
  if (message.idempotencyKey) headers.set('idempotency-key', message.idempotencyKey);
  const { username, password } = isTrusted && !url.username && !url.password ? base : url;
  if (username || password)
    headers.set('authorization', basicAuthorization(unescape(`${username}:${password}`)));
  if (isTrusted) addHeaders(headers, connection!.headers);
  if (message.headers) addHeaders(headers, message.headers, connection?.headers);
  if (message.keySuffix && headers.has('idempotency-key'))
    headers.set('idempotency-key', `${headers.get('idempotency-key')}-${message.keySuffix}`);

  const body = message.body === undefined || message.body === null ? null : encodeBody(message.body, headers);
  return { url, method: message.method ?? 'GET', headers, body, responseType, isTrusted };
}

/** A null also takes back a header that is `inherited`. */
function addHeaders(headers: Map<string, string>, added: JsonObject, inherited?: JsonObject): void {
  for (const name in added) {
    const key = name.toLowerCase();
    if (added[name] !== null) headers.set(key, headerValue(name, added[name]));
    else if (inherited && Object.hasOwn(inherited, key)) headers.delete(key);
  }
}

function headerValue(name: string, value: Json): string {
  if (!HEADER_NAME.test(name)) throw badRequest(`${JSON.stringify(name)} is not a valid name for a header`);
  const text = plainText(value);
  if (!NOT_IN_HEADER.test(text)) return text;
  const culprit = /[\r\n]/.test(text) ? 'a line break' : 'a control character or a character outside Latin-1';
  throw badRequest(`the header "${name}" cannot be sent: its value has ${culprit}`);
}
