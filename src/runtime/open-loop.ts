import type { Checkpoint, Source } from '../engine/checkpoint';
import type { LoopNode, SourceConfig } from '../engine/plan';
import { SKIPPED, itemsOf, type NodeRun, type Scope } from '../engine/run';
import { sourceConfigSchema } from '../pipeline';
import type { PriorLoop } from '../protocol/pipeline';
import { readJournal } from '../journal/journal';
import { CheckpointWriter, firstCheckpoint } from '../journal/checkpoint-writer';
import type { Value } from '../values/value';
import type { Job } from './job';
import { parseConfig } from './prepared-node';
import { Call, type Surroundings } from './call';
import { sourceOf } from './source';

export interface Opening {
  source: Source;
  checkpoint: Checkpoint;
}

/** Reads a loop's source. It gives a run instead if the loop is skipped, or its source cannot be read. */
export async function openLoop(
  around: Surroundings,
  loop: LoopNode,
  scope: Scope,
): Promise<Opening | NodeRun> {
  const { job } = around;
  const { store } = job.services;
  const { limit, repair } = itemsOf(scope).length ? {} : job.manifest;
  let opening: Opening | undefined;

  async function readSource(call: Call): Promise<Opening> {
    const config = parseConfig(sourceConfigSchema, await call.prepared.config(call.scopeVariables));
    const source = await sourceOf(config as SourceConfig<Value>, store.collect, limit);
    // A view is computed as it is read. Fix it now, so that a bad item fails the loop before any has run.
    if (!Array.isArray(source.items)) source.items = await store.unpack(await store.pack(source.items, 0));
    return { source, checkpoint: firstCheckpoint() };
  }

  const run = await Call.make(around, loop, scope, async (call) => {
    const prior = repair?.loops[loop.name];
    opening = await (prior ? resume(job, loop, prior) : readSource(call));
    return { status: 'completed' };
  });
  return run.status === 'completed' ? opening! : run;
}

/** Starts the journal with the items that succeeded in the run under repair. The loop then passes over them. */
async function resume(job: Job, loop: LoopNode, { names, trail }: PriorLoop): Promise<Opening> {
  const { store } = job.services;
  const start = firstCheckpoint();
  const writer = await CheckpointWriter.open(store, loop, job.plan.outline.historyDetail, start);
  const positions = loop.body.map(({ name }) => names.indexOf(name));
  for await (const records of readJournal(store, trail.journal)) {
    for (const { item, ...outcome } of records) {
      if (outcome.error) continue;
      const runs = positions.map((position) => outcome.runs[position] ?? SKIPPED);
      writer.add(item ?? { index: outcome.index, value: null }, { ...outcome, runs });
    }
    await writer.checkpoint(start.fold, start.pace);
  }
  return {
    source: trail.source!,
    checkpoint: await writer.checkpoint(start.fold, start.pace, { final: true }),
  };
}
