import { FanfoldError } from '../../../platform/values/errors';
import { keptUnder, type LoopNode } from '../../plan';
import type { Job } from '../job';
import { MemoryKeeper, obstacleToRetry, type LoopMemory } from './turns';

function keeperOf({ services, plan }: Job): MemoryKeeper {
  return new MemoryKeeper(services.environment.keepers, services.store, keptUnder(plan));
}

/** Takes the run's turn at a loop's memory. It gives the memory, whose `holder` is set if it is another run's turn. */
export async function takeTurn(job: Job, { name }: LoopNode): Promise<LoopMemory> {
  const { id, execution, lineage, repair, again, dryRun } = job.manifest;
  const ownLoops = job.plan.outline.graph.flatMap((node) =>
    node.kind === 'loop' && node.policy.remember ? node.name : [],
  );
  let memory: LoopMemory = {};
  await keeperOf(job).update(async (memories) => {
    const { holder, ...kept } = memories[name] ?? {};
    const isOthers = holder && holder.execution !== execution;
    memory = isOthers && (await job.services.isOpen(holder)) ? { holder } : kept;
    if (memory.holder) return undefined;

    const renamed =
      !kept.table &&
      !kept.writer &&
      Object.keys(memories).find((loop) => !ownLoops.includes(loop) && memories[loop].table);
    const state = `fanfold state ${JSON.stringify(job.plan.outline.name)}`;
    const refusal =
      (repair?.loops[name] && obstacleToRetry(name, memories[name], lineage)) ||
      (isOthers &&
        holder.lineage !== lineage &&
        !again &&
        `the run ${holder.id} ended before it could remember its items. "fanfold retry ${holder.id}" does that, and --again goes on without them`) ||
      (renamed &&
        `it remembers nothing, but "${renamed}" did. Move that with ${state} --move ${JSON.stringify(`${renamed}=${name}`)}, or drop it with --forget-loop ${JSON.stringify(renamed)}`);
    if (refusal) throw new FanfoldError('MEMORY', refusal);
    return dryRun ? undefined : { ...memories, [name]: { ...kept, holder: { id, execution, lineage } } };
  });
  return memory;
}

/** Ends the run's turn, if it still has it. `change` gives the new table from the old. */
export function endTurn(
  job: Job,
  { name }: LoopNode,
  change?: (table?: string) => Promise<string | undefined>,
): Promise<void> {
  return keeperOf(job).update(async (memories) => {
    const { holder, ...kept } = memories[name] ?? {};
    if (holder?.execution !== job.manifest.execution) return undefined;
    return { ...memories, [name]: change ? { table: await change(kept.table), writer: holder } : kept };
  });
}
