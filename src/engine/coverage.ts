/** By the path of the enclosing items, joined with slashes: ranges of indexes, in order, their ends excluded. */
export type Covered = Record<string, [number, number][]>;

/** A set of items, each given by its path of indexes. An item covers those of its inner loops. */
export class Coverage {
  readonly ranges: Covered = {};

  constructor(...parts: Covered[]) {
    for (const [prefix, ranges] of parts.flatMap(Object.entries<Covered[string]>)) {
      this.ranges[prefix] = (this.ranges[prefix] ?? []).concat(ranges).sort((a, b) => a[0] - b[0]);
    }
  }

  /** Add paths in order, and none that is covered already. */
  add(path: number[]): void {
    const index = path[path.length - 1];
    const ranges = (this.ranges[path.slice(0, -1).join('/')] ??= []);
    const last = ranges[ranges.length - 1];
    if (last && last[1] >= index) last[1] = index + 1;
    else ranges.push([index, index + 1]);
  }

  has(path: number[]): boolean {
    return path.some((index, depth) => includes(this.ranges[path.slice(0, depth).join('/')], index));
  }
}

function includes(ranges: Covered[string] | undefined, index: number): boolean {
  for (let [low, high] = [0, ranges?.length ?? 0]; low < high;) {
    const middle = (low + high) >> 1;
    const [start, end] = ranges![middle];
    if (index < start) high = middle;
    else if (index >= end) low = middle + 1;
    else return true;
  }
  return false;
}
