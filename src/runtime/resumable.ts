import type { Json, List, Value } from '../values/value';
import type { Services } from './services';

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
  { store, secrets }: Services,
  bookmark: Bookmark | undefined,
  pages: CursorPages<Cursor>,
  screen: (page: Value[]) => Value[],
): Promise<List> {
  async function* gather(): AsyncIterable<Value[]> {
    const saved: string[] = [];
    for (let key = bookmark?.key; key; key = (await store.read<SavedPage>(key)).previous) saved.push(key);

    let cursor: Cursor | undefined;
    for (const key of saved.toReversed()) {
      const page = await store.read<SavedPage>(key);
      cursor = secrets.reveal(page.cursor) as Cursor;
      yield page.items;
    }
    for await (const page of pages(cursor)) {
      const items = screen(page.items);
      await bookmark?.save(
        await store.write({ previous: bookmark.key, items, cursor: secrets.conceal(page.cursor) }),
      );
      yield items;
    }
  }
  return store.collect(gather());
}
