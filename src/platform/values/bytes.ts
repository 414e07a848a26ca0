import { Opaque } from './opaque';
import type { JsonObject } from './value';

/** What bytes came with. */
export interface BytesLabel {
  contentType: string;
  /** A file's name, without its folder. */
  name?: string;
}

/** Streams bytes into the value store. Fails as `LIMIT` beyond `LIMITS.binaryBytes`. */
export type StoreBytes = (
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  label: BytesLabel,
) => Promise<Bytes & JsonObject>;

/** Binary content, which is never in memory as a whole. Its own fields are those that templates and reports see. */
export abstract class Bytes extends Opaque {
  readonly binary = true;

  constructor(
    /** How many. */
    readonly bytes: number,
    readonly contentType: string,
    readonly sha256: string,
  ) {
    super();
  }

  get type(): 'bytes' {
    return 'bytes';
  }

  abstract get name(): string | undefined;

  /** The content. It can be read any number of times. */
  abstract chunks(): AsyncIterable<Uint8Array>;

  protected shown(): JsonObject {
    const { binary, bytes, contentType, sha256 } = this;
    return { binary, bytes, contentType, sha256 };
  }
}
