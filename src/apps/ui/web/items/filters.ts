import type { Query } from '../requests';
import type { Params } from '../route';

/** What a search is matched against, by the SDK's name for that filter. The empty one stands for `text`. */
export const SEARCH_KINDS: [string, string][] = [
  ['', 'Any text'],
  ['key', 'Exact key'],
  ['where', 'Expression'],
];

export const NO_FILTER: Params = {
  status: '',
  code: '',
  cause: '',
  resent: '',
  search: '',
  within: '',
  asStep: '',
};

/** What the URL's filters ask of the server. */
export function filterOf({ status, code, cause, resent, within, asStep, search, by }: Params): Query {
  return {
    status,
    code,
    cause,
    resent,
    within,
    asStep,
    [by === 'key' || by === 'where' ? by : 'text']: search?.trim() || undefined,
  };
}
