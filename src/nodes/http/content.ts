import { isUtf8 } from 'node:buffer';
import { unescape } from 'node:querystring';
import { fitsHeap, jsonFitsHeap } from '../../platform/system/heap';
import type { StoreBytes } from '../../platform/values/bytes';
import { FanfoldError } from '../../platform/values/errors';
import { parseJson } from '../../platform/values/json';
import { LIMITS } from '../../platform/values/limits';
import type { NumberPolicy } from '../../platform/values/numbers';
import type { Awaitable, Json } from '../../platform/values/value';
import type { Original } from '../define';
import { isJsonType } from './body';
import {
  badResponse,
  header,
  tooLarge,
  typeOfBody,
  withContent,
  type Incoming,
  type ResponseHeaders,
} from './incoming';
import type { Outgoing } from './outgoing';

/** Secrets are hidden later, by exact match, and then a message is cut: a cut here must be far beyond that one. */
const EXCERPT_BYTES = 32_000;

const UTF8 = new TextDecoder('utf-8', { fatal: true });
const CHARSET = /;\s*charset=["']?(?!utf-?8)([^\s"';]+)/i;
const BYTE_ORDER_MARKS = new Map([
  [0xfffe, 'utf-16le'],
  [0xfeff, 'utf-16be'],
]);

export interface Reader {
  readonly storeBytes: StoreBytes;
  setOriginal(original: Original): void;
}

function charsetOf(content: Buffer, headers: ResponseHeaders): string | undefined {
  const declared = CHARSET.exec(header(headers, 'content-type') ?? '')?.[1];
  const marked =
    content[0] >= 0xfe && content.length > 1 ? BYTE_ORDER_MARKS.get(content.readUInt16BE()) : undefined;
  return declared && !/^utf-?16$/i.test(declared) ? declared : (marked ?? declared);
}

function decode(content: Buffer, charset: string | undefined): string {
  if (!fitsHeap(content.length)) throw beyondMemory();
  try {
    if (!charset) return UTF8.decode(content);
    // Unless it streams, Node reads windows-1252 as Latin-1.
    const decoder = new TextDecoder(charset, { fatal: true });
    return decoder.decode(content, { stream: true }) + decoder.decode();
  } catch (error) {
    throw badResponse(
      (error as NodeJS.ErrnoException).code === 'ERR_ENCODING_NOT_SUPPORTED'
        ? `the response's charset, ${charset}, is not known`
        : `the response is not valid ${charset ?? 'UTF-8'}. "responseType: binary" takes it as it is`,
    );
  }
}

function beyondMemory(): FanfoldError {
  return new FanfoldError('LIMIT', `the response is too large for the worker's memory: use "paginate"`);
}

/** Undefined if it is no JSON. */
function parse(text: string, numbers: NumberPolicy | undefined): Json | undefined {
  if (!jsonFitsHeap(text)) throw beyondMemory();
  try {
    return parseJson(text, numbers);
  } catch {
    return undefined;
  }
}

/** The name of the file that a response is: the one that the server gives, or the end of the URL. */
function fileName(headers: ResponseHeaders, { pathname }: URL): string | undefined {
  const disposition = header(headers, 'content-disposition') ?? '';
  const encoded = /filename\*=utf-8'[^']*'([^;\s]+)/i.exec(disposition)?.[1];
  const [, quoted, bare] = /filename=(?:"([^"]*)"|([^;\s]+))/i.exec(disposition) ?? [];
  const name = encoded ? unescape(encoded) : (quoted ?? bare ?? unescape(pathname));
  return name.split(/[/\\]/).at(-1) || undefined;
}

/** The type that a body is passed on under: its own, unless it has none or was read as JSON in spite of it. */
function labelOf(contentType: string | undefined, isJson: boolean): string {
  if (isJson && !isJsonType(contentType ?? '')) return 'application/json';
  return contentType ?? 'text/plain; charset=utf-8';
}

/** Its last character is left out, since that may go on in the next part. */
function mayBeginUtf8(part: Buffer): boolean {
  const lastBegins = part.findLastIndex((byte) => byte >> 6 !== 0b10);
  return isUtf8(part.subarray(0, Math.max(0, lastBegins)));
}

/** The body as a result: JSON, text or bytes, and null if it is empty. */
export function readBody(
  incoming: Incoming,
  { responseType, url }: Outgoing,
  reader: Reader,
  numbers?: NumberPolicy,
): Awaitable<Json> {
  const { headers, parts } = incoming;
  const type = typeOfBody(headers, responseType);
  const contentType = header(headers, 'content-type');
  const store = (chunks: Buffer[]): Promise<Json> =>
    reader.storeBytes(chunks, {
      contentType: contentType ?? 'application/octet-stream',
      name: fileName(headers, url),
    });
  if (parts && !headers['content-encoding'] && (type ? type === 'binary' : !mayBeginUtf8(parts[0])))
    return store(parts);
  return withContent(incoming, type, (content): Awaitable<Json> => {
    if (type ? type === 'binary' : !isUtf8(content)) return store([content]);
    if (!type && content.length > LIMITS.valueBytes) throw tooLarge('text');
    const text = decode(content, type && charsetOf(content, headers));
    if (!text) return null;
    const parsed = type === 'json' || (!type && contentType === undefined) ? parse(text, numbers) : undefined;
    reader.setOriginal({
      content,
      text,
      label: () => ({
        contentType: labelOf(contentType, parsed !== undefined),
        name: fileName(headers, url),
      }),
    });
    if (parsed !== undefined) return parsed;
    if (type !== 'json') return text;
    if (!text.trim()) return null;
    // The parser's own message quotes a few characters, which could be part of a secret.
    throw badResponse(`the response is not valid JSON: ${text.slice(0, EXCERPT_BYTES)}`);
  });
}

/** What can be made of a failure's body, which is often not what its headers say. A large one gives no `body`. */
export async function readFailure(
  incoming: Incoming,
  { responseType }: Outgoing,
  numbers?: NumberPolicy,
): Promise<{ excerpt: string; body: Json }> {
  const { headers } = incoming;
  const type = typeOfBody(headers, responseType === 'binary' ? undefined : responseType);
  try {
    return await withContent(incoming, 'text', (content) => {
      const charset = type && charsetOf(content, headers);
      if (!charset && !isUtf8(content))
        return { excerpt: content.toString('latin1', 0, type ? EXCERPT_BYTES : 0), body: null };
      const text = decode(content, charset);
      if (content.length > EXCERPT_BYTES) return { excerpt: text.slice(0, EXCERPT_BYTES), body: null };
      const parsed = type === 'json' || !headers['content-type'] ? parse(text, numbers) : undefined;
      return { excerpt: text, body: parsed === undefined ? text || null : parsed };
    });
  } catch (error) {
    if (error instanceof FanfoldError) return { excerpt: error.message, body: null };
    throw error;
  }
}
