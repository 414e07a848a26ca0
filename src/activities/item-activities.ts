import { Admission } from '../engine/loop/admission';
import { FIRST_SAMPLES } from '../engine/loop/live';
import { failedOutcome } from '../engine/outcome';
import { keepsResults, type LoopNode } from '../engine/plan';
import type { NodeRun, Outcome, Scope } from '../engine/run';
import type { ItemResult, LaneInput, NodeTask, Progress, UndoResult } from '../protocol/loop';
import type { Tries } from '../protocol/tries';
import { SystemClock, sleep } from '../engine/item/clock';
import { DirectHost } from '../engine/item/host';
import type { Job, Jobs } from '../engine/item/job';
import { withCost } from '../engine/item/per-item';
import { awaitTurn, type RunContext } from '../engine/item/context';
import { runChunk } from './chunk';
import { guard, type Attempt } from './guard';
import { packRun } from './pack-run';
import type { StepLog } from '../engine/item/step-log';

/** A larger output that the loop does not keep is not worth storing for the live view alone. */
const LARGEST_SAMPLE_BYTES = 64 * 1024;

export interface ItemOptions {
  /** Temporal repeats the item as the loop's error mode says. Otherwise the workflow does. */
  retries: boolean;
  /** How long until the item's slot under the rate limit. */
  waitMs?: number;
  ratePerSecond?: number;
}

/** The activities that run a loop's whole body: for one item, or for many. */
export function itemActivities(jobs: Jobs) {
  return {
    async runItem(task: NodeTask, carried: Tries, options: ItemOptions): Promise<ItemResult> {
      const job = await jobs.get(task.job);
      const loop = job.node<LoopNode>(task.node);
      const item = task.scope.item!;
      const attemptWith = (outcome: Outcome): Attempt<ItemResult> => ({
        result: { kind: 'item', item, outcome },
        failure: outcome.error,
        fatal: outcome.fatal,
      });
      return guard(job, task, carried, {
        inItem: true,
        start: 'item',
        policy: options.retries ? loop.policy.itemRetry : undefined,
        before: (context) => awaitSlot(context, loop, options),
        async attempt({ log, ...context }, { made, since }) {
          const scope = await scopeWith(job, task, log, made);
          const outcome = await new DirectHost(context).attemptItem(loop, scope, log);
          const { isWaiting, dueAt, since: begunAt } = scope.item!;
          if (isWaiting)
            return {
              result: { kind: 'item', item, waiting: { made, since: since ?? begunAt, dueAt, isWaiting } },
            };
          if (!outcome) return undefined;
          const runs = await packRuns(job, loop, scope, outcome);
          return attemptWith({
            ...outcome,
            runs,
            durationMs: since ? Date.now() - since : outcome.durationMs,
          });
        },
        lost: (failure, { made }) => attemptWith(failedOutcome(loop.body, item.index, made + 1, failure)),
      });
    },

    async undoItem(task: NodeTask, carried: Tries): Promise<UndoResult> {
      const job = await jobs.get(task.job);
      return guard<UndoResult>(job, task, carried, {
        inItem: true,
        start: 'request',
        async attempt({ log, ...context }) {
          const undone = await new DirectHost(context).undoItem(
            job.node(task.node),
            await scopeWith(job, task, log),
            log,
          );
          return undone && { result: { kind: 'undone', ...undone } };
        },
        lost: ({ message }) => ({
          result: {
            kind: 'undone',
            tallies: {},
            error: { code: 'UNDO_FAILED', message: `its undo failed: ${message}` },
          },
        }),
      });
    },

    /** A local activity. The scope has the outputs of the item's nodes. */
    async evaluateCost(task: NodeTask, outcome: Omit<Outcome, 'runs'>): Promise<Outcome> {
      const job = await jobs.get(task.job);
      return withCost(job, job.node(task.node), await job.services.store.unpack<Scope>(task.scope), {
        ...outcome,
        runs: [],
      });
    },

    async runChunk(input: LaneInput): Promise<Progress> {
      return runChunk(await jobs.get(input.job), input);
    },
  };
}

/** The item's scope. From here on the activity's log is that of the item. */
export async function scopeWith(job: Job, task: NodeTask, log: StepLog, made?: number): Promise<Scope> {
  const scope = await job.services.store.unpack<Scope>(task.scope);
  const item = { ...scope.item!, made, steps: log.item.steps };
  log.item = item;
  return { ...scope, item, outputs: {} };
}

/** Items may reach a worker together: late ones, and those of one inner loop's several workflows. */
async function awaitSlot(
  context: RunContext,
  loop: LoopNode,
  { waitMs, ratePerSecond }: ItemOptions,
): Promise<void> {
  const { job, interrupt, holds } = context;
  if (waitMs) await sleep(waitMs, interrupt);
  // Lanes that share a rate each have a part of it, which says nothing of what one worker may do.
  if (!ratePerSecond || loop.policy.workers! > 1) return;
  const options = { pace: job.paceOf(loop), allowance: { slots: Infinity, ratePerSecond } };
  context.admissions = [new Admission(new SystemClock(), holds, options)];
  await awaitTurn(context, 'item', context.admissions[0]);
}

export async function packRuns(
  job: Job,
  loop: LoopNode,
  { item, total }: Scope,
  outcome: Outcome,
): Promise<NodeRun[]> {
  const isSample = item!.index < FIRST_SAMPLES || item!.index === total! - 1;
  const keepsAll =
    isSample || keepsResults(loop) || loop.policy.remember || job.plan.outline.historyDetail === 'full';
  const packed: NodeRun[] = [];
  for (const [position, run] of outcome.runs.entries()) {
    const { output } = run;
    const isNeeded = keepsAll || !output || output.loop || loop.exports.includes(loop.body[position].name);
    const isKept = isNeeded || JSON.stringify(output.result).length <= LARGEST_SAMPLE_BYTES;
    const kept = isKept ? run : { ...run, output: { result: null } };
    packed.push(await packRun(job.services.store, kept, job.inlineBytes('loop')));
  }
  return packed;
}
