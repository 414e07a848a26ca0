import type { Shelf } from './shelf';

/** Where the value store keeps its bytes. A key is the SHA-256 of the bytes, in hex. */
export interface Driver {
  /** The directory or URL, for messages. */
  readonly location: string;
  /** Atomic and durable. Afterwards its `modifiedAt`, which pruning goes by, is at most half a minute ago. */
  put(key: string, content: Buffer): Promise<void>;
  /** Undefined if there is no such key. */
  get(key: string): Promise<Buffer | undefined>;
  list(): AsyncIterable<StoredObject>;
  stat(key: string): Promise<StoredObject | undefined>;
  delete(key: string): Promise<void>;
  close(): void;
  /** Absent from a store that outlives no run. */
  readonly shelf?: Shelf;
}

export interface StoredObject {
  key: string;
  bytes: number;
  modifiedAt: Date;
}

/** A store's folder or prefix may hold other things, which `list` leaves out. */
export function isKey(name: string): boolean {
  return /^[0-9a-f]{64}$/.test(name);
}
