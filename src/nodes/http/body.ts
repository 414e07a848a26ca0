import { createHash } from 'node:crypto';
import { Bytes } from '../../platform/values/bytes';
import { isObject } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { plainText, stringifyJson } from '../../platform/values/json';
import type { Json, JsonObject } from '../../platform/values/value';

/** A body with bytes in it, which stay in the store until they are sent. */
export type Pieces = (string | Bytes)[];

const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
export const FORM_TYPE = /^\s*application\/x-www-form-urlencoded/i;
export const MULTIPART_TYPE = /^\s*multipart\/form-data/i;

export function isJsonType(contentType: string): boolean {
  return JSON_TYPE.test(contentType);
}

/** An array repeats its key, and a null is left out. */
function entriesOf(fields: JsonObject): [name: string, value: Json][] {
  return Object.entries(fields).flatMap(([name, value]) =>
    (Array.isArray(value) ? value : [value]).flatMap((each): [string, Json][] =>
      each === null ? [] : [[name, each]],
    ),
  );
}

export function encodeFields(fields: JsonObject): string {
  return new URLSearchParams(
    entriesOf(fields).map(([name, value]): [string, string] => [name, plainText(value)]),
  ).toString();
}

/** Gives the body as it is sent, and sets the headers that describe it. */
export function encodeBody(body: Json, headers: Map<string, string>): string | Pieces {
  const contentType = headers.get('content-type');
  if (body instanceof Bytes) return describe([body], contentType ?? body.contentType, headers);
  if (contentType === undefined) {
    headers.set('content-type', 'application/json');
    return stringifyJson(body);
  }
  // Under a content type of the user's own, text is taken to be in that format already.
  if (typeof body !== 'object' || isJsonType(contentType) || /^\s*text\/plain/i.test(contentType))
    return plainText(body);
  if (FORM_TYPE.test(contentType) && isObject(body)) return encodeFields(body as JsonObject);
  if (MULTIPART_TYPE.test(contentType) && isObject(body)) return multipart(body as JsonObject, headers);
  throw new FanfoldError('EXPRESSION', `this body cannot be encoded as ${contentType}: give it as text`, {
    noEffect: true,
  });
}

function describe(pieces: Pieces, contentType: string, headers: Map<string, string>): Pieces {
  const sizes = pieces.map((piece) => (typeof piece === 'string' ? Buffer.byteLength(piece) : piece.bytes));
  headers
    .set('content-type', contentType)
    .set('content-length', String(sizes.reduce((sum, size) => sum + size)));
  return pieces;
}

/** `FormData` would change the line ends in text, and its random boundary would make each attempt another request. */
function multipart(fields: JsonObject, headers: Map<string, string>): Pieces {
  const quoted = (name: string): string => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const parts = entriesOf(fields).map(([name, value]): Pieces => {
    const disposition = `Content-Disposition: form-data; name=${quoted(name)}`;
    if (!(value instanceof Bytes)) return [`${disposition}\r\n\r\n`, plainText(value)];
    return [
      `${disposition}; filename=${quoted(value.name ?? name)}\r\nContent-Type: ${value.contentType}\r\n\r\n`,
      value,
    ];
  });
  // No content can hold its own hash.
  const boundary = createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 40);
  const pieces = [...parts.flatMap((part) => [`--${boundary}\r\n`, ...part, '\r\n']), `--${boundary}--\r\n`];
  return describe(pieces, `multipart/form-data; boundary=${boundary}`, headers);
}

export async function* chunksOf(pieces: Pieces): AsyncIterable<Uint8Array> {
  for (const piece of pieces) {
    if (typeof piece === 'string') yield Buffer.from(piece);
    else yield* piece.chunks();
  }
}
