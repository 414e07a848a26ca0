import { getHeapStatistics } from 'node:v8';

/** About what V8 takes for an object or an array, and for a member, beyond their text. */
const CONTAINER_BYTES = 64;
const MEMBER_BYTES = 24;
/** The part of the heap's limit that is for new objects, and holds nothing for long. */
const YOUNG_BYTES = 48 * 2 ** 20;
/** So little always fits, and is not worth a look at the heap. */
const SMALL_BYTES = 8 * 2 ** 20;

/** Whether this much can be put on the heap, with room left for a copy of it and for the other items. */
export function fitsHeap(bytes: number): boolean {
  if (bytes <= SMALL_BYTES) return true;
  const { heap_size_limit: limit, used_heap_size: used } = getHeapStatistics();
  return bytes <= (limit - YOUNG_BYTES - used) / 3;
}

/** Whether work that gathers values must stop now. V8 collects garbage well before this, and aborts not long after. */
export function isHeapNearlyFull(): boolean {
  const { heap_size_limit: limit, used_heap_size: used } = getHeapStatistics();
  return used > 0.8 * (limit - YOUNG_BYTES);
}

export const LARGER_HEAP = 'a larger heap with --max-old-space-size in NODE_OPTIONS';

/** Whether this JSON can be parsed at once. `{},` is three characters, and takes twenty times that. */
export function jsonFitsHeap(text: string): boolean {
  if (text.length * CONTAINER_BYTES <= SMALL_BYTES) return true;
  let bytes = text.length;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') inString = !inString;
    else if (inString) at += char === '\\' ? 1 : 0;
    else if (char === ',') bytes += MEMBER_BYTES;
    else if (char === '{' || char === '[') bytes += CONTAINER_BYTES;
  }
  return fitsHeap(bytes);
}
