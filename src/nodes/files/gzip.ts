import { Readable, pipeline, type Transform } from 'node:stream';
import { promisify } from 'node:util';
import { constants, createGunzip, createGzip, gunzip } from 'node:zlib';
import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { drain, readRange, streamedContent, type Content } from './content';
import { fileError } from './errors';

const EXTENSION = /\.gz$/i;
/** Tables seldom shrink to less than a twentieth. A file that grows far more is made to exhaust whoever opens it. */
const MOST_GROWTH = 100;
/** Inflating runs on another thread, and large pieces keep it ahead of the reader. */
const PIECE_BYTES = 2 ** 18;
const SAMPLE_BYTES = 2 ** 15;

export const hasGzipName = (path: string): boolean => EXTENSION.test(path);
export const withoutGzip = (path: string): string => path.replace(EXTENSION, '');
export const isGzip = (start: Uint8Array): boolean => start[0] === 0x1f && start[1] === 0x8b;

export function checkGrowth(path: string, packedBytes: number, bytes: number): void {
  if (bytes <= Math.max(LIMITS.binaryBytes, MOST_GROWTH * packedBytes)) return;
  const limit = `${LIMITS.binaryBytes / 2 ** 20} MiB and ${MOST_GROWTH} times its size`;
  throw new FanfoldError(
    'LIMIT',
    `${path}: it unpacks to more than the limit of ${limit}. If that is right, unpack it first.`,
  );
}

function through(chunks: AsyncIterable<string | Uint8Array>, transform: Transform): AsyncIterable<Buffer> {
  // An error destroys the last stream, and so reaches its reader.
  return pipeline(Readable.from(chunks, { objectMode: false }), transform, () => {});
}

export function gzipped(chunks: AsyncIterable<string | Uint8Array>): AsyncIterable<Buffer> {
  return through(chunks, createGzip());
}

export async function* gunzipped(path: string, packed: Content): AsyncGenerator<Buffer> {
  try {
    yield* through(packed.chunks(), createGunzip({ chunkSize: PIECE_BYTES }));
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    if (!code.startsWith('Z_')) throw error;
    const problem =
      code === 'Z_BUF_ERROR' ? 'the file is cut off' : `the file is damaged, or is not gzip (${message})`;
    throw fileError(path, `${problem}.`, error);
  }
}

/** What a gzip file holds, within the limit on growth. */
export async function gzipContent(path: string, packed: Content): Promise<Content> {
  if (!packed.size) throw fileError(path, 'the file is empty, so it is not gzip.');
  async function* checked(): AsyncGenerator<Buffer> {
    let bytes = 0;
    for await (const piece of gunzipped(path, packed)) {
      checkGrowth(path, packed.size, (bytes += piece.length));
      yield piece;
    }
  }
  const content = streamedContent(packed.size, checked);
  // Inflating alone is many times as quick as reading rows, so a file whose start grows too much is tried so first.
  if (await startsDense(packed)) await drain(content);
  return content;
}

async function startsDense(packed: Content): Promise<boolean> {
  const options = { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: MOST_GROWTH * SAMPLE_BYTES };
  return promisify(gunzip)(await readRange(packed, 0, SAMPLE_BYTES), options).then(
    () => false,
    () => true,
  );
}
