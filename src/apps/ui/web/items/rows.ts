import { useEffect, useState } from 'react';
import { messageOf, type Failure } from '../../../../platform/values/errors';
import type { ItemPage, ItemRow } from '../../api';
import { get, urlOf, useResource, type Query } from '../requests';

const REFRESH_MS = 2000;
const BLOCK = 60;

/** What a table scrolls through. */
export interface Rows {
  count: number;
  /** Those that are at hand, from which the columns are taken. */
  loaded: ItemRow[];
  /** Null for an item that has not ended or was not started, and undefined for one that is on its way. */
  at(position: number): ItemRow | null | undefined;
  /** Where a search has come to, while there may be more. */
  next?: number[];
  error?: string;
}

/** All the items of an outermost loop. A row's position is its index, so only those in view are ever read. */
export function useAllRows(query: Query, total: number, top: number, isOpen: boolean): Rows {
  const from = Math.max(0, Math.floor(top / BLOCK) - 1) * BLOCK;
  const through = from + 3 * BLOCK;
  // `isOpen` is in the URL so that the rows are read once more when the run ends.
  const { data, error, isStale } = useResource<ItemPage>(
    urlOf('run/items', { ...query, from, through, isOpen }),
    (page) => (isOpen || !page ? REFRESH_MS : undefined),
  );
  const cutShort = useResource<ItemPage>(
    isOpen ? undefined : urlOf('run/items', { ...query, from, through, status: 'interrupted' }),
    (page) => (page ? undefined : REFRESH_MS),
  );
  const isKnown = !isStale && !error && (isOpen || (!cutShort.isStale && !cutShort.error));
  const loaded = [...(cutShort.data?.rows ?? []), ...(data?.rows ?? [])];
  const byIndex = new Map(loaded.map((row) => [row.index, row]));
  return {
    count: total,
    loaded,
    error,
    at: (index) => byIndex.get(index) ?? (isKnown ? null : undefined),
  };
}

interface Found extends ItemPage {
  url: string;
  /** Which reading of the same search they are from. */
  reading: string;
  error?: string;
}

/** The items that a filter finds, read page by page as far as the table has scrolled. */
export function useFoundRows(query: Query, top: number, isOpen: boolean): Rows {
  const url = urlOf('run/items', query);
  const [round, setRound] = useState(0);
  const reading = `${round} ${isOpen}`;
  const wanted = (Math.floor(top / BLOCK) + 2) * BLOCK;
  const [held, setHeld] = useState<Found>();
  const found = held?.url === url ? held : undefined;

  useEffect(() => {
    const leaving = new AbortController();
    // A second reading takes the place of the first only once it has come as far.
    const isAgain = found !== undefined && found.reading !== reading;
    let { rows, next }: ItemPage = found && !isAgain ? found : { rows: [], next: [0] };
    async function read(): Promise<void> {
      while (next && rows.length < wanted) {
        const page = await get<ItemPage>('run/items', { ...query, from: next.join('.') }, leaving.signal);
        [rows, next] = [[...rows, ...page.rows], page.next];
        if (!isAgain || !next || rows.length >= wanted) setHeld({ url, reading, rows, next });
      }
    }
    let timer: number | undefined;
    let wasUnanswered = false;
    read()
      .catch((error: Failure) => {
        wasUnanswered = error.code === 'CONNECTION';
        if (!leaving.signal.aborted) setHeld({ url, reading, rows, error: messageOf(error) });
      })
      .finally(() => {
        if ((isOpen || wasUnanswered) && !leaving.signal.aborted)
          timer = window.setTimeout(() => setRound(round + 1), REFRESH_MS);
      });
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [url, reading, wanted]);

  const { rows = [], error } = found ?? {};
  return {
    count: rows.length,
    loaded: rows,
    error,
    next: found ? found.next : [0],
    at: (position) => rows[position],
  };
}
