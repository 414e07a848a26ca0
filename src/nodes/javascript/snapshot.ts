const BLOCK = 4096;
const ZEROS = Buffer.alloc(BLOCK);
/** A snapshot is of this much of the memory. */
const SCANNED_BYTES = 16 * 1024 * 1024;
/** A heap that has come this near to the end of that may go on beyond it. */
const HEAP_MARGIN = 4 * 1024 * 1024;
/** Static variables that are still zero look like the unused stack that follows them. */
const STATIC_MARGIN = 64 * 1024;

/** Puts a module's state back. */
export type Snapshot = () => void;

/**
 * Saves and restores the state of an Emscripten module, between calls.
 *
 * Its memory holds static data, a stack of some megabytes, and then the heap. The stack is empty between calls,
 * and the allocator's own state is static, so the two ends are all that there is to save.
 */
export class Snapshots {
  /** Goes back to how the module was when it had just started. */
  private readonly toStart: Snapshot;
  private readonly memory: Buffer;
  private readonly stack = { start: 0, end: 0 };
  private readonly firstHeapEnd: number;

  constructor(buffer: ArrayBuffer) {
    this.memory = Buffer.from(buffer);
    let end = 0;
    for (const at of this.usedBlocks(0)) {
      if (at - end > this.stack.end - this.stack.start) this.stack = { start: end, end: at };
      end = at + BLOCK;
    }
    this.firstHeapEnd = end;
    this.toStart = this.take(end);
  }

  /** Goes back to the start, does the work, and saves the state that it leaves, unless that is too large. */
  after(work: () => void): Snapshot | undefined {
    this.toStart();
    // What earlier calls left there would hide where the heap ends.
    for (const at of this.usedBlocks(this.firstHeapEnd)) this.memory.fill(0, at, at + BLOCK);
    work();
    const end = (this.usedBlocks(this.stack.end).at(-1) ?? 0) + BLOCK;
    return end < SCANNED_BYTES - HEAP_MARGIN ? this.take(end) : undefined;
  }

  private usedBlocks(from: number): number[] {
    const used: number[] = [];
    for (let at = from; at < SCANNED_BYTES; at += BLOCK)
      if (ZEROS.compare(this.memory, at, at + BLOCK)) used.push(at);
    return used;
  }

  private take(heapEnd: number): Snapshot {
    const { memory, stack } = this;
    const statics = Buffer.from(memory.subarray(0, stack.start + STATIC_MARGIN));
    const heap = Buffer.from(memory.subarray(stack.end, heapEnd));
    return () => {
      memory.set(statics);
      memory.set(heap, stack.end);
    };
  }
}
