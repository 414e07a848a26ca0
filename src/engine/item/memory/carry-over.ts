import { withSorters } from '../../../platform/store/sorter';
import { pagesOf, sliceList } from '../../../platform/values/collection';
import type { List, Value } from '../../../platform/values/value';
import { itemFrom } from '../../log/source-reader';
import type { Source } from '../../loop/loop-record';
import type { LoopNode } from '../../plan';
import type { CarriedItem, Item } from '../../run';
import type { Call } from '../call';
import { identify } from '../per-item';
import { Identities } from './identity';
import { rowOf, withRows } from './table';

const carriedPages = (carried: List): AsyncIterable<CarriedItem[]> =>
  pagesOf(carried) as AsyncIterable<never>;

/**
 * Puts the items that earlier runs left ahead of a loop's source. The source's items with the same key move up to take
 * their place. `limit` cuts the two together.
 */
export async function carriedFirst(
  { context: { job }, prepared, scope }: Call,
  fresh: Source,
  carried: List,
  limit = Infinity,
): Promise<Source> {
  const { store } = job.services;
  const newer = new Map<string, Item[]>();
  let keyed = fresh.keyed;
  for await (const page of carriedPages(carried)) {
    for (const { key, member } of page) {
      newer.set(key, []);
      if (member !== undefined) keyed = true;
    }
  }

  const elementOf = ({ key, value }: Pick<Item, 'key' | 'value'>): Value =>
    keyed ? [key ?? '', value] : value;
  async function* others(): AsyncIterable<Value[]> {
    let index = 0;
    for await (const page of pagesOf(fresh.items)) {
      const staying: Value[] = [];
      for (const item of page.map((element) => itemFrom(fresh, index++, element))) {
        const identified = { ...item };
        await identify(job, prepared.node as LoopNode, scope, identified, fresh.items.length);
        if (identified.fault || !newer.get(identified.key!)?.push(item)) staying.push(elementOf(item));
      }
      yield staying;
    }
  }
  const rest = await store.collect(others());
  async function* all(): AsyncIterable<Value[]> {
    for await (const page of carriedPages(carried))
      yield page.flatMap(({ key, member, value }) =>
        (newer.get(key)!.length ? newer.get(key)! : [{ key: member, value }]).map(elementOf),
      );
    yield* pagesOf(rest);
  }
  const whole = await store.collect(all());
  if (whole.length <= limit) return { items: whole, keyed };
  return { items: await store.collect(pagesOf(sliceList(whole, 0, limit))), keyed, isCut: true };
}

/** The carried items as a table, to be joined with that source. */
export function tableOfCarried(
  { context: { job }, prepared, scope }: Call,
  carried: List,
): Promise<string | undefined> {
  const { store } = job.services;
  const identities = new Identities(job, prepared.node as LoopNode, scope, carried.length);
  return withSorters(store.objects.codec, async (sorter) => {
    const rows = sorter();
    for await (const page of carriedPages(carried)) {
      for (const { key, ...unfinished } of page) {
        const identity = await identities.of({ index: 0, key: unfinished.member, value: unfinished.value });
        if (identity) await rows.add(await rowOf(store, identity.id, identity.version, { key, unfinished }));
      }
    }
    return withRows(store, undefined, rows.sorted());
  });
}
