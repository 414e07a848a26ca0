// A hash table from text to text, in shared memory. It takes no room on the heap, and script threads read it in place.

/** Plain data, which can be posted to a thread without being copied. */
export interface KeyIndex {
  /** Entries never straddle blocks. Each is its key and its value, as UTF-8. */
  blocks: Uint8Array[];
  /** For each entry: its block, its start, and the ends of its key and of its value. */
  entries: Uint32Array;
  /** Open addressing, as pairs of a hash and an entry's number plus one. */
  slots: Uint32Array;
}

const FIELDS = 4;
const FIRST_BLOCK_BYTES = 2 ** 14;
const LARGEST_BLOCK_BYTES = 2 ** 24;
const MOST_BYTES_PER_CHARACTER = 3;

const shared = (length: number): Uint32Array => new Uint32Array(new SharedArrayBuffer(4 * length));

/** FNV-1a, with its high bits mixed into the low ones that choose a slot. */
function hashOf(key: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return (hash ^ (hash >>> 15)) >>> 0;
}

function textAt({ blocks, entries }: KeyIndex, entry: number, field: 1 | 2): string {
  const at = entry * FIELDS;
  // A Buffer arrives in another thread as a plain array of bytes.
  const block = blocks[entries[at]];
  if (!Buffer.isBuffer(block)) blocks[entries[at]] = Buffer.from(block.buffer);
  return (blocks[entries[at]] as Buffer).toString('utf8', entries[at + field], entries[at + field + 1]);
}

export const sizeOf = (index: KeyIndex): number => index.entries.length / FIELDS;
export const keyAt = (index: KeyIndex, entry: number): string => textAt(index, entry, 1);
export const valueAt = (index: KeyIndex, entry: number): string => textAt(index, entry, 2);

/** The slot that has the key, or else the free one where it belongs. */
function slotFor(index: KeyIndex, key: string, hash: number): number {
  const { slots } = index;
  const mask = slots.length - 2;
  let slot = (hash << 1) & mask;
  while (slots[slot + 1] && (slots[slot] !== hash || keyAt(index, slots[slot + 1] - 1) !== key))
    slot = (slot + 2) & mask;
  return slot;
}

/** The number of the key's entry, or -1. */
export function entryOf(index: KeyIndex, key: string): number {
  return index.slots[slotFor(index, key, hashOf(key)) + 1] - 1;
}

export class KeyIndexWriter {
  readonly index: KeyIndex;
  count = 0;
  private block = Buffer.alloc(0) as Buffer;
  private used = 0;

  constructor(size: number) {
    this.index = {
      blocks: [],
      entries: shared(size * FIELDS),
      slots: shared(2 * 2 ** Math.ceil(Math.log2(1.5 * size + 1))),
    };
  }

  /** False if the key is there already. */
  add(key: string, value: string): boolean {
    const { blocks, entries, slots } = this.index;
    const hash = hashOf(key);
    const slot = slotFor(this.index, key, hash);
    if (slots[slot + 1]) return false;
    const most = MOST_BYTES_PER_CHARACTER * (key.length + value.length);
    if (this.used + most > this.block.length) {
      const usual = Math.min(LARGEST_BLOCK_BYTES, Math.max(FIRST_BLOCK_BYTES, 2 * this.block.length));
      blocks.push((this.block = Buffer.from(new SharedArrayBuffer(Math.max(most, usual)))));
      this.used = 0;
    }
    const at = this.count * FIELDS;
    entries[at] = blocks.length - 1;
    entries[at + 1] = this.used;
    entries[at + 2] = this.used += this.block.write(key, this.used);
    entries[at + 3] = this.used += this.block.write(value, this.used);
    slots[slot] = hash;
    slots[slot + 1] = ++this.count;
    return true;
  }
}
