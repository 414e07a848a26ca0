import { useCallback, useEffect, useState } from 'react';
import { FanfoldError, messageOf, type Failure } from '../../values/errors';

type Query = Record<string, string | number | boolean | number[] | undefined>;

export function urlOf(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `/api/${path}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

async function request<T>(url: string, init?: RequestInit): Promise<T> {
  const response = await fetch(url, init).catch((cause: unknown) => {
    throw new FanfoldError('CONNECTION', 'The server does not answer. Is "fanfold ui" still running?', {
      cause,
    });
  });
  const body: unknown = await response.json();
  if (response.ok) return body as T;
  throw new FanfoldError((body as Failure).code, (body as Failure).message);
}

export function get<T>(path: string, query?: Query): Promise<T> {
  return request(urlOf(path, query));
}

export function post<T>(path: string, body: object): Promise<T> {
  const headers = { 'content-type': 'application/json' };
  return request(urlOf(path), { method: 'POST', headers, body: JSON.stringify(body) });
}

export interface Resource<T> {
  /** The latest answer, which stays while another is on its way or has failed. */
  data?: T;
  error?: string;
  /** What there is belongs to an earlier URL. */
  isStale: boolean;
  reload(): void;
}

/** Fetches a URL, and again each time that `againMs` gives a delay. */
export function useResource<T>(
  url: string,
  againMs?: (data: T | undefined) => number | undefined,
): Resource<T> {
  const [state, setState] = useState<{ url?: string; data?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  const reload = useCallback(() => setRound((count) => count + 1), []);

  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    request<T>(url, { signal }).then(
      (data) => signal.aborted || setState({ url, data }),
      (error: unknown) =>
        signal.aborted ||
        setState((old) => ({ url, data: old.url === url ? old.data : undefined, error: messageOf(error) })),
    );
    return () => leaving.abort();
  }, [url, round]);

  const delay = state.url === url ? againMs?.(state.data) : undefined;
  useEffect(() => {
    if (delay === undefined) return;
    const timer = setTimeout(reload, delay);
    return () => clearTimeout(timer);
  }, [state, delay, reload]);

  return { data: state.data, error: state.error, isStale: state.url !== url, reload };
}

export interface Action {
  isBusy: boolean;
  error?: Failure;
  run(work: () => Promise<unknown>): void;
  dismiss(): void;
}

/** Something that the user asks for, which takes a while and may be refused. */
export function useAction(): Action {
  const [underWay, setUnderWay] = useState(0);
  const [error, setError] = useState<Failure>();
  const run = useCallback((work: () => Promise<unknown>) => {
    setError(undefined);
    setUnderWay((count) => count + 1);
    work()
      .catch((cause: Failure) => setError({ code: cause.code, message: messageOf(cause) }))
      .finally(() => setUnderWay((count) => count - 1));
  }, []);
  return { isBusy: underWay > 0, error, run, dismiss: () => setError(undefined) };
}
