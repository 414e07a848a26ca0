const BLOCK = 4096;
/** A module that has just started has written nothing beyond this. */
const STARTUP_BYTES = 16 * 1024 * 1024;
/** Static variables that are still zero look like the unused stack that follows them. */
const STATIC_MARGIN = 64 * 1024;

/**
 * Saves the state of an Emscripten module that has just started, and gives a function that puts it back.
 *
 * Its memory holds static data, a stack of some megabytes, and then the heap. The stack is empty between calls,
 * and the allocator's own state is static, so the two ends are all that there is to save.
 */
export function takeSnapshot(buffer: ArrayBuffer): () => void {
  const memory = Buffer.from(buffer);
  const zeros = Buffer.alloc(BLOCK);
  let stack = { start: 0, end: 0 };
  let heapEnd = 0;
  for (let at = 0; at < STARTUP_BYTES; at += BLOCK) {
    if (zeros.equals(memory.subarray(at, at + BLOCK))) continue;
    if (at - heapEnd > stack.end - stack.start) stack = { start: heapEnd, end: at };
    heapEnd = at + BLOCK;
  }
  const statics = Buffer.from(memory.subarray(0, stack.start + STATIC_MARGIN));
  const heap = Buffer.from(memory.subarray(stack.end, heapEnd));
  return () => {
    memory.set(statics);
    memory.set(heap, stack.end);
  };
}
