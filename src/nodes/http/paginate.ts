import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { Watcher } from '../../language/expressions/types';
import { isList, isObject, materialize, typeOf } from '../../platform/values/collection';
import { FanfoldError, withNoEffect } from '../../platform/values/errors';
import type { Awaitable, Json, JsonObject, List, Value, ValueObject } from '../../platform/values/value';
import type { NodeContext } from '../define';
import { writtenTemplate } from '../references';
import { holds, writtenCondition } from './conditions';
import { nextTurn } from './deliver';
import { badResponse } from './incoming';
import { isHarmless, parseUrl, toOutgoing, type Outgoing } from './outgoing';
import { hasEnded, isChange, merged, type Change } from './page-changes';
import { laterItems, refuseNearMisses } from './page-items';
import { responseVariable, sendRequest, type HttpRequest } from './request';

const changes = z.union(
  [z.record(z.string(), z.unknown()), writtenTemplate],
  'expected an object',
) as z.ZodType<Json, Json>;

const bodyChanges = z.union(
  [z.record(z.string(), z.unknown()), z.array(z.unknown()), writtenTemplate],
  'expected an object or an array',
) as z.ZodType<Json, Json>;

export const pagination = z
  .strictObject({
    items: writtenTemplate.describe("A template over `$response` that gives one page's items."),
    next: writtenTemplate.optional().describe('A template that gives the next URL, or null at the end.'),
    nextQuery: changes
      .optional()
      .describe('In place of `next`: merged into the first `query`. A null or `""` in it ends the paging.'),
    nextBody: bodyChanges
      .optional()
      .describe('In place of `next`: merged into the first `body`. A null or `""` in it ends the paging.'),
    until: writtenCondition.optional().describe('A condition that ends the paging after this page.'),
    maxPages: z
      .union([z.int().positive(), writtenTemplate], 'expected a whole number above 0')
      .optional()
      .describe('Stop after this many pages.'),
  })
  .superRefine(({ next, nextQuery, nextBody }, issues) => {
    const merges = nextQuery !== undefined || nextBody !== undefined;
    if (merges !== (next !== undefined)) return;
    const message = merges
      ? 'give it, or nextQuery or nextBody, not both'
      : 'it is required, or nextQuery or nextBody';
    issues.addIssue({ code: 'custom', path: ['next'], message });
  });
type Pagination = z.output<typeof pagination>;

/** How the next request differs from the first. Null if there is none. */
type Step = string | { query?: JsonObject; body?: Change } | null;

