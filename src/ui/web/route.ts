import { useSyncExternalStore } from 'react';

export interface Route {
  section: 'runs' | 'pipelines';
  /** A run's id, or a file's path. */
  id?: string;
}

export function hrefOf(section: Route['section'], id?: string): string {
  return id === undefined ? `#/${section}` : `#/${section}?${new URLSearchParams({ id })}`;
}

export function go(section: Route['section'], id?: string): void {
  location.hash = hrefOf(section, id);
}

function subscribe(notify: () => void): () => void {
  addEventListener('hashchange', notify);
  return () => removeEventListener('hashchange', notify);
}

export function useRoute(): Route {
  const [path, query] = useSyncExternalStore(subscribe, () => location.hash).split('?');
  const id = new URLSearchParams(query).get('id') ?? undefined;
  return { section: path === '#/pipelines' ? 'pipelines' : 'runs', id };
}
