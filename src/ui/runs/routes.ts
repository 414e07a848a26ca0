import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { NotEnabledError, type Client, type Run } from '../../client';
import { DataflowRun } from '../../client/dataflow';
import { anyJson } from '../../nodes/fields';
import type { Registry } from '../../nodes/registry';
import { compile } from '../../pipeline';
import { FanfoldError } from '../../values/errors';
import { LIMITS } from '../../values/limits';
import type { Json } from '../../values/value';
import { itemPage } from './item-pages';
import { dataflowView, pipelineView } from './views';

const MOST_RUNS_LISTED = 200;
const MOST_RUNS_KEPT = 16;
const PREVIEW_ROWS = 100;

const indexes = z
  .string()
  .regex(/^\d+(,\d+)*$/)
  .transform((text) => text.split(',').map(Number));
// An id may hold any character, so it travels in the query and not in the path.
const ofRun = z.object({ id: z.string().min(1) });
const ofNode = ofRun.extend({ node: z.string() });
const ofItem = ofNode.extend({ path: indexes });
const ofPage = ofNode.extend({
  total: z.coerce.number().int().min(0).default(LIMITS.loopItems),
  from: indexes.optional(),
  before: indexes.optional(),
  failedOnly: z.stringbool().optional(),
});
const listing = z.object({
  status: z.enum(['running', 'completed', 'completed_with_errors', 'failed', 'cancelled']).optional(),
});
const start = z.object({
  text: z.string(),
  input: z.unknown().optional(),
  limit: z.custom<number>().optional(),
});
const retry = ofRun.extend({
  text: z.string().optional(),
  setItems: z.record(z.string(), anyJson).optional(),
});

export function runRoutes(app: FastifyInstance, client: Client, registry: Registry): void {
  // A `Run` remembers the events that it has read, so a page that polls costs only the new ones.
  const runs = new LRUCache<string, Run | DataflowRun>({
    max: MOST_RUNS_KEPT,
    ignoreFetchAbort: true,
    fetchMethod: (id) => client.anyRun(id),
  });
  const pipelineRun = async (id: string): Promise<Run> => {
    const run = await runs.forceFetch(id);
    if (run instanceof DataflowRun) throw new FanfoldError('USAGE', `"${id}" is not the run of a pipeline.`);
    return run;
  };

  app.get('/api/runs', ({ query }) => client.runs({ ...listing.parse(query), limit: MOST_RUNS_LISTED }));

  app.post('/api/runs', async ({ body }) => {
    const { text, ...options } = start.parse(body);
    const pipeline = documentOf(text, registry);
    return { id: (await client.start(pipeline, options)).id };
  });

  app.get('/api/run', async ({ query }) => {
    const run = await runs.forceFetch(ofRun.parse(query).id);
    return run instanceof DataflowRun ? dataflowView(run) : pipelineView(run);
  });

  app.get('/api/run/frames', async ({ query }, reply) => {
    const run = await pipelineRun(ofRun.parse(query).id);
    const watching = new AbortController();
    reply.raw.on('close', () => watching.abort());
    return reply.type('text/event-stream').send(Readable.from(eventsOf(run, watching.signal)));
  });

  app.get('/api/run/output', async ({ query }) => {
    const { id, node } = ofNode.parse(query);
    return { output: (await (await pipelineRun(id)).report()).nodes[node]?.output };
  });

  app.get('/api/run/rows', async ({ query }) => {
    const { id, node } = ofNode.parse(query);
    const rows: Json[] = [];
    for await (const row of (await pipelineRun(id)).results(node)) if (rows.push(row) === PREVIEW_ROWS) break;
    return rows;
  });

  app.get('/api/run/items', async ({ query }) => {
    const { id, node, total, ...request } = ofPage.parse(query);
    return itemPage(await pipelineRun(id), node, total, request);
  });

  app.get('/api/run/item', async ({ query }) => {
    const { id, node, path } = ofItem.parse(query);
    const line = await (await pipelineRun(id)).item(node, path);
    if (!line) throw new FanfoldError('NOT_FOUND', `"${node}" has not run for item ${path.join(', ')}.`);
    return line;
  });

  for (const action of ['stop', 'pause', 'resume'] as const) {
    app.post(`/api/run/${action}`, async ({ body }) => {
      const run = await runs.forceFetch(ofRun.parse(body).id);
      await run[action]();
      // If the command that ran it has died, nobody else would act on this.
      if (action !== 'pause') await run.pickUp();
      return {};
    });
  }

  app.post('/api/run/retry', async ({ body }) => {
    const { id, text, setItems } = retry.parse(body);
    const pipeline = text === undefined ? undefined : documentOf(text, registry);
    return { id: (await (await pipelineRun(id)).retry({ pipeline, setItems })).id };
  });
}

/** To the SDK a string is a path, which a request must never get to choose. Findings get the lines of the text. */
function documentOf(text: string, registry: Registry): object {
  const { document, findings } = compile(text, registry);
  if (!document) throw new NotEnabledError(findings);
  return document;
}

async function* eventsOf(run: Run, signal: AbortSignal): AsyncIterable<string> {
  yield ': watching\n\n';
  for await (const frame of run.watch({ loops: true, signal })) yield `data: ${JSON.stringify(frame)}\n\n`;
}