type Cursor = {
  /** How many pages, and how many items, have been read. */
  pages: number;
  count?: number;
  next: Step;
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

/** Where a URL leads, without what does not go into the request line. */
function addressOf({ origin, pathname, search }: URL): string {
  return origin + pathname + search;
}

function fingerprintOf({ method, url, body }: Outgoing): string {
  const request = [method, url.origin, url.pathname, url.search.slice(1).split('&').sort(), body];
  return createHash('sha256').update(JSON.stringify(request)).digest('base64');
}

class Pager {
  private readonly firstUrl: URL;

  constructor(
    private readonly first: HttpRequest,
    private readonly templates: Pagination,
    private readonly context: NodeContext,
  ) {
    this.firstUrl = toOutgoing(first).url;
  }

  request({ pages, next }: Cursor): HttpRequest {
    const { first, templates } = this;
    if (!pages) return first;
    const keySuffix = String(pages);
    if (typeof next === 'string') return { ...this.linked(parseUrl(next)), keySuffix };
    const { query, body } = next!;
    return {
      ...first,
      ...(query && { url: this.without(Object.keys(query)), query }),
      ...(body && { body: merged(first.body, body, templates.nextBody!) }),
      keySuffix,
    };
  }

  /** `from` is where this page came from, which a relative link starts at. */
  async step(variables: ValueObject, from: URL): Promise<Step> {
    const { templates, context } = this;
    const page = variables.page as number;
    const watcher = page === 1 ? refuseNearMisses : undefined;
    if (
      templates.until !== undefined &&
      (await holds(context, 'paginate.until', templates.until, variables, watcher))
    )
      return null;
    if (templates.next !== undefined) {
      const next = await context.evaluate(templates.next, variables, { url: true, watcher });
      if (next !== null && typeof next !== 'string') throw wrongType('next', 'a URL or null', next, page);
      return next ? addressOf(parseUrl(next, from)) : null;
    }
    const step: Step = {};
    for (const [part, field] of [
      ['query', 'nextQuery'],
      ['body', 'nextBody'],
    ] as const) {
      const written = templates[field];
      if (written === undefined) continue;
      const changed = await materialize(await context.evaluate(written, variables, { watcher }));
      if (changed === null) return null;
      if (!(part === 'body' ? isChange : isObject)(changed))
        throw wrongType(field, 'an object', changed, page);
      if (hasEnded(changed as Change, written)) return null;
      if (part === 'body' && Array.isArray(changed) !== Array.isArray(this.first.body ?? changed))
        throw wrongType(field, 'what the body is, an object or an array', changed, page);
      step[part] = changed as JsonObject;
    }
    return step;
  }

  /** The server's link is whole, so the first page's `query` is not added to it. */
  private linked(url: URL): HttpRequest {
    const { origin, username, password } = this.firstUrl;
    const isSameOrigin = url.origin === origin;
    if (isSameOrigin) Object.assign(url, { username, password });
    const headers = Object.entries(this.first.headers ?? {}).filter(
      ([name]) => isSameOrigin || isHarmless(name),
    );
    return { ...this.first, url: url.href, query: undefined, headers: Object.fromEntries(headers) };
  }

  /** The first URL less some of its parameters, whether they came from `url` or from `query`. The rest keep their spelling. */
  private without(names: string[]): string {
    const url = new URL(this.firstUrl);
    const isKept = (pair: string): boolean => !names.some((name) => new URLSearchParams(pair).has(name));
    url.search = url.search.slice(1).split('&').filter(isKept).join('&');
    return url.href;
  }
}

/** The items of every page, from the first request on. */
export async function paginate(
  first: HttpRequest,
  templates: Pagination,
  context: NodeContext,
): Promise<List> {
  const maxPages = templates.maxPages === undefined ? Infinity : await context.evaluate(templates.maxPages);
  if (typeof maxPages !== 'number' || maxPages < 1) throw wrongType('maxPages', 'a number above 0', maxPages);
  if (templates.nextBody !== undefined && !isChange(first.body ?? {}))
    throw new FanfoldError('EXPRESSION', 'paginate.nextBody needs a body that is an object or an array', {
      noEffect: true,
    });
  const pager = new Pager(first, templates, context);

  return context.collectResumable<Cursor>(async function* (saved) {
    const seen = new Set<string>();
    let cursor: Cursor = saved ?? { pages: 0, next: {} };
    while (cursor.next !== null) {
      const request = pager.request(cursor);
      const outgoing = toOutgoing(request);
      if (seen.size === seen.add(fingerprintOf(outgoing)).size)
        throw badResponse(`the pages go round in a circle: ${addressOf(outgoing.url)} came twice`);

      const page = cursor.pages + 1;
      if (page > 1) await nextTurn(context);
      const reply = await context
        .part(() => sendRequest(context, request))
        .catch((error: unknown) => Promise.reject(page > 1 ? withNoEffect(error, false) : error));
      const response = responseVariable(reply);
      const read = (watcher: Watcher): Awaitable<Value> =>
        context.evaluate(templates.items, { response, page, count: cursor.count ?? 0 }, { watcher });
      const found = await (page === 1 ? read(refuseNearMisses) : laterItems(reply, page, read));
      const isPastEnd = page > 1 && found === null;
      const items = isPastEnd ? [] : found;
      if (!isList(items)) throw wrongType('items', 'an array', items, page);

      const count = (cursor.count ?? 0) + items.length;
      const next =
        page < maxPages && !isPastEnd ? await pager.step({ response, page, count }, reply.url) : null;
      cursor = { pages: page, count, next };
      if (next === null) cursor.metadata = { status: reply.status, headers: reply.headers, pages: page };
      yield { items: (await materialize(items)) as Value[], cursor };
    }
    context.setMetadata(cursor.metadata!);
  });
}
