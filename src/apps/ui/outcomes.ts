import type { FastifyInstance } from 'fastify';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { FanfoldError } from '../../platform/values/errors';

const named = z.object({ request: z.string() });

/**
 * A request that has a name is carried out once at most, and a page that lost the reply can ask what came of it.
 * It covers the routes that are added after it.
 */
export function keepOutcomes(app: FastifyInstance): void {
  const outcomes = new LRUCache<string, Promise<unknown>>({ max: 100 });
  function outcomeOf(name: string, work: () => unknown): Promise<unknown> {
    if (!outcomes.has(name)) outcomes.set(name, Promise.resolve().then(work));
    return outcomes.get(name)!;
  }

  // One that has not come by now is refused if it still does, so that the answer stays true.
  app.get('/api/outcome', ({ query }) =>
    outcomeOf(named.parse(query).request, () => {
      throw new FanfoldError('NOT_DONE', 'That was not done, since the request did not reach the server.');
    }),
  );

  app.addHook('onRoute', (route) => {
    const { handler } = route;
    route.handler = (request, reply) => {
      const name = named.safeParse(request.query).data?.request;
      const work = (): unknown => handler.call(app, request, reply);
      return name === undefined ? work() : outcomeOf(name, work);
    };
  });
}
