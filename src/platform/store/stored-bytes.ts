import { createHash } from 'node:crypto';
import { Bytes, type BytesLabel, type StoreBytes } from '../values/bytes';
import { FanfoldError } from '../values/errors';
import { LIMITS } from '../values/limits';
import type { JsonObject } from '../values/value';
import type { Objects } from './objects';

const PIECE_BYTES = 2 * 2 ** 20;
/** Pieces are written while the next arrive. */
const WRITES_AT_ONCE = 2;
/** A reference travels through Temporal, so what a server can put into it is bounded. */
const LONGEST_LABEL = 1000;

export type BytesReference = {
  /** The key of the only piece, or else of the list of the pieces' keys. */
  content: string;
  pieces: number;
  bytes: number;
  sha256: string;
  contentType: string;
  name?: string;
};

export class StoredBytes extends Bytes {
  // Private to the runtime too, so that templates see only the fields that reports show.
  readonly #objects: Objects;
  readonly #reference: BytesReference;

  constructor(objects: Objects, reference: BytesReference) {
    super(reference.bytes, reference.contentType, reference.sha256);
    this.#objects = objects;
    this.#reference = reference;
  }

  get reference(): BytesReference {
    return this.#reference;
  }

  get name(): string | undefined {
    return this.#reference.name;
  }

  async *chunks(): AsyncIterable<Uint8Array> {
    const { content, pieces } = this.#reference;
    const keys = pieces === 1 ? [content] : (JSON.parse(await this.#objects.get(content)) as string[]);
    for (const key of keys) yield await this.#objects.getBytes(key);
  }

  mapText(convert: (text: string) => string): StoredBytes {
    return new StoredBytes(this.#objects, { ...this.#reference, ...mapLabel(this.#reference, convert) });
  }
}

export function mapLabel({ contentType, name }: BytesLabel, convert: (text: string) => string): BytesLabel {
  return { contentType: convert(contentType), ...(name !== undefined && { name: convert(name) }) };
}

export async function storeBytes(
  objects: Objects,
  ...[chunks, label]: Parameters<StoreBytes>
): ReturnType<StoreBytes> {
  const hash = createHash('sha256');
  const written: Promise<string>[] = [];
  let bytes = 0;
  for await (const piece of inPieces(chunks)) {
    if ((bytes += piece.length) > LIMITS.binaryBytes) {
      const limit = `${LIMITS.binaryBytes / 2 ** 20} MiB`;
      throw new FanfoldError('LIMIT', `the content is larger than the limit of ${limit} for bytes`);
    }
    hash.update(piece);
    written.push(objects.put(piece));
    // It is awaited later, when its turn comes.
    written.at(-1)!.catch(() => {});
    await written.at(-WRITES_AT_ONCE);
  }
  const keys = await Promise.all(written);
  return new StoredBytes(objects, {
    content: keys.length === 1 ? keys[0] : await objects.put(JSON.stringify(keys)),
    pieces: keys.length,
    bytes,
    sha256: hash.digest('hex'),
    ...mapLabel(label, (text) => (text.length > LONGEST_LABEL ? '' : text)),
  }) as StoredBytes & JsonObject;
}

/** Cuts at the same places however the content arrives, so that the same content is stored once. */
async function* inPieces(chunks: Parameters<StoreBytes>[0]): AsyncIterable<Buffer> {
  let parts: Uint8Array[] = [];
  let room = PIECE_BYTES;
  for await (let chunk of chunks) {
    while (chunk.length >= room) {
      yield Buffer.concat([...parts, chunk.subarray(0, room)]);
      [chunk, parts, room] = [chunk.subarray(room), [], PIECE_BYTES];
    }
    parts.push(chunk);
    room -= chunk.length;
  }
  if (room < PIECE_BYTES) yield Buffer.concat(parts);
}
