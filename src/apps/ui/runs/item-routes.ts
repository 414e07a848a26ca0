import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { ItemFilter, Iteration, Run } from '../../../sdk/client';
import { failuresOf } from './failures';
import { correctedUpTo, itemHistory } from './item-history';
import { itemPage } from './item-pages';
import { itemView } from './item-view';

const indexes = z
  .string()
  .regex(/^\d+(\.\d+)*$/)
  .transform((text) => text.split('.').map(Number));
const ofRun = z.object({ id: z.string().min(1) });
const ofNode = ofRun.extend({ node: z.string() });
const ofItem = ofNode.extend({ path: indexes });
const ofPage = ofNode.extend({
  from: indexes.optional(),
  through: z.coerce.number().int().optional(),
  within: indexes.optional(),
  asStep: z.stringbool().optional(),
  status: z.custom<ItemFilter['status']>().optional(),
  resent: z.stringbool().optional(),
  code: z.string().optional(),
  cause: z.string().optional(),
  text: z.string().optional(),
  key: z.string().optional(),
  where: z.string().optional(),
});

export function itemRoutes(app: FastifyInstance, runOf: (id: string) => Promise<Run>): void {
  app.get('/api/run/items', async ({ query }) => {
    const { id, node, ...request } = ofPage.parse(query);
    return itemPage(await runOf(id), node, request);
  });

  app.get('/api/run/item', async ({ query }) => {
    const { id, node, path } = ofItem.parse(query);
    return itemView(await runOf(id), node, path);
  });

  app.get('/api/run/item/history', ({ query }) => {
    const { id, node, path } = ofItem.parse(query);
    return itemHistory(runOf, id, node, path);
  });

  app.get('/api/run/corrected', ({ query }) => correctedUpTo(runOf, ofRun.parse(query).id));

  app.get('/api/run/failures', async ({ query }) => failuresOf(await runOf(ofRun.parse(query).id)));

  app.get('/api/run/failures.csv', async ({ query }, reply) => {
    const { id, node, from, within: [outer] = [], ...filter } = ofPage.parse(query);
    const range = { from: outer, through: outer };
    const lines = (await runOf(id)).itemsAsCsv(node, { ...filter, ...range, status: 'failed', inside: true });
    return reply.type('text/csv; charset=utf-8').send(Readable.from(lines));
  });

  app.get('/api/run/captures', async ({ query }) => {
    const { id, node } = ofNode.parse(query);
    const captures: Iteration[] = [];
    for await (const frame of (await runOf(id)).watch({ once: true })) {
      if (frame.type === 'iteration' && frame.node === node) captures.push(frame);
      if (frame.type === 'progress' && frame.node === node) captures.push(frame.latest);
    }
    return captures;
  });
}
