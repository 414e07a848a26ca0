import { parseJson } from '../../platform/values/json';
import type { Value, ValueObject } from '../../platform/values/value';
import { isJsonType } from './body';
import { toOutgoing, type Message, type Outgoing } from './outgoing';

/**
 * A request as it goes on the wire, in a form to be read. A body with bytes in it is shown as it was `given`. Whoever
 * keeps the record must still hide the secrets in it.
 */
export function recordOf(
  message: Message,
  given: Value,
  outgoing: Outgoing = toOutgoing(message),
): ValueObject {
  const url = new URL(outgoing.url);
  url.username = url.password = url.hash = '';
  const headers = Object.fromEntries(outgoing.headers);
  const { authorization = outgoing.isTrusted && message.connection!.authorize ? 'Bearer' : undefined } =
    headers;
  // A connection's credentials are secret wherever they came from. Of base64 a search would leave the edges.
  const [, scheme] = /^(Basic|Bearer)\b/i.exec(authorization ?? '') ?? [];
  if (scheme && (outgoing.isTrusted || /basic/i.test(scheme))) headers.authorization = `${scheme} ***`;
  return { method: outgoing.method, url: url.href, headers, body: bodyOf(given, outgoing) };
}

function bodyOf(given: Value, { body, headers }: Outgoing): Value {
  if (Array.isArray(body)) return given;
  if (body === null || !isJsonType(headers.get('content-type') ?? '')) return body;
  try {
    return parseJson(body);
  } catch {
    return body;
  }
}
