import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { ItemFilter, Iteration, Run } from '../../../sdk/client';
import { allNodes, type LoopNode } from '../../../engine/plan';
import { FanfoldError } from '../../../platform/values/errors';
import type { ItemView } from '../api';
import { failuresOf } from './failures';
import { itemPage } from './item-pages';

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

/** One item of a loop, and how it fared in each node of the body. */
async function itemView(run: Run, name: string, path: number[]): Promise<ItemView> {
  const loop = [...allNodes((await run.outline())?.graph ?? [])].find((node) => node.name === name);
  if (loop?.kind !== 'loop') throw new FanfoldError('NOT_FOUND', `The run has no For-Each "${name}".`);
  async function lineIn(node: string, more?: ItemFilter): Promise<ItemView['line']> {
    for await (const line of run.items(node, {
      from: path[0],
      through: path[0],
      index: path.at(-1),
      ...more,
    })) {
      if ((line.path ?? [line.index]).join() === path.join()) return line;
    }
  }
  const steps = stepsIn(loop.body).map(async ({ name: node, kind }) => {
    const { item, ...line } = (await lineIn(node, { asStep: kind === 'loop' })) ?? {
      status: 'skipped' as const,
    };
    return { node, ...line };
  });
  const [line, ...lines] = await Promise.all([lineIn(name, { withItems: true, inside: true }), ...steps]);
  return line
    ? { line, steps: lines }
    : { line: await lineIn(name, { status: 'interrupted', withItems: true }), steps: [] };
}

/** The nodes that run once for an item: also those in a transaction, but not those in an inner loop. */
function stepsIn(body: LoopNode['body']): LoopNode['body'] {
  return body.flatMap((node) => (node.kind === 'transaction' ? [node, ...stepsIn(node.body)] : node));
}
