import { LIMITS } from '../../platform/values/limits';

/** The levels that the document's own structure puts around a value, in the deepest loop. */
const STRUCTURE_DEPTH = 2 * (LIMITS.loopDepth + 3);

export const TOO_LARGE = `larger than the limit of ${LIMITS.pipelineBytes / 2 ** 20} MiB`;
export const TOO_DEEP = `nested deeper than the limit of ${LIMITS.valueDepth} levels`;

/**
 * The limit that a value exceeds, if any. It counts no more bytes than any text of the value would have,
 * and gives up at the limit, so a value that shares its parts or contains itself is refused quickly.
 */
export function exceededLimit(document: unknown): string | undefined {
  let bytes = 0;
  const visit = (value: unknown, depth: number): string | undefined => {
    bytes += typeof value === 'string' ? value.length || 1 : 1;
    if (bytes > LIMITS.pipelineBytes) return TOO_LARGE;
    if (typeof value !== 'object' || value === null) return undefined;
    if (depth >= LIMITS.valueDepth + STRUCTURE_DEPTH) return TOO_DEEP;
    for (const [key, member] of Object.entries(value)) {
      if (!Array.isArray(value)) bytes += key.length;
      const exceeded = visit(member, depth + 1);
      if (exceeded) return exceeded;
    }
  };
  return visit(document, 0);
}
