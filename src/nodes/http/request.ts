import { STATUS_CODES } from 'node:http';
import LinkHeader from 'http-link-header';
import type { CallKind } from '../../engine/plan';
import { FanfoldError, messageOf, withNoEffect } from '../../platform/values/errors';
import type { NumberPolicy } from '../../platform/values/numbers';
import { setOwn, type Json, type JsonObject, type ValueObject } from '../../platform/values/value';
import type { Connection } from '../connection';
import type { Original } from '../define';
import { readBody, readFailure, type Reader } from './content';
import { Delivery, type Sender } from './deliver';
import { badResponse, header, type Incoming } from './incoming';
import { LONGEST_HOLD_MS, announcedLimit, retryAfterMs } from './limits';
import { isHarmless, parseUrl, toOutgoing, type Message, type Outgoing } from './outgoing';

export type Caller = Sender & Pick<Reader, 'storeBytes'>;

/** A condition over `$response`. */
export type Condition = (response: HttpResponse) => Promise<boolean>;

export interface HttpRequest extends Message {
  /** The most to follow, 5 by default. With 0, a redirect is the response. */
  redirects?: number;
  numbers?: NumberPolicy;
  /** The body of a success is left unread, and given as null. */
  ignoresBody?: boolean;
  /** By default, that of its method. */
  kind?: CallKind;
  /** Its caller finds out from a 207 which parts failed. */
  readsMultiStatus?: boolean;
  /** By default, a status below 400. */
  successIf?: Condition;
  /** By default 408, 5xx, and a refusal for a limit. */
  transientIf?: Condition;
}

