import { createHash } from 'node:crypto';
import { Bytes, type BytesLabel, type StoreBytes } from '../values/bytes';
import { mapLabel, type BytesReference, type StoredBytes } from './stored-bytes';

/** Up to this size, content is written into the value that has it, which saves the store an object. */
const INLINE_BYTES = 4096;

export type InlineBytes = { base64: string; bytes: number; contentType: string; name?: string };

/** Bytes that are in memory anyway. They reach the store only if a value that has them does. */
export class HeldBytes extends Bytes {
  readonly #content: Buffer;
  readonly #label: BytesLabel;

  constructor(content: Buffer, { contentType, name }: BytesLabel) {
    super(content.length, contentType, createHash('sha256').update(content).digest('hex'));
    this.#content = content;
    this.#label = { contentType, name };
  }

  static from(inline: InlineBytes): HeldBytes {
    return new HeldBytes(Buffer.from(inline.base64, 'base64'), inline);
  }

  get name(): string | undefined {
    return this.#label.name;
  }

  async *chunks(): AsyncIterable<Uint8Array> {
    yield this.#content;
  }

  mapText(convert: (text: string) => string): HeldBytes {
    return new HeldBytes(this.#content, mapLabel(this.#label, convert));
  }

  async reference(storeBytes: StoreBytes): Promise<InlineBytes | BytesReference> {
    const { bytes } = this;
    if (bytes <= INLINE_BYTES) return { base64: this.#content.toString('base64'), bytes, ...this.#label };
    return ((await storeBytes([this.#content], this.#label)) as Bytes as StoredBytes).reference;
  }
}
