import { copiedTo, openScratch, type Content } from '../content';
import { gunzipped, gzipped, hasGzipName, isGzip } from '../gzip';
import { body, head, tail, widen, type Contents } from './layouts';
import type { Target } from './target';

/** The file that a commit adds to. */
export interface Earlier {
  contents: Contents;
  content: Content;
}

/** The whole of a file: the rows that it has already, and then the target's. */
export async function* render(
  target: Target,
  contents: Contents,
  earlier?: Earlier,
): AsyncGenerator<string | Uint8Array> {
  if (!hasGzipName(target.path) || (await isPackedAlready(target)))
    return yield* renderPlain(target, contents, earlier);
  if (!earlier) return yield* gzipped(renderPlain(target, contents));
  const scratch = await openScratch();
  try {
    const content = await copiedTo(scratch, gunzipped(target.path, earlier.content));
    yield* gzipped(renderPlain(target, contents, { ...earlier, content }));
  } finally {
    await scratch.close();
  }
}

/** A download that is saved under its own name. */
async function isPackedAlready({ bytes }: Target): Promise<boolean> {
  for await (const start of bytes?.chunks() ?? []) return isGzip(start);
  return false;
}

async function* renderPlain(
  target: Target,
  contents: Contents,
  earlier?: Earlier,
): AsyncGenerator<string | Uint8Array> {
  if (contents.format === 'xlsx') {
    const { renderXlsx } = await import('./xlsx.js');
    yield* renderXlsx(target, contents, earlier?.contents, earlier?.content);
  } else if (contents.format === 'binary') {
    yield* target.bytes?.chunks() ?? [];
    for await (const [text] of target.rows.pages()) yield JSON.parse(text) as string;
  } else {
    yield head(contents);
    if (earlier?.contents.count) yield* earlierRows(earlier, contents);
    yield* addition(target, contents);
  }
}

function earlierRows({ contents: before, content }: Earlier, contents: Contents): AsyncIterable<Buffer> {
  const rows = content.chunks(Buffer.byteLength(head(before)), content.size - tail(before).length);
  const newColumns = contents.columns.length - before.columns.length;
  // Rows that were arrays, and so had no header, keep their own widths.
  return newColumns && before.columns.length ? widen(rows, newColumns) : rows;
}

/** In a format of text: what follows the rows that the file has already. */
export async function* addition(target: Target, contents: Contents): AsyncGenerator<string> {
  let isFirst = contents.count === target.count;
  for await (const page of target.rows.pages()) {
    yield body(contents, page, isFirst);
    isFirst = false;
  }
  yield tail(contents);
}
