import { FanfoldError } from '../../values/errors';
import type { Json, JsonObject } from '../../values/value';
import type { Environment } from '../environment';
import { connections, exchange } from './exchange';
import { header, readBody, statusError } from './incoming';
import { isHarmless, parseUrl, toOutgoing, type HttpRequest, type Outgoing } from './outgoing';

export type { HttpRequest };

export interface HttpResponse {
  status: number;
  /** By name in lower case. A header that came more than once is an array. */
  headers: JsonObject;
  /** Parsed if it is JSON, otherwise text. Null if it is empty. */
  body: Json;
  /** Where the response came from, after any redirects. */
  url: URL;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MOST_REDIRECTS = 5;

/** Sends a request on the worker's shared connections. A status of 400 or above is thrown, as `HTTP_<status>`. */
export async function sendRequest(environment: Environment, request: HttpRequest): Promise<HttpResponse> {
  let outgoing = toOutgoing(request);
  const agent = await environment.shared('http', connections);
  for (let redirects = 0; ; redirects++) {
    const { url } = outgoing;
    environment.checkHost(url.hostname, url.port || (url.protocol === 'https:' ? 443 : 80));
    const incoming = await exchange(agent, outgoing, request.signal);
    const { status, headers } = incoming;
    if (status >= 400) throw await statusError(incoming);

    const location = REDIRECTS.has(status) && header(headers, 'location');
    if (!location) {
      return {
        status,
        headers: headers as JsonObject,
        body: await readBody(incoming, request.responseFormat),
        url,
      };
    }
    if (redirects === MOST_REDIRECTS) {
      throw new FanfoldError(
        `HTTP_${status}`,
        `HTTP ${status}: more than ${MOST_REDIRECTS} redirects, the last to ${location}`,
      );
    }
    outgoing = redirect(outgoing, status, parseUrl(location, url));
  }
}

/** The request that follows a redirect, by the Fetch standard's rules for methods. */
function redirect(from: Outgoing, status: number, url: URL): Outgoing {
  const isSameOrigin = url.origin === from.url.origin;
  const headers = new Map([...from.headers].filter(([name]) => isSameOrigin || isHarmless(name)));
  const becomesGet = status === 303 ? from.method !== 'HEAD' : status < 303 && from.method === 'POST';
  if (!becomesGet) return { ...from, url, headers };
  headers.delete('content-type');
  headers.delete('content-length');
  return { url, method: 'GET', headers, body: null };
}
