import { z } from 'zod';
import { isList, materialize, typeOf } from '../../values/collection';
import { FanfoldError } from '../../values/errors';
import type { JsonObject, List, Value } from '../../values/value';
import type { NodeContext } from '../define';
import { writtenTemplate } from '../references';
import { badResponse } from './incoming';
import { isHarmless, parseUrl, toOutgoing } from './outgoing';
import { sendRequest, type HttpRequest } from './request';

export const pagination = z.strictObject({
  items: writtenTemplate.describe("A template over `$response` that gives one page's items."),
  next: writtenTemplate.describe('A template over `$response` that gives the next URL, or null at the end.'),
  maxPages: z
    .union([z.int().positive(), writtenTemplate], 'expected a whole number above 0')
    .optional()
    .describe('Stop after this many pages.'),
});

type Cursor = {
  /** How many pages have been read. */
  pages: number;
  next: string | null;
  /** Of the last page. */
  metadata?: JsonObject;
};

function wrongType(field: string, expected: string, value: Value, page?: number): FanfoldError {
  const where = page === undefined ? '' : ` on page ${page}`;
  return new FanfoldError(
    'EXPRESSION',
    `paginate.${field} must give ${expected}, but${where} its value is of type ${typeOf(value)}`,
  );
}

/** The request for a later page. The server's link is whole, so the first page's `query` is not added to it. */
function laterPage(first: HttpRequest, firstUrl: URL, url: URL, pages: number): HttpRequest {
  const isSameOrigin = url.origin === firstUrl.origin;
  if (isSameOrigin && !url.username)
    Object.assign(url, { username: firstUrl.username, password: firstUrl.password });
  const headers = Object.entries(first.headers ?? {}).filter(([name]) => isSameOrigin || isHarmless(name));
  return {
    ...first,
    url: url.href,
    query: undefined,
    headers: Object.fromEntries(headers),
    // Under the same key, a server that honours it would give the first page again.
    idempotencyKey: `${first.idempotencyKey}-${pages}`,
  };
}

/** Where a URL leads, without what does not go into the request line. */
function addressOf({ origin, pathname, search }: URL): string {
  return origin + pathname + search;
}

/** The items of every page, from the first request on. */
export async function paginate(
  first: HttpRequest,
  templates: z.output<typeof pagination>,
  context: NodeContext,
): Promise<List> {
  const maxPages = templates.maxPages === undefined ? Infinity : await context.evaluate(templates.maxPages);
  if (typeof maxPages !== 'number' || maxPages < 1) throw wrongType('maxPages', 'a number above 0', maxPages);
  const firstUrl = toOutgoing(first).url;

  return context.collectResumable<Cursor>(async function* (saved) {
    const seen = new Set<string>();
    let cursor = saved ?? { pages: 0, next: addressOf(firstUrl) };
    while (cursor.next !== null) {
      if (seen.has(cursor.next))
        throw badResponse(`the pages go round in a circle: ${cursor.next} came twice`);
      seen.add(cursor.next);

      const request = cursor.pages ? laterPage(first, firstUrl, parseUrl(cursor.next), cursor.pages) : first;
      const { status, headers, body, url } = await sendRequest(context.environment, request);
      const pages = cursor.pages + 1;
      const variables = { response: { status, headers, body } };

      const items = await context.evaluate(templates.items, variables);
      if (!isList(items)) throw wrongType('items', 'an array', items, pages);
      const next = pages < maxPages ? await context.evaluate(templates.next, variables) : null;
      if (next !== null && typeof next !== 'string') throw wrongType('next', 'a URL or null', next, pages);

      cursor = next
        ? { pages, next: addressOf(parseUrl(next, url)) }
        : { pages, next: null, metadata: { status, headers, pages } };
      yield { items: (await materialize(items)) as Value[], cursor };
    }
    context.setMetadata(cursor.metadata!);
  });
}
