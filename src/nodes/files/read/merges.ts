import { fitsHeap } from '../../../platform/system/heap';
import { tooLargeForMemory } from '../errors';
import type { XmlParts } from './xml-parts';

const MERGE =
  /<(?:[\w.-]+:)?mergeCell\s[^<>]*?\bref\s*=\s*["']\$?([A-Z]+)\$?(\d+):\$?([A-Z]+)\$?(\d+)["'][^<>]*>/g;
const LONGEST_TAG = 1000;
const RANGE_BYTES = 64;

interface Range {
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** 0 for `A7`, 26 for `AA7`. */
export function columnOf(address: string): number {
  let column = 0;
  for (let at = 0; address[at] >= 'A'; at++) column = column * 26 + (address.charCodeAt(at) & 31);
  return column - 1;
}

/** The merged cells of a sheet. */
export class Merges {
  /** The ranges that reach into the current row. */
  private open: Range[] = [];

  /** `later` has the topmost range last. */
  private constructor(private readonly later: Range[]) {}

  /** A sheet lists them after its rows. Searching its text for them is much quicker than parsing it twice. */
  static async of(parts: XmlParts, sheet: string, path: string): Promise<Merges> {
    const ranges: Range[] = [];
    let rest = '';
    for await (const piece of parts.textOf(sheet)) {
      const text = rest + piece;
      const unended = text.lastIndexOf('<') > text.lastIndexOf('>') ? text.lastIndexOf('<') : text.length;
      rest = text.slice(unended, unended + LONGEST_TAG);
      if (!text.includes('mergeCell')) continue;
      for (const [, left, top, right, bottom] of text.matchAll(MERGE))
        ranges.push({
          top: Number(top),
          bottom: Number(bottom),
          left: columnOf(left),
          right: columnOf(right),
        });
      if (!fitsHeap(ranges.length * RANGE_BYTES)) throw tooLargeForMemory(path, 'its merged cells');
    }
    return new Merges(ranges.sort((a, b) => b.top - a.top));
  }

  /** Rows must come from the top down. */
  enterRow(line: number): void {
    if (this.open.length) this.open = this.open.filter(({ bottom }) => bottom >= line);
    while (this.later.length && this.later.at(-1)!.top <= line) this.open.push(this.later.pop()!);
  }

  /** Whether this cell is in a merged one, and is not the first there, which has its value. */
  covers(line: number, column: number): boolean {
    return this.open.some(
      ({ top, bottom, left, right }) =>
        line <= bottom && column >= left && column <= right && (line > top || column > left),
    );
  }
}