export interface HttpResponse {
  status: number;
  /** By name in lower case. A header that came more than once is an array. */
  headers: JsonObject;
  /** JSON, text or bytes. Null if it is empty. */
  body: Json;
  /** Where the response came from, after any redirects. */
  url: URL;
  /** What a body of JSON or text was read from. */
  original?: Original;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const KINDS = new Map<string, CallKind>([
  ['GET', 'read'],
  ['HEAD', 'read'],
  ['OPTIONS', 'read'],
  ['PUT', 'overwrite'],
  ['DELETE', 'overwrite'],
]);
export const DEFAULT_REDIRECTS = 5;

export function kindOfMethod(method: string): CallKind {
  return KINDS.get(method.toUpperCase()) ?? 'write';
}

/** Sends a request on the worker's shared connections. A reply that is no success is thrown, as `HTTP_<status>`. */
export async function sendRequest(caller: Caller, request: HttpRequest): Promise<HttpResponse> {
  const { redirects = DEFAULT_REDIRECTS, connection } = request;
  let outgoing = toOutgoing(request);
  const { method } = outgoing;
  const { kind = kindOfMethod(method) } = request;
  caller.noteRequest?.(request);
  const delivery = new Delivery(caller, connection);
  let hasActed = false;
  try {
    for (let followed = 0; ; followed++) {
      const incoming = await delivery.deliver(outgoing);
      const { status, headers } = incoming;
      const location = redirects > 0 && REDIRECTS.has(status) && header(headers, 'location');
      const doubt = doubtOf(request, outgoing, incoming);
      if (!location || doubt) return await conclude(caller, request, outgoing, incoming, doubt);
      if (followed === redirects) {
        const message = `HTTP ${status}: more than ${redirects} redirects, the last to ${location}`;
        throw new FanfoldError(`HTTP_${status}`, message, { status, body: null });
      }
      // Only 307 and 308 say that the request itself is to be made elsewhere.
      hasActed ||= status < 307;
      outgoing = redirect(outgoing, status, parseUrl(location, outgoing.url), connection);
    }
  } catch (error) {
    // The server has taken the write, so a failure to fetch its result must not have it sent again.
    if (outgoing.method !== method && kind === 'write' && error instanceof FanfoldError)
      throw badResponse(`it was answered 303, and its result could not be read: ${error.message}`);
    throw hasActed || delivery.isInDoubt ? withNoEffect(error, false) : error;
  }
}

/** Why a status below 400 does not show that the request was carried out, if it does not. */
function doubtOf(
  request: HttpRequest,
  { method, url }: Outgoing,
  { status, headers }: Incoming,
): string | undefined {
  if (kindOfMethod(method) === 'read') return undefined;
  if (status === 207 && request.kind !== 'read' && !request.readsMultiStatus)
    return ', so parts of it may have failed. Read the reply with bulk.error or successIf';
  const location = header(headers, 'location');
  const isFollowed = status === 303 || ((status === 307 || status === 308) && location);
  if (status < 300 || status === 304 || status >= 400 || isFollowed || request.redirects === 0)
    return undefined;
  // A search by POST is made again as it was, but its body does not go to another host.
  if (request.kind === 'read' && location && URL.parse(location, url.href)?.hostname === url.hostname)
    return undefined;
  return `, to ${location ?? 'no location'}. A ${method} is not sent on: use that URL, or accept the reply with successIf`;
}

/** The request that follows a redirect. Only a 303 makes it a GET, since a search would lose its terms. */
function redirect(from: Outgoing, status: number, url: URL, connection?: Connection): Outgoing {
  const isSameOrigin = url.origin === from.url.origin;
  const mayLeave = (name: string): boolean =>
    isHarmless(name) && (name === 'content-type' || !connection || !Object.hasOwn(connection.headers, name));
  const headers = new Map([...from.headers].filter(([name]) => isSameOrigin || mayLeave(name)));
  const next = { ...from, url, headers, isTrusted: from.isTrusted && isSameOrigin };
  if (status !== 303 || from.method === 'HEAD') return next;
  headers.delete('content-type');
  headers.delete('content-length');
  return { ...next, method: 'GET', body: null };
}

async function conclude(
  caller: Caller,
  request: HttpRequest,
  outgoing: Outgoing,
  incoming: Incoming,
  doubt: string | undefined,
): Promise<HttpResponse> {
  const { successIf, transientIf, numbers } = request;
  const { status } = incoming;
  const response: HttpResponse = {
    status,
    headers: incoming.headers as JsonObject,
    body: null,
    url: outgoing.url,
  };
  const reader: Reader = {
    storeBytes: (chunks, label) => caller.storeBytes(chunks, label),
    setOriginal: (original) => (response.original = original),
  };
  const looksGood = status < 400 && !doubt;
  if (looksGood) {
    if (!request.ignoresBody) response.body = await readBody(incoming, outgoing, reader, numbers);
    if (!successIf || (await successIf(response))) return response;
  }

  const { excerpt, body } = await readFailure(incoming, outgoing, numbers);
  let remark = looksGood ? ', and successIf does not hold' : (doubt ?? '');
  // A gateway's error page is not the reply that a condition was written for. Its status then decides.
  const ask = async (condition: Condition): Promise<boolean | undefined> =>
    condition(response).catch((error: unknown) => {
      if (looksGood) throw error;
      remark = `${doubt ?? ''} (${messageOf(error)})`;
      return undefined;
    });
  if (!looksGood && (successIf || transientIf)) {
    let unreadable: unknown;
    try {
      response.body = await readBody(incoming, outgoing, reader, numbers);
    } catch (error) {
      unreadable = error;
      response.body = body;
    }
    if (successIf && !unreadable && (await ask(successIf))) return response;
  }

  const limit = status < 400 ? undefined : announcedLimit(incoming);
  const waitMs = limit ? limit.holdMs : retryAfterMs(incoming);
  const isTooLong = limit?.isTooLong ?? (waitMs ?? 0) > LONGEST_HOLD_MS;
  const mayPass =
    (transientIf && (await ask(transientIf))) ?? (status === 408 || status >= 500 || limit !== undefined);
  if (isTooLong) remark += ` (${limit?.reason ?? 'retry-after asks for a wait'}, which is more than an hour)`;
  const title = `HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trimEnd() + remark;
  throw new FanfoldError(`HTTP_${status}`, excerpt.trim() ? `${title}: ${excerpt.trim()}` : title, {
    transient: mayPass && !isTooLong,
    retryAfterMs: isTooLong ? undefined : waitMs,
    noEffect: status >= 400 && status < 500,
    status,
    body,
  });
}

/** `$response`. Its links are read only if they are asked for, since a server's `Link` header may be malformed. */
export function responseVariable({ status, headers, body, url }: HttpResponse): ValueObject {
  return {
    status,
    headers,
    body,
    get links() {
      const links: JsonObject = {};
      try {
        for (const { rel, uri } of LinkHeader.parse([headers.link ?? []].flat().join(', ')).refs.toReversed())
          if (rel) setOwn(links, rel.toLowerCase(), URL.parse(uri, url.href)?.href ?? uri);
      } catch (error) {
        throw badResponse(`the Link header cannot be read: ${messageOf(error)}`);
      }
      return links;
    },
  };
}
