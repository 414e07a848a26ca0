import { STATUS_CODES } from 'node:http';
import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { FanfoldError, messageOf } from '../../values/errors';
import { parseJson } from '../../values/json';
import { LIMITS } from '../../values/limits';
import { andThen, type Awaitable, type Json } from '../../values/value';
import { isJsonType, type HttpRequest } from './outgoing';

export type ResponseHeaders = Record<string, string | string[] | undefined>;

/** A response as it came off the wire. */
export interface Incoming {
  status: number;
  headers: ResponseHeaders;
  bytes: Buffer;
}

/** JSON may hold a collection, so the limit for one value is not its limit. It must still fit in a string. */
const JSON_BYTES = 256 * 2 ** 20;

/** Secrets are hidden later, by exact match, and then the message is cut: a cut here must be far beyond that one. */
const EXCERPT_LENGTH = 32_000;

const UTF8 = new TextDecoder();
const CHARSET = /;\s*charset="?(?!utf-?8)([^\s";]+)/i;
const DECOMPRESSORS = new Map([
  ['gzip', promisify(unzip)],
  ['x-gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
]);

export function header(headers: ResponseHeaders, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value[0] : value;
}

export function byteLimit(headers: ResponseHeaders): number {
  return isJsonType(header(headers, 'content-type') ?? '') ? JSON_BYTES : LIMITS.valueBytes;
}

export function tooLarge(limit: number): FanfoldError {
  const what = limit === JSON_BYTES ? 'one JSON response: use "paginate"' : 'one value';
  return new FanfoldError(
    'LIMIT',
    `the response is larger than the limit of ${limit / 2 ** 20} MiB for ${what}`,
  );
}

export function badResponse(message: string): FanfoldError {
  return new FanfoldError('BAD_RESPONSE', message);
}

function decompress({ headers, bytes }: Incoming): Awaitable<Buffer> {
  const encoding = header(headers, 'content-encoding')?.toLowerCase();
  return encoding && bytes.length && DECOMPRESSORS.has(encoding)
    ? inflate(bytes, encoding, byteLimit(headers))
    : bytes;
}

async function inflate(bytes: Buffer, encoding: string, limit: number): Promise<Buffer> {
  try {
    return await DECOMPRESSORS.get(encoding)!(bytes, { maxOutputLength: limit });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(limit);
    throw badResponse(`the response is not valid ${encoding}: ${messageOf(error)}`);
  }
}

function readText(incoming: Incoming): Awaitable<string> {
  const charset = CHARSET.exec(header(incoming.headers, 'content-type') ?? '')?.[1];
  return andThen(decompress(incoming), (bytes) => {
    try {
      return (charset ? new TextDecoder(charset) : UTF8).decode(bytes);
    } catch (error) {
      throw badResponse(`the response's charset cannot be read: ${messageOf(error)}`);
    }
  });
}

export function readBody(incoming: Incoming, format: HttpRequest['responseFormat']): Awaitable<Json> {
  const contentType = header(incoming.headers, 'content-type');
  const isJson = format ? format === 'json' : isJsonType(contentType ?? '');
  const isUnlabelled = !format && contentType === undefined;
  return andThen(readText(incoming), (text) => {
    if (!text) return null;
    if (!isJson && !isUnlabelled) return text;
    try {
      return parseJson(text);
    } catch {
      if (isUnlabelled) return text;
      if (!text.trim()) return null;
      // The parser's own message quotes a few characters, which could be part of a secret.
      throw badResponse(`the response is not valid JSON: ${text.slice(0, EXCERPT_LENGTH)}`);
    }
  });
}

function retryAfterMs(value: string | undefined): number | undefined {
  if (!value) return undefined;
  const wait = /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isFinite(wait) ? Math.max(0, Math.ceil(wait)) : undefined;
}

/** The error for a status of 400 or above. */
export async function statusError(incoming: Incoming): Promise<FanfoldError> {
  const { status, headers } = incoming;
  let excerpt: string;
  try {
    excerpt = (await readText(incoming)).slice(0, EXCERPT_LENGTH);
  } catch (error) {
    excerpt = messageOf(error);
  }
  const title = `HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trimEnd();
  return new FanfoldError(`HTTP_${status}`, excerpt.trim() ? `${title}: ${excerpt.trim()}` : title, {
    transient: status === 408 || status === 429 || status >= 500,
    retryAfterMs: retryAfterMs(header(headers, 'retry-after')),
  });
}
