const WINDOW_BYTES = 2 ** 20;
/** Longer than a secret in any of its spellings, so that none is cut in two. */
const OVERLAP_BYTES = 2 ** 17;
/** What a pattern may look back at. */
const CONTEXT_BYTES = 16;

/** The same content, with each match of a global pattern replaced. A byte counts as one character, as in Latin-1. */
export async function* replaceInBytes(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  pattern: RegExp,
  replacement: () => string,
): AsyncIterable<Buffer> {
  const search = new RegExp(pattern);
  let text = '';
  let given = 0;
  const takeUpTo = (end: number): Buffer => {
    let taken = '';
    search.lastIndex = given;
    for (let match; (match = search.exec(text)) && match.index < end; given = search.lastIndex)
      taken += text.slice(given, match.index) + replacement();
    taken += text.slice(given, end);
    const next = Math.max(given, end);
    given = Math.min(next, CONTEXT_BYTES);
    text = text.slice(next - given);
    return Buffer.from(taken, 'latin1');
  };
  for await (const { buffer, byteOffset, length } of chunks) {
    const chunk = Buffer.from(buffer, byteOffset, length);
    for (let at = 0; at < length; at += WINDOW_BYTES) {
      text += chunk.toString('latin1', at, at + WINDOW_BYTES);
      if (text.length > WINDOW_BYTES) yield takeUpTo(text.length - OVERLAP_BYTES);
    }
  }
  yield takeUpTo(text.length);
}
