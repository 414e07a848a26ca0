import type { ItemFilter, ItemLine, Run } from '../../../sdk/client';
import { comparePaths } from '../../../engine/loop/live';
import type { ItemPage, ItemRow } from '../api';

const PAGE_SIZE = 200;
/** A search answers after this long with what it has, so that the page can show its progress, or give it up. */
const SEARCH_SLICE_MS = 1000;
/** It looks at the clock after so many items of the outermost loop, and then after twice as many. */
const FIRST_STRETCH = 2000;
const LARGEST_ITEM = 4000;
const EXCERPT = 200;

export interface PageRequest extends Omit<ItemFilter, 'from' | 'index'> {
  /** The page starts at this item, or at the next that exists. */
  from?: number[];
  /** Only the items inside this outer one. */
  within?: number[];
}

/** One page of a node's items. It reads nothing before the place asked for, however long the loop is. */
export async function itemPage(
  run: Pick<Run, 'items'>,
  node: string,
  { from = [0], within = [], through = Infinity, ...filter }: PageRequest,
): Promise<ItemPage> {
  const start = comparePaths(from, within) > 0 ? from : within;
  const last = within[0] ?? through;
  const isSliced = last < Infinity && (filter.text ?? filter.where) !== undefined;
  const stopAt = performance.now() + SEARCH_SLICE_MS;
  const rows: ItemRow[] = [];
  for (let first = start[0], stretch = isSliced ? FIRST_STRETCH : Infinity; first <= last; stretch *= 2) {
    const end = Math.min(last, first + stretch);
    for await (const line of run.items(node, {
      ...filter,
      withItems: true,
      inside: true,
      from: first,
      through: end,
    })) {
      const path = line.path ?? [line.index];
      if (comparePaths(path, start) < 0) continue;
      if (within.some((index, depth) => path[depth] !== index)) return { rows };
      if (rows.length === PAGE_SIZE) return { rows, next: path };
      rows.push(rowOf(line, path));
    }
    if (end === last) break;
    first = end + 1;
    if (performance.now() > stopAt) return { rows, next: [first] };
  }
  return { rows };
}

function rowOf({ item, output, ...line }: ItemLine, path: number[]): ItemRow {
  const json = JSON.stringify(item) ?? '';
  return json.length > LARGEST_ITEM
    ? { ...line, path, excerpt: json.slice(0, EXCERPT) }
    : { ...line, path, item };
}
