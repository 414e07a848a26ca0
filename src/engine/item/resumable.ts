import type { Store } from '../../platform/store/store';
import type { Json, List, Value } from '../../platform/values/value';
import type { Secrets } from './secrets';

export type CursorPages<Cursor> = (
  cursor: Cursor | undefined,
) => AsyncIterable<{ items: Value[]; cursor: Cursor }>;

/** One key, which the next attempt of an activity can read after a crash. */
export interface Bookmark {
  readonly key: string | undefined;
  save(key: string): Promise<void>;
}

/** Each saved page names the one before it, so that the bookmark is one key however many there are. */
interface SavedPage {
  previous?: string;
  items: Value[];
  cursor: Json;
}

export async function collectResumable<Cursor extends Json>(
  store: Store,
  secrets: Secrets,
  bookmark: Bookmark | undefined,
  pages: CursorPages<Cursor>,
  screen: (page: Value[]) => Value[],
): Promise<List> {
  async function* gather(): AsyncIterable<Value[]> {
    const saved: string[] = [];
    for (let key = bookmark?.key; key; key = (await store.read<SavedPage>(key)).previous) saved.push(key);

    // A cursor that cannot be read, since a secret has changed, means starting again.
    const cursor = saved.length
      ? (secrets.reveal((await store.read<SavedPage>(saved[0])).cursor) as Cursor | undefined)
      : undefined;
    let previous: string | undefined = cursor === undefined ? undefined : saved[0];
    if (previous) for (const key of saved.toReversed()) yield (await store.read<SavedPage>(key)).items;

    for await (const page of pages(cursor)) {
      const items = screen(page.items);
      if (bookmark) {
        previous = await store.write({ previous, items, cursor: secrets.conceal(page.cursor) });
        await bookmark.save(previous);
      }
      yield items;
    }
  }
  return store.collect(gather());
}
