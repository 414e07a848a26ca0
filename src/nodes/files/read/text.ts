import { TextDecoder } from 'node:util';
import { LIMITS } from '../../../platform/values/limits';
import { fileError, quote, tooLarge } from '../errors';
import { isGzip } from '../gzip';
import type { Source } from './source';

/** The file's text, a piece at a time, without its byte-order mark. No piece ends between a CR and its LF. */
export async function* textOf(source: Source): AsyncGenerator<string> {
  const { path, content, encoding = 'utf-8' } = source;
  let line = 1;
  let bytes: Buffer | undefined;
  let held = '';
  let isFirst = true;
  const advice = source.isUtf8Only
    ? 'Save it as UTF-8, which in Excel is "CSV UTF-8".'
    : 'Set `encoding` to the one that the file was saved in, such as ' +
      'windows-1252 (Excel\'s "CSV") or utf-16le (its "Unicode Text"), or save it as UTF-8.';
  const notText = (cause?: unknown): Error =>
    fileError(`${path}, line ${line}`, `this is not ${encoding.toUpperCase()} text. ${advice}`, cause);
  try {
    const decoder = new TextDecoder(encoding, { fatal: true });
    for await (bytes of content.chunks()) {
      if (isFirst) refusePacked(path, bytes);
      isFirst = false;
      let text = held + decoder.decode(bytes, { stream: true });
      held = text.endsWith('\r') ? '\r' : '';
      if (held) text = text.slice(0, -1);
      // Latin letters in UTF-16 are valid UTF-8 too, each with a NUL beside it.
      if (line === 1 && /^[^\0]?\0[^\0]\0/.test(text)) throw notText();
      line += countOf('\n', text);
      yield text;
    }
    bytes = undefined;
    yield held + decoder.decode();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      // A piece may begin inside a character, which is not the fault.
      const marked = new TextDecoder(encoding).decode(bytes);
      const text = line === 1 ? marked : marked.replace(/^\uFFFD+/, '');
      line += countOf('\n', text, 0, text.indexOf('\uFFFD'));
      throw notText(error);
    }
    if (code !== 'ERR_ENCODING_NOT_SUPPORTED') throw error;
    throw fileError(path, `${quote(encoding)} is not a known \`encoding\`. Try windows-1252 or utf-16le.`);
  }
}

/** No `encoding` would make text of it. */
function refusePacked(path: string, start: Buffer): void {
  const extension = isGzip(start)
    ? '.gz'
    : start.toString('latin1', 0, 4) === 'PK\x03\x04' && '.zip or .xlsx';
  if (extension)
    throw fileError(path, `it is compressed, not text. Give it a name that ends in ${extension}.`);
}

export async function readText(source: Source): Promise<string> {
  let text = '';
  for await (const piece of textOf(source)) {
    text += piece;
    if (text.length > LIMITS.valueBytes) {
      throw tooLarge(source.path, 'the text', 'A larger file can be read as csv or jsonl.');
    }
  }
  return text;
}

/** How often `mark` occurs from `start` up to `end`. */
export function countOf(mark: string, text: string, start = 0, end = text.length): number {
  let count = 0;
  for (let at = text.indexOf(mark, start); at >= 0 && at < end; at = text.indexOf(mark, at + 1)) count++;
  return count;
}
