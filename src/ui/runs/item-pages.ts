import type { ItemFilter, Run } from '../../client';
import { comparePaths } from '../../engine/live';
import type { ItemPage } from '../api';

const PAGE_SIZE = 20;
/** How much further back each look goes than the one before. */
const WIDENING = 8;

type Line = ItemPage['lines'][number];

export interface PageRequest {
  /** The page starts at this iteration, or at the next that exists. Past the last, it is the last page. */
  from?: number[];
  /** The page ends just before this iteration. */
  before?: number[];
  failedOnly?: boolean;
}

/** One page of a node's iterations. It reads only near the place asked for, however long the loop is. */
export async function itemPage(
  run: Pick<Run, 'items'>,
  node: string,
  total: number,
  { from = [0], before, failedOnly }: PageRequest,
): Promise<ItemPage> {
  async function* linesIn(range: ItemFilter): AsyncIterable<Line> {
    const filter: ItemFilter = { ...range, ...(failedOnly && { status: 'failed' }) };
    for await (const { item, output, ...line } of run.items(node, filter)) {
      yield { ...line, path: line.path ?? [line.index] };
    }
  }

  async function firstFrom(start: number[], most: number): Promise<Line[]> {
    const lines: Line[] = [];
    for await (const line of linesIn({ from: start[0] })) {
      if (comparePaths(line.path, start) >= 0 && lines.push(line) === most) break;
    }
    return lines;
  }

  /** The journal reads only forwards, so this looks back in ever wider windows. */
  async function lastBefore(end: number[], most: number): Promise<Line[]> {
    let lines: Line[] = [];
    let through = Math.min(end[0], total);
    for (let width = most + 1; through >= 0 && lines.length < most; width *= WIDENING) {
      const window: Line[] = [];
      for await (const line of linesIn({ from: Math.max(0, through - width + 1), through })) {
        if (comparePaths(line.path, end) >= 0) break;
        if (window.push(line) > most) window.shift();
      }
      lines = [...window, ...lines].slice(-most);
      through -= width;
    }
    return lines;
  }

  const cut = before ?? from;
  const later = await firstFrom(cut, before ? 1 : PAGE_SIZE + 1);
  if (before || !later.length) {
    const earlier = await lastBefore(cut, PAGE_SIZE + 1);
    const hasEarlier = earlier.length > PAGE_SIZE;
    return { lines: earlier.slice(-PAGE_SIZE), hasEarlier, hasLater: later.length > 0 };
  }
  const hasEarlier = (await lastBefore(cut, 1)).length > 0;
  return { lines: later.slice(0, PAGE_SIZE), hasEarlier, hasLater: later.length > PAGE_SIZE };
}
