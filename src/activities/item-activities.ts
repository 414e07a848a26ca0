import { FIRST_SAMPLES } from '../engine/live';
import { failedOutcome } from '../engine/outcome';
import { awaitSlot } from '../engine/pace';
import { keepsResults, type LoopNode } from '../engine/plan';
import type { NodeRun, Outcome, Scope } from '../engine/run';
import type { ChunkInput, ItemResult, NodeTask, Progress } from '../protocol/loop';
import type { Tries } from '../protocol/tries';
import { packRun } from './pack-run';
import type { Surroundings } from '../runtime/call';
import { SystemClock, sleep } from '../runtime/clock';
import { DirectHost } from '../runtime/host';
import type { Job, Jobs } from '../runtime/job';
import { runChunk } from './chunk';
import { guard, type Attempt } from './guard';

/** A larger output that the loop does not keep is not worth storing for the live view alone. */
const LARGEST_SAMPLE_BYTES = 64 * 1024;

export interface ItemOptions {
  /** Temporal repeats the item as the loop's error mode says. Otherwise the workflow does. */
  retries: boolean;
  /** How long until the item's slot under the rate limit. */
  waitMs?: number;
}

/** The activities that run a loop's whole body: for one item, or for many. */
export function itemActivities(jobs: Jobs) {
  return {
    async runItem(task: NodeTask, carried: Tries, { retries, waitMs }: ItemOptions): Promise<ItemResult> {
      const job = await jobs.get(task.job);
      const loop = job.node<LoopNode>(task.node);
      const item = task.scope.item!;
      const attemptOf = (outcome: Outcome): Attempt<ItemResult> => ({
        result: { kind: 'item', item, outcome },
        failure: outcome.error,
        fatal: outcome.fatal,
      });
      return guard(job, carried, {
        inItem: true,
        policy: retries ? loop.policy.itemRetry : undefined,
        async attempt(around, { made, since }) {
          const scope = { ...(await job.services.store.unpack<Scope>(task.scope)), outputs: {} };
          await awaitTurn(around, loop, waitMs);
          const host = new DirectHost({ ...around, bookmark: undefined });
          const outcome = await host.attemptItem(loop, scope, made);
          if (!outcome) return undefined;
          const runs = await packRuns(job, loop, scope, outcome.runs);
          return attemptOf({ ...outcome, runs, durationMs: since ? Date.now() - since : outcome.durationMs });
        },
        lost: (failure, { made }) => attemptOf(failedOutcome(loop.body, item.index, made + 1, failure)),
      });
    },

    async runChunk(input: ChunkInput): Promise<Progress> {
      return runChunk(await jobs.get(input.job), input);
    },
  };
}

/** Items may reach a worker together: late ones, and those of one inner loop's several workflows. */
async function awaitTurn({ job, interrupt }: Surroundings, loop: LoopNode, waitMs?: number): Promise<void> {
  const { ratePerSecond } = loop.policy;
  if (waitMs) await sleep(waitMs, interrupt);
  if (!ratePerSecond) return;
  const clock = new SystemClock();
  const unlisten = interrupt.listen(() => clock.notify());
  await awaitSlot(job.paceOf(loop), ratePerSecond, clock, () => interrupt.fired).finally(unlisten);
}

async function packRuns(
  job: Job,
  loop: LoopNode,
  { item, total }: Scope,
  runs: NodeRun[],
): Promise<NodeRun[]> {
  const isSample = item!.index < FIRST_SAMPLES || item!.index === total! - 1;
  const keepsAll = isSample || keepsResults(loop) || job.plan.outline.historyDetail === 'full';
  const packed: NodeRun[] = [];
  for (const [position, run] of runs.entries()) {
    const { output } = run;
    const isNeeded = keepsAll || !output || output.loop || loop.exports.includes(loop.body[position].name);
    const isKept = isNeeded || JSON.stringify(output.result).length <= LARGEST_SAMPLE_BYTES;
    const kept = isKept ? run : { ...run, output: { result: null } };
    packed.push(await packRun(job.services.store, kept, job.inlineBytes('loop')));
  }
  return packed;
}
