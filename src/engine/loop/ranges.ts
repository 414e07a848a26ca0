/** Consecutive indexes, the end excluded. A list of them is in order, and none overlaps another. */
export type Range = [from: number, to: number];
type Ranges = readonly (readonly [from: number, to: number, ...rest: unknown[]])[];

export function countIn(ranges: Ranges): number {
  return ranges.reduce((count, [from, to]) => count + to - from, 0);
}

export function includes(ranges: Ranges, index: number): boolean {
  const range = ranges[firstEndingAfter(ranges, index)];
  return range !== undefined && range[0] <= index;
}

/** The position of the first range that holds the index or lies past it. */
export function firstEndingAfter(ranges: Ranges, index: number): number {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ranges[middle][1] > index) high = middle;
    else low = middle + 1;
  }
  return low;
}

export function union(...lists: Ranges[]): Range[] {
  const united: Range[] = [];
  for (const [from, to] of lists.flat().sort((a, b) => a[0] - b[0])) {
    const last = united.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else if (from < to) united.push([from, to]);
  }
  return united;
}

export function subtract(ranges: Ranges, taken: Ranges): Range[] {
  const left: Range[] = [];
  for (const [start, end] of ranges) {
    let from = start;
    for (let at = firstEndingAfter(taken, from); at < taken.length && taken[at][0] < end; at++) {
      if (from < taken[at][0]) left.push([from, taken[at][0]]);
      from = taken[at][1];
    }
    if (from < end) left.push([from, end]);
  }
  return left;
}

/** The lowest `count` indexes. */
export function lowest(ranges: Ranges, count: number): Range[] {
  const taken: Range[] = [];
  let left = count;
  for (const [from, to] of ranges) {
    if (left <= 0) break;
    taken.push([from, Math.min(to, from + left)]);
    left -= to - from;
  }
  return taken;
}

export function toRanges(indexes: Iterable<number>): Range[] {
  const ranges: Range[] = [];
  for (const index of Float64Array.from(indexes).sort()) {
    const last = ranges.at(-1);
    if (last && index <= last[1]) last[1] = index + 1;
    else ranges.push([index, index + 1]);
  }
  return ranges;
}

/** For indexes that come in order. */
export function append(ranges: Range[], index: number): void {
  const last = ranges.at(-1);
  if (last?.[1] === index) last[1]++;
  else ranges.push([index, index + 1]);
}
