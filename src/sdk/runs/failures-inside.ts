import { allNodes } from '../../engine/plan';
import type { RunRecord } from './history/record';
import { itemRef } from './item-ref';
import { itemLines } from './items';
import type { ItemFilter, ItemLine } from './item-lines';

const pathOf = ({ path, index }: ItemLine): number[] => path ?? [index];

/** `itemLines`, with the filter's `inside`. Inner and outer lines come in one order, so each is read once. */
export async function* linesWithInside(
  record: RunRecord,
  name: string,
  filter: ItemFilter,
): AsyncIterable<ItemLine> {
  const node = filter.inside && !filter.asStep && record.history.compiled && record.pathTo(name).at(-1)!;
  const loops =
    node && node.kind === 'loop' ? [...allNodes(node.body)].filter(({ kind }) => kind === 'loop') : [];
  if (!loops.length) return yield* itemLines(record, name, filter);

  const { status, code, from, through, ...rest } = filter;
  const wantsFailures = status === 'failed' || (status === undefined && code !== undefined);
  const readers = loops.map((loop) =>
    readerOf(itemLines(record, loop.name, { status: 'failed', code, from, through })),
  );
  for await (const line of itemLines(
    record,
    name,
    wantsFailures ? { ...rest, from, through, withItems: true } : filter,
  )) {
    let [failedInside, first]: [number, ItemLine?] = [0];
    for (const read of readers) {
      for await (const inner of read(pathOf(line)))
        [failedInside, first] = [failedInside + 1, first ?? inner];
    }
    const hasFailed = line.status === 'failed' && line.code === (code ?? line.code);
    if (wantsFailures && !hasFailed && !first) continue;
    if (!first || hasFailed) yield line;
    else
      yield {
        ...line,
        failedInside,
        itemRef: itemRef(record.history.runId, name, pathOf(line).join('.')),
        code: first.code,
        error: `Item ${pathOf(first).join('.')}: ${first.error}`,
      };
  }
}

/** Gives the lines inside an outer item, and passes over those before it. */
function readerOf(lines: AsyncIterable<ItemLine>): (outer: number[]) => AsyncIterable<ItemLine> {
  const iterator = lines[Symbol.asyncIterator]();
  let next: IteratorResult<ItemLine, unknown> | undefined;
  return async function* (outer) {
    for (next ??= await iterator.next(); !next.done; next = await iterator.next()) {
      const path = pathOf(next.value);
      const differs = outer.findIndex((index, depth) => index !== path[depth]);
      if (differs < 0) yield next.value;
      else if (path[differs] > outer[differs]) return;
    }
  };
}
