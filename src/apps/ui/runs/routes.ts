import type { FastifyInstance } from 'fastify';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { NotEnabledError, type Client, type Run } from '../../../sdk/client';
import { DataflowRun } from '../../../sdk/client/dataflow';
import { anyJson } from '../../../nodes/fields';
import type { Registry } from '../../../nodes/registry';
import { compile } from '../../../language/pipeline';
import { FanfoldError } from '../../../platform/values/errors';
import type { Json } from '../../../platform/values/value';
import type { RunListing } from '../api';
import { itemRoutes } from './item-routes';
import { dataflowView, pipelineView } from './views';

const RUNS_IN_A_PAGE = 50;
const MOST_RUNS_KEPT = 16;
const PREVIEW_ROWS = 100;

// An id may hold any character, so it travels in the query and not in the path.
const ofRun = z.object({ id: z.string().min(1) });
const ofNode = ofRun.extend({ node: z.string() });
const approval = ofNode.extend({ input: z.unknown().optional(), reason: z.string().optional() });
const limit = z.number().optional();
const tuning = ofRun.extend({
  loop: z.string(),
  concurrency: limit,
  rate: limit,
  workers: limit,
  budget: limit,
});
const listing = z.object({
  status: z.enum(['running', 'completed', 'completed_with_errors', 'failed', 'cancelled']).optional(),
  search: z.string().optional(),
  page: z.coerce.number().int().min(1).default(1),
});
const start = z.object({
  text: z.string(),
  input: z.unknown().optional(),
  dryRun: z.boolean().optional(),
  limit: z.custom<number>().optional(),
  env: z.string().optional(),
  continue: z.literal(true).optional(),
  again: z.literal(true).optional(),
});
const retry = ofRun.extend({
  text: z.string().optional(),
  setItems: z.record(z.string(), anyJson).optional(),
  only: z.array(z.string()).min(1).optional(),
  unknown: z.enum(['resend', 'done']).optional(),
  changed: z.enum(['resend', 'keep']).optional(),
});

const upload = ofRun.extend({ name: z.string(), base64: z.base64() });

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

  itemRoutes(app, pipelineRun);

  app.get('/api/runs', async ({ query }): Promise<RunListing> => {
    const { page, ...filter } = listing.parse(query);
    const found = await client.runs({
      ...filter,
      offset: (page - 1) * RUNS_IN_A_PAGE,
      limit: RUNS_IN_A_PAGE + 1,
    });
    return { runs: found.slice(0, RUNS_IN_A_PAGE), hasMore: found.length > RUNS_IN_A_PAGE };
  });

  app.post('/api/runs', async ({ body }) => {
    const { text, ...options } = start.parse(body);
    const pipeline = documentOf(text, registry);
    return { id: (await client.start(pipeline, { ...options, checkLatest: !options.dryRun })).id };
  });

  app.get('/api/run', async ({ query }) => {
    const run = await runs.forceFetch(ofRun.parse(query).id);
    return run instanceof DataflowRun ? dataflowView(run) : pipelineView(run);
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

  for (const action of ['stop', 'pause', 'resume'] as const) {
    app.post(`/api/run/${action}`, async ({ body }) => {
      const run = await runs.forceFetch(ofRun.parse(body).id);
      await run[action]();
      // If the command that ran it has died, nobody else would act on this.
      if (action !== 'pause') await run.pickUp();
      return {};
    });
  }

  for (const answer of ['approve', 'reject'] as const) {
    app.post(`/api/run/${answer}`, async ({ body }) => {
      const { id, ...options } = approval.parse(body);
      const run = await pipelineRun(id);
      await run[answer](options);
      await run.pickUp();
      return {};
    });
  }

  app.post('/api/run/tune', async ({ body }) => {
    const { id, ...limits } = tuning.parse(body);
    const run = await pipelineRun(id);
    const { spent = -Infinity } = (await run.report()).nodes[limits.loop] ?? {};
    if (limits.budget !== undefined && limits.budget <= spent) {
      throw new FanfoldError(
        'USAGE',
        `Nothing was tuned: "${limits.loop}" has spent ${spent} already, so it needs a higher budget to go on. To hold it, pause the run.`,
      );
    }
    await run.tune(limits);
    return {};
  });

  app.get('/api/run/limits', async ({ query }) => {
    const { id, node } = ofNode.parse(query);
    return (await pipelineRun(id)).limits(node);
  });

  app.get('/api/run/calls', async ({ query }) => (await pipelineRun(ofRun.parse(query).id)).calls());

  app.post('/api/run/pick-up', async ({ body }) => {
    if (await (await runs.forceFetch(ofRun.parse(body).id)).pickUp()) return {};
    throw new FanfoldError(
      'USAGE',
      'The web app cannot run it. If its command is suspended, let that go on or end it. On a cluster, start "fanfold worker".',
    );
  });

  app.post('/api/run/corrections', async ({ body }) => {
    const { id, name, base64 } = upload.parse(body);
    return (await pipelineRun(id)).corrections({ name, content: Buffer.from(base64, 'base64') });
  });

  app.post('/api/run/retry', async ({ body }) => {
    const { id, text, ...options } = retry.parse(body);
    const pipeline = text === undefined ? undefined : documentOf(text, registry);
    const run = await pipelineRun(id);
    // The SDK would go on from the latest retry, and a correction made to this run's item would undo that one's.
    const { retriedBy } = await run.report();
    if (retriedBy)
      throw new FanfoldError('CONFLICT', `Nothing was sent, since "${retriedBy}" has retried this run.`);
    return { id: (await run.retry({ ...options, pipeline })).id };
  });
}

/** To the SDK a string is a path, which a request must never get to choose. Findings get the lines of the text. */
function documentOf(text: string, registry: Registry): object {
  const { document, findings } = compile(text, registry);
  if (!document) throw new NotEnabledError(findings);
  return document;
}
