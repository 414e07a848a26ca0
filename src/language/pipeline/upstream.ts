import { siblingsOf, type Draft } from './draft';
import { isInFinally } from './finally';

/** Answers which nodes have ended by the time that a node starts. */
export class Upstream {
  /** For each node, a bit for every node of its scope that it waits for, however indirectly. */
  private readonly masks = new Map<Draft, bigint>();

  constructor(private readonly all: Draft[]) {}

  /** That takes in what is upstream of the loops around `reader`, and what is inside an upstream loop. */
  has(reader: Draft, target: Draft): boolean {
    // All the run has ended before `finally` begins.
    if (isInFinally(reader) !== isInFinally(target)) return isInFinally(reader);
    const [near, far] = siblingsOf(reader, target) ?? [];
    return near !== undefined && far!.index >= 0 && ((this.maskOf(near) >> BigInt(far!.index)) & 1n) === 1n;
  }

  /** Those that have an output, which a For-Each does not. */
  of(reader: Draft): Draft[] {
    return this.all.filter((target) => target.kind !== 'loop' && this.has(reader, target));
  }

  private maskOf(draft: Draft): bigint {
    let mask = this.masks.get(draft);
    if (mask === undefined) {
      mask = 0n;
      for (const { from } of draft.edges) mask |= this.maskOf(from) | (1n << BigInt(from.index));
      this.masks.set(draft, mask);
    }
    return mask;
  }
}
