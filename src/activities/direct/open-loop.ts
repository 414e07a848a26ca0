import type { Checkpoint, LoopTrail, Source } from '../../engine/checkpoint';
import type { Graph, LoopNode, SourceConfig } from '../../engine/plan';
import { SKIPPED, itemsOf, type NodeRun, type Scope } from '../../engine/run';
import { sourceConfigSchema } from '../../pipeline';
import { readJournal } from '../../store/journal';
import { Ledger, firstCheckpoint } from '../../store/ledger';
import { FanfoldError } from '../../values/errors';
import type { Value } from '../../values/value';
import type { Job } from '../job';
import { parseConfig } from '../prepared-node';
import { Call, type Site } from './call';
import { sourceOf } from './source';

export interface Opening {
  source: Source;
  checkpoint: Checkpoint;
}

/** Reads a loop's source. It gives a run instead if the loop is skipped, or its source cannot be read. */
export async function openLoop(site: Site, loop: LoopNode, scope: Scope): Promise<Opening | NodeRun> {
  const { job } = site;
  const { store } = job.services;
  const isOutermost = !itemsOf(scope).length;
  let opening: Opening | undefined;

  const run = await Call.make(site, loop, scope, async (call) => {
    const config = parseConfig(sourceConfigSchema, await call.prepared.config(call.scopeVariables));
    const source = await sourceOf(
      config as SourceConfig<Value>,
      store.collect,
      isOutermost ? job.manifest.limit : undefined,
    );
    // A view is computed as it is read. Fix it now, so that a bad item fails the loop before any has run.
    if (!Array.isArray(source.items)) source.items = await store.unpack(await store.pack(source.items, 0));
    const prior = isOutermost ? job.manifest.repair?.loops[loop.name] : undefined;
    opening = prior ? await resume(job, loop, source, prior) : { source, checkpoint: firstCheckpoint() };
    return { status: 'completed' };
  });
  return run.status === 'completed' ? opening! : run;
}

/** Starts the journal with the items that succeeded in the run under repair. The loop then passes over them. */
async function resume(
  job: Job,
  loop: LoopNode,
  fresh: Source,
  prior: { body: Graph; trail: LoopTrail },
): Promise<Opening> {
  const { store } = job.services;
  const { trail } = prior;
  const source = trail.source!;
  const [before, now] = [await store.pack(source.items, 0), await store.pack(fresh.items, 0)];
  if (JSON.stringify(before) !== JSON.stringify(now)) {
    throw new FanfoldError(
      'NOT_RETRYABLE',
      `its source is no longer what it was in ${job.manifest.repair!.of}, so the items that succeeded cannot be told from the rest`,
    );
  }

  const start = firstCheckpoint();
  const ledger = await Ledger.open(store, loop, job.plan.outline.historyDetail, start);
  const positions = loop.body.map((node) => prior.body.findIndex(({ name }) => name === node.name));
  for await (const records of readJournal(store, trail.journal)) {
    for (const { item, ...outcome } of records) {
      if (outcome.error) continue;
      const { index } = outcome;
      const runs = positions.map((position) => outcome.runs[position] ?? SKIPPED);
      ledger.add(item ?? { index, value: null }, { ...outcome, runs });
    }
    await ledger.checkpoint(start.fold, start.pace);
  }
  return { source, checkpoint: await ledger.checkpoint(start.fold, start.pace, { final: true }) };
}
