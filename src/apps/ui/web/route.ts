import { useMemo, useSyncExternalStore } from 'react';

/** What a page shows, beyond its id: its selection and its filters. An empty one is left out. */
export type Params = Partial<Record<string, string>>;

export interface Route {
  section: 'runs' | 'pipelines';
  /** A run's id, or a file's path. */
  id?: string;
  params: Params;
}

export function hrefOf(section: Route['section'], id?: string, params?: Params): string {
  const given = Object.entries({ id, ...params }).filter((entry): entry is [string, string] => !!entry[1]);
  return given.length ? `#/${section}?${new URLSearchParams(given)}` : `#/${section}`;
}

/** The page of what belongs to a pipeline's name, whichever file has it. */
export function hrefOfPipeline(name: string, env?: string): string {
  return hrefOf('pipelines', undefined, { name, env });
}

export function go(section: Route['section'], id?: string, params?: Params, replace = false): void {
  const href = hrefOf(section, id, params);
  if (href === location.hash) return;
  history[replace ? 'replaceState' : 'pushState'](null, '', href);
  dispatchEvent(new Event('hashchange'));
}

/** Changes some of the page's parameters. Back undoes that, unless it is to `replace` the last change. */
export function show(changes: Params, replace = false): void {
  const { section, id, params } = routeOf(location.hash);
  go(section, id, { ...params, ...changes }, replace);
}

function routeOf(hash: string): Route {
  const [path, ...query] = hash.split('?');
  const { id, ...params } = Object.fromEntries(new URLSearchParams(query.join('?')));
  return { section: path === '#/pipelines' ? 'pipelines' : 'runs', id, params };
}

function subscribe(notify: () => void): () => void {
  addEventListener('hashchange', notify);
  return () => removeEventListener('hashchange', notify);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => routeOf(hash), [hash]);
}
