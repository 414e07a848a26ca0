import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { Mutex } from 'async-mutex';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import type { Awaitable } from '../../platform/values/value';
import { isJsonType } from './body';
import type { ResponseType } from './outgoing';

export type ResponseHeaders = Record<string, string | string[] | undefined>;

/** A response as it came off the wire. */
export interface Incoming {
  status: number;
  headers: ResponseHeaders;
  readonly bytes: Buffer;
  /** A large body as it came. Reading `bytes` joins these, for which the body is in memory twice. */
  parts?: Buffer[];
  /** Its body was beyond its limit, and was dropped. */
  isTooLarge: boolean;
}

/** JSON may hold a collection, so the limit for one value is not its limit. It must still fit in a string. */
const JSON_BYTES = 256 * 2 ** 20;
/** Bodies that unpack to more than this take turns, so that many at once cannot fill the memory. */
export const SMALL_BYTES = 2 ** 20;
const largeBodies = new Mutex();

const TEXT_TYPE = /^\s*(text\/|[^;]*[/+](xml|(x-)?(javascript|yaml|ndjson|www-form-urlencoded))\s*(;|$))/i;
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

/** How a body is to be read. Undefined if only its content can tell. */
export function typeOfBody(headers: ResponseHeaders, asked?: ResponseType): ResponseType | undefined {
  const contentType = header(headers, 'content-type') ?? '';
  return asked ?? (isJsonType(contentType) ? 'json' : TEXT_TYPE.test(contentType) ? 'text' : undefined);
}

export function byteLimit(headers: ResponseHeaders, asked?: ResponseType): number {
  const type = typeOfBody(headers, asked);
  return type === 'json' ? JSON_BYTES : type === 'text' ? LIMITS.valueBytes : LIMITS.binaryBytes;
}

export function tooLarge(type: ResponseType | undefined): FanfoldError {
  const what = {
    json: 'one JSON response: use "paginate"',
    text: 'text: use "responseType: binary"',
    binary: 'bytes',
  };
  const mebibytes = byteLimit({}, type) / 2 ** 20;
  return new FanfoldError(
    'LIMIT',
    `the response is larger than the limit of ${mebibytes} MiB for ${what[type ?? 'binary']}`,
  );
}

export function badResponse(message: string): FanfoldError {
  return new FanfoldError('BAD_RESPONSE', message);
}

export function largeIncoming(status: number, headers: ResponseHeaders, parts: Buffer[]): Incoming {
  return {
    status,
    headers,
    parts,
    isTooLarge: false,
    get bytes() {
      if (parts.length > 1) parts.push(Buffer.concat(parts.splice(0)));
      return parts[0];
    },
  };
}

/** Hands `read` the body, unpacked. */
export function withContent<T>(
  incoming: Incoming,
  type: ResponseType | undefined,
  read: (content: Buffer) => Awaitable<T>,
): Awaitable<T> {
  const { headers, bytes, isTooLarge } = incoming;
  if (isTooLarge) throw tooLarge(type);
  const encoding = header(headers, 'content-encoding')?.toLowerCase();
  if (!encoding || !bytes.length || !DECOMPRESSORS.has(encoding)) return read(bytes);
  return inflate(bytes, encoding, SMALL_BYTES).then((small) => {
    if (small) return read(small);
    return largeBodies.runExclusive(async () => {
      const large = await inflate(bytes, encoding, byteLimit(headers, type));
      if (large) return read(large);
      throw tooLarge(type);
    });
  });
}

/** Undefined if it unpacks to more than the limit. */
async function inflate(bytes: Buffer, encoding: string, limit: number): Promise<Buffer | undefined> {
  try {
    return await DECOMPRESSORS.get(encoding)!(bytes, { maxOutputLength: limit });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw badResponse(`the response is not valid ${encoding}: ${messageOf(error)}`);
  }
}
