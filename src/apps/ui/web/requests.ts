import { useCallback, useEffect, useRef, useState } from 'react';
import { FanfoldError, messageOf, type Failure } from '../../../platform/values/errors';

export type Query = Record<string, string | number | boolean | undefined>;

export function urlOf(path: string, query: Query = {}): string {
  const token = new URLSearchParams(location.search).get('token') ?? undefined;
  const given = Object.entries({ ...query, token }).filter(([, value]) => value !== undefined);
  return `/api/${path}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

async function request<T>(url: string, init?: RequestInit): Promise<T> {
  const unanswered = (cause: unknown): never => {
    throw new FanfoldError(
      'CONNECTION',
      'The server does not answer. Is "fanfold dev" or "fanfold ui" still running?',
      {
        cause,
      },
    );
  };
  const response = await fetch(url, init).catch(unanswered);
  const body: unknown = await response.json().catch(unanswered);
  if (response.ok) return body as T;
  throw new FanfoldError((body as Failure).code, (body as Failure).message);
}

export function get<T>(path: string, query?: Query, signal?: AbortSignal): Promise<T> {
  return request(urlOf(path, query), { signal });
}

export function post<T>(path: string, body: object, query?: Query): Promise<T> {
  const headers = { 'content-type': 'application/json' };
  return request(urlOf(path, query), { method: 'POST', headers, body: JSON.stringify(body) });
}

/** Posts what has an effect. If the reply is lost, it asks the server what came of it. */
export async function act<T>(path: string, body: object): Promise<T> {
  const name = { request: crypto.randomUUID() };
  const isLost = (error: unknown): boolean => (error as Failure).code === 'CONNECTION';
  try {
    return await post<T>(path, body, name).catch((error: Error) =>
      isLost(error) ? get<T>('outcome', name) : Promise.reject(error),
    );
  } catch (cause) {
    if (!isLost(cause)) throw cause;
    const message = 'The server did not answer, so it is not known whether that was done.';
    throw new FanfoldError('CONNECTION', message, { cause });
  }
}

/** Temporal may be away while the server is not, and a request then waits for it. */
const SILENCE_MS = 15_000;

export interface Resource<T> {
  /** The latest answer, which stays while another is on its way or has failed. */
  data?: T;
  error?: string;
  /** When `data` came. */
  answeredAt?: number;
  /** What there is belongs to an earlier URL. */
  isStale: boolean;
  reload(): void;
}

/** Fetches a URL, if there is one, and again each time that `againMs` gives a delay. */
export function useResource<T>(
  url: string | undefined,
  againMs?: (data: T | undefined) => number | undefined,
): Resource<T> {
  const [state, setState] = useState<Partial<Resource<T>> & { url?: string; isWaiting?: boolean }>({});
  const [round, setRound] = useState(0);
  const reload = useCallback(() => setRound((count) => count + 1), []);

  useEffect(() => {
    if (url === undefined) return;
    const leaving = new AbortController();
    const { signal } = leaving;
    const fail = (error: string, isWaiting = false): void =>
      setState((old) => ({ ...(old.url === url && old), url, error, isWaiting }));
    const timer = setTimeout(() => {
      if (againMs) fail('The server has not answered for a while. Temporal may be out of reach.', true);
    }, SILENCE_MS);
    request<T>(url, { signal })
      .then(
        (data) => signal.aborted || setState({ url, data, answeredAt: Date.now() }),
        (error: unknown) => signal.aborted || fail(messageOf(error)),
      )
      .finally(() => clearTimeout(timer));
    return () => leaving.abort();
  }, [url, round]);

  const delay =
    url !== undefined && state.url === url && !state.isWaiting ? againMs?.(state.data) : undefined;
  useEffect(() => {
    if (delay === undefined) return;
    const timer = setTimeout(reload, delay);
    return () => clearTimeout(timer);
  }, [state, delay, reload]);

  return { ...state, isStale: state.url !== url, reload };
}

/** A second click that comes within this time was made before the first one's effect could be seen. */
const LEAST_BUSY_MS = 1000;

export interface Action {
  error?: Failure;
  /** It does nothing while other work is under way. `name` tells which button asked. */
  run(work: () => Promise<unknown>, name?: string): void;
  /** The attributes of a button, which show that its work or another's is under way. */
  button(name?: string, isOff?: boolean): { disabled: boolean; 'aria-busy': boolean };
  dismiss(): void;
}

/** Something that the user asks for, which takes a while and may be refused. */
export function useAction(): Action {
  const [doing, setDoing] = useState<string>();
  const [error, setError] = useState<Failure>();
  const isBusy = useRef(false);
  const run = useCallback((work: () => Promise<unknown>, name = '') => {
    if (isBusy.current) return;
    isBusy.current = true;
    setError(undefined);
    setDoing(name);
    const pause = new Promise((resolve) => setTimeout(resolve, LEAST_BUSY_MS));
    void work()
      .then(() => pause)
      .catch((cause: Failure) => setError({ code: cause.code, message: messageOf(cause) }))
      .finally(() => {
        isBusy.current = false;
        setDoing(undefined);
      });
  }, []);
  return {
    error,
    run,
    button: (name = '', isOff = false) => ({
      disabled: isOff || doing !== undefined,
      'aria-busy': doing === name,
    }),
    dismiss: () => setError(undefined),
  };
}
