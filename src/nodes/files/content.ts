import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { fileError } from './errors';

/** What is handled between two turns of the event loop. */
const CHUNK_BYTES = 64 * 1024;

/** The bytes of a file, wherever it is kept. */
export interface Content {
  size: number;
  /** If one is kept with it. */
  contentType?: string;
  /** From `start` up to `end`, by default all of it. */
  chunks(start?: number, end?: number): AsyncIterable<Buffer>;
}

/** `path` is as the user wrote it, and `file` is the real path. */
export async function localContent(path: string, file: string, signal: AbortSignal): Promise<Content> {
  const stats = await stat(file);
  if (stats.isDirectory()) throw fileError(path, 'it is a directory, not a file.');
  // Opening a pipe would wait for a writer, and no timeout could end that.
  if (!stats.isFile()) throw fileError(path, 'it is a pipe, a socket or a device, not a file.');
  return {
    size: stats.size,
    async *chunks(start = 0, end = Infinity) {
      if (start < end)
        yield* createReadStream(file, { start, end: end - 1, highWaterMark: CHUNK_BYTES, signal });
    },
  };
}

export async function readRange(content: Content, start = 0, end = content.size): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of content.chunks(start, end)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export function* inChunks(bytes: Buffer): Iterable<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}
