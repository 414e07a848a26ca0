import { Holds } from '../engine/loop/admission';
import type { StepNode, TransactionNode } from '../engine/plan';
import type { NodeRun, Scope } from '../engine/run';
import type { NodeTask } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import type { Tries } from '../protocol/tries';
import { packRun, packSteps } from './pack-run';
import { DirectHost } from '../engine/item/host';
import { Interrupt } from '../engine/item/interrupt';
import type { Job, Jobs } from '../engine/item/job';
import { guard, type Attempt } from './guard';
import { StepLog, NO_KEEPER } from '../engine/item/step-log';
import { copyOfSteps } from '../engine/log/records';

/** A workflow's scope with its values read from the store. The input's results are read only if they are used. */
export async function unpackScope(job: Job, { node, scope }: NodeTask): Promise<Scope> {
  const usesInput =
    job.node(node).kind === 'transaction' ||
    job.plan.sources[node].uses.some((name) => name === 'input' || name === '*');
  const input = usesInput
    ? scope.input
    : scope.input?.map(({ metadata, result, loop }) =>
        loop ? { result, loop } : { result: null, metadata },
      );
  return job.services.store.unpack<Scope>({ ...scope, input });
}

function isInItem({ scope }: NodeTask): boolean {
  return scope.parent !== undefined;
}

export async function nodeResult(job: Job, task: NodeTask, run: NodeRun): Promise<NodeResult> {
  const inlineBytes = job.inlineBytes(isInItem(task) ? 'loop' : 'top');
  return { kind: 'node', node: task.node, run: await packRun(job.services.store, run, inlineBytes) };
}

/** A node's run as an attempt of its activity. Undefined if it was interrupted. */
export async function nodeAttempt(
  job: Job,
  task: NodeTask,
  run: NodeRun,
  { made }: Tries,
): Promise<Attempt<NodeResult> | undefined> {
  if (run.status === 'interrupted') return undefined;
  const result = await nodeResult(job, task, made ? { ...run, attempts: made + 1 } : run);
  return { result, failure: run.error, fatal: run.error };
}

export function lostNode({ node }: NodeTask, error: NodeRun['error']): Attempt<NodeResult> {
  return { result: { kind: 'node', node, run: { status: 'failed', error } }, failure: error };
}

/** The activities that run one node for a workflow. */
export function nodeActivities(jobs: Jobs) {
  return {
    async runNode(task: NodeTask, carried: Tries): Promise<NodeResult> {
      const job = await jobs.get(task.job);
      const node = job.node<StepNode | TransactionNode>(task.node);
      return guard(job, task, carried, {
        inItem: isInItem(task),
        start: isInItem(task) && !task.beginsItem ? 'request' : 'item',
        policy: node.retry,
        async attempt(context, tries) {
          const run = await new DirectHost(context).attempt(node, await unpackScope(job, task));
          return nodeAttempt(job, task, run, tries);
        },
        lost: (failure) => lostNode(task, failure),
      });
    },

    /** See `flushDeadPolls`. */
    async ping(): Promise<void> {},

    /** A local activity, for a node that is short and has no side effects. */
    async evaluateNode(task: NodeTask): Promise<NodeResult> {
      const job = await jobs.get(task.job);
      const { store } = job.services;
      const log = new StepLog({ steps: copyOfSteps(await store.unpack(task.steps)) }, NO_KEEPER);
      const host = new DirectHost({ job, interrupt: new Interrupt(), holds: new Holds(), log });
      const run = await host.attempt(job.node<StepNode>(task.node), await unpackScope(job, task));
      return {
        ...(await nodeResult(job, task, run)),
        steps: await packSteps(store, log.item.steps, job.inlineBytes('loop')),
      };
    },
  };
}
