import { isDeepStrictEqual } from 'node:util';
import { firstCheckpoint } from '../loop/checkpoint';
import type { Covered } from '../coverage';
import type { Origin, Source } from '../loop/loop-record';
import type { LoopNode } from '../plan';
import type { Item, Scope } from '../run';
import { CheckpointWriter } from '../log/checkpoint-writer';
import { Repairs } from '../log/repair';
import { SourceReader, itemFrom } from '../log/source-reader';
import type { CarriedItem } from '../../protocol/state';
import { materialize, pagesOf, sliceList } from '../../platform/values/collection';
import type { List, Value } from '../../platform/values/value';
import type { Job } from './job';
import { identify } from './per-item';
import type { Reopened } from './reopen';

/**
 * Puts the items that earlier runs left ahead of a loop's source, each with a record of what its steps have done.
 * The source's items with the same key move up to take its place. `limit` cuts the two together.
 */
export async function carryInto(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  { fresh, carried, limit = Infinity }: { fresh: Source; carried: List; limit?: number },
): Promise<Reopened> {
  const { store } = job.services;
  const carriedPages = (): AsyncIterable<CarriedItem[]> => pagesOf(carried) as AsyncIterable<never>;
  const newer = new Map<string, number[]>();
  let keyed = fresh.keyed;
  for await (const page of carriedPages()) {
    for (const { key, member } of page) {
      newer.set(key, []);
      if (member !== undefined) keyed = true;
    }
  }
  const moved = new Set<number>();
  for await (const page of itemPages(fresh)) {
    for (const item of page) {
      await identify(job, loop, scope, item, fresh.items.length);
      if (!item.fault && newer.get(item.key!)?.push(item.index)) moved.add(item.index);
    }
  }

  const start = firstCheckpoint();
  const writer = await CheckpointWriter.open(store, loop, job.recording(loop), start);
  // The pipeline, its input and the state may all have changed. A step keeps its key only if its request has not.
  const repairs = new Repairs({ corrected: true });
  const origins: (Origin | null)[] = [];
  const committed: Record<string, Covered> = {};

  /** Gives the items that stand for a carried one. That which runs first goes on from its record. */
  async function succeed(earlier: CarriedItem, successors: Item[]): Promise<Item[]> {
    const { key, value, member, origin, error, steps } = earlier;
    const items = successors.length ? successors : [{ index: 0, value, key: member }];
    const heir = loop.policy.onDuplicate === 'keepLast' ? items.at(-1)! : items[0];
    for (const item of items) {
      const index = origins.push(item === heir ? origin : null) - 1;
      if (item !== heir || index >= limit) continue;
      const record = { index, attempts: 1, durationMs: 0, runs: [], error, steps };
      const marked = repairs.stepsFor(loop, record, true);
      if (marked) writer.add({ index, key, value: null, steps: marked });
      // The rows of a newer item are new rows.
      if (earlier.committed && isDeepStrictEqual(await materialize(value), await materialize(item.value)))
        addCommits(committed, earlier.committed, index);
    }
    return items;
  }

  const elementOf = ({ key, value }: Item): Value => (keyed ? [key ?? '', value] : value);
  async function* elements(): AsyncIterable<Value[]> {
    const reader = new SourceReader(fresh);
    for await (const page of carriedPages()) {
      const found = new Map<number, Item>();
      for (const index of page.flatMap(({ key }) => newer.get(key)!).sort((a, b) => a - b))
        found.set(index, (await reader.at(index))!);
      for (const earlier of page) {
        const successors = newer.get(earlier.key)!.map((index) => found.get(index)!);
        yield (await succeed(earlier, successors)).map(elementOf);
      }
      await writer.checkpoint(start.fold, start.pace);
    }
    for await (const page of itemPages(fresh))
      yield page.filter(({ index }) => !moved.has(index)).map(elementOf);
  }

  const all = await store.collect(elements());
  const items = await store.collect(pagesOf(sliceList(all, 0, limit)));
  const isCut = limit < all.length || undefined;
  return {
    source: { items, keyed, isCut, carried: { origins: await store.collect([origins]), committed } },
    checkpoint: await writer.checkpoint(start.fold, start.pace, { final: true }),
  };
}

async function* itemPages(source: Source): AsyncIterable<Item[]> {
  let index = 0;
  for await (const page of pagesOf(source.items))
    yield page.map((element) => itemFrom(source, index++, element));
}

/** Adds what one item has committed, under the index that it has now. */
function addCommits(all: Record<string, Covered>, own: Record<string, Covered>, index: number): void {
  for (const [consumer, covered] of Object.entries(own)) {
    const ranges = (all[consumer] ??= {});
    for (const [prefix, inner] of Object.entries(covered)) {
      if (prefix) ranges[prefix.replace(/^0/, `${index}`)] = inner;
      else (ranges[''] ??= []).push([index, index + 1]);
    }
  }
}
