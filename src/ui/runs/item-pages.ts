import type { ItemFilter, ItemLine, Run } from '../../client';
import { comparePaths } from '../../engine/live';
import type { Json } from '../../values/value';
import type { ItemPage, ItemRow } from '../api';

const PAGE_SIZE = 200;
/** A search answers after this long with what it has, so that the page can show its progress, or give it up. */
const SEARCH_SLICE_MS = 1000;
const LARGEST_ITEM = 4000;
const EXCERPT = 200;

export interface PageRequest extends Omit<ItemFilter, 'from' | 'index'> {
  /** The page starts at this item, or at the next that exists. */
  from?: number[];
  /** Only the items inside this outer one. */
  within?: number[];
  /** A part of the key, the error, or any value in the item. */
  text?: string;
}

/** One page of a node's items. It reads nothing before the place asked for, however long the loop is. */
export async function itemPage(
  run: Pick<Run, 'items'>,
  node: string,
  { from = [0], within = [], text = '', ...filter }: PageRequest,
): Promise<ItemPage> {
  const start = comparePaths(from, within) > 0 ? from : within;
  const wanted = text.toLowerCase();
  const rows: ItemRow[] = [];
  let stopAt: number | undefined;
  for await (const line of run.items(node, {
    ...filter,
    from: start[0],
    through: within[0] ?? filter.through,
  })) {
    const path = line.path ?? [line.index];
    if (comparePaths(path, start) < 0) continue;
    if (within.some((index, depth) => path[depth] !== index)) break;
    if (rows.length === PAGE_SIZE) return { rows, next: path };
    if (wanted && performance.now() > (stopAt ??= performance.now() + SEARCH_SLICE_MS))
      return { rows, next: path };
    if (!wanted || [line.key, line.error, line.item].some((part) => holds(part, wanted)))
      rows.push(rowOf(line, path));
  }
  return { rows };
}

function holds(value: Json | undefined, text: string): boolean {
  if (value === undefined || value === null) return false;
  if (typeof value === 'object') return Object.values(value).some((member) => holds(member, text));
  return String(value).toLowerCase().includes(text);
}

function rowOf({ item, output, ...line }: ItemLine, path: number[]): ItemRow {
  const json = JSON.stringify(item) ?? '';
  return json.length > LARGEST_ITEM
    ? { ...line, path, excerpt: json.slice(0, EXCERPT) }
    : { ...line, path, item };
}
