import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Client, RememberedLine } from '../../../sdk/client';
import type { MemoryPage, PipelineRuns } from '../api';

const RUNS_READ = 300;
const RUNS_CHARTED = 60;
const KEYS_SHOWN = 50;

const ofPipeline = z.object({ pipeline: z.string(), env: z.string().optional() });
const search = ofPipeline.extend({ key: z.string().optional() });
const ofKey = ofPipeline.extend({ key: z.string() });

/** What belongs to a pipeline's name and environment, and outlives its runs. */
export function pipelineRoutes(app: FastifyInstance, client: Client): void {
  app.get('/api/pipeline/runs', async ({ query }): Promise<PipelineRuns> => {
    const { pipeline, env = client.state.environment } = ofPipeline.parse(query);
    const all = await client.runs({ pipeline, limit: RUNS_READ });
    return {
      runs: all
        .filter(({ environment, dryRun }) => environment === env && !dryRun)
        .sort((a, b) => a.startedAt.localeCompare(b.startedAt))
        .slice(-RUNS_CHARTED),
      environments: [...new Set(all.flatMap(({ environment }) => environment ?? []))].sort(),
    };
  });

  app.get('/api/state', ({ query }) => {
    const { pipeline, env } = ofPipeline.parse(query);
    return client.state.in(env).get(pipeline);
  });

  app.get('/api/memory', async ({ query }): Promise<MemoryPage> => {
    const { pipeline, env, key } = search.parse(query);
    const lines: RememberedLine[] = [];
    for await (const line of client.state.in(env).remembered(pipeline, key)) {
      if (lines.length === KEYS_SHOWN) return { lines, hasMore: true };
      lines.push(line);
    }
    return { lines, hasMore: false };
  });

  app.post('/api/memory/forget', ({ body }) => {
    const { pipeline, env, key } = ofKey.parse(body);
    return client.state.in(env).change(pipeline, { forget: [key] });
  });
}
