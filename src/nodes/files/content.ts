import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, stat, unlink, writeFile, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LIST_ADVICE, fileError } from './errors';

/** What is handled between two turns of the event loop. */
const CHUNK_BYTES = 64 * 1024;

/** The bytes of a file, wherever it is kept. */
export interface Content {
  /** Of a stream that is unpacked as it is read, the size of what is packed. */
  size: number;
  /** It is such a stream, so each range is read from its start. */
  isStream?: true;
  /** If one is kept with it. */
  contentType?: string;
  /** From `start` up to `end`, by default all of it. */
  chunks(start?: number, end?: number): AsyncIterable<Buffer>;
}

/** `path` is as the user wrote it, and `file` is the real path. */
export async function localContent(path: string, file: string, signal: AbortSignal): Promise<Content> {
  const stats = await stat(file);
  if (stats.isDirectory()) throw fileError(path, `it is a directory, not a file. ${LIST_ADVICE}`);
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

export function streamedContent(size: number, read: () => AsyncIterable<Buffer>): Content {
  return {
    size,
    isStream: true,
    async *chunks(start = 0, end = Infinity) {
      let at = 0;
      for await (const piece of read()) {
        yield* inChunks(piece.subarray(Math.max(0, start - at), Math.min(piece.length, end - at)));
        if ((at += piece.length) >= end) return;
      }
    },
  };
}

/** Reads it to its end, for the errors that this may bring. */
export async function drain(content: Content): Promise<void> {
  for (const chunks = content.chunks()[Symbol.asyncIterator](); !(await chunks.next()).done;);
}

/** A file without a name, which is gone with its process, however that ends. */
export async function openScratch(folder = tmpdir()): Promise<FileHandle> {
  const path = join(folder, randomUUID());
  const file = await open(path, 'ax+', 0o600);
  await unlink(path);
  return file;
}

/** The same bytes with their true size, and any range of them at hand, for as long as `scratch` is open. */
export async function copiedTo(scratch: FileHandle, chunks: AsyncIterable<Buffer>): Promise<Content> {
  await writeFile(scratch, chunks);
  const { size } = await scratch.stat();
  return {
    size,
    async *chunks(start = 0, end = size) {
      for (let at = start; at < Math.min(end, size); at += CHUNK_BYTES) {
        const length = Math.min(CHUNK_BYTES, end - at, size - at);
        yield (await scratch.read(Buffer.alloc(length), 0, length, at)).buffer;
      }
    },
  };
}
