import type { StepNode, TransactionNode } from '../engine/plan';
import type { NodeRun, Scope } from '../engine/run';
import type { Place } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import type { Tries } from '../protocol/tries';
import { packRun } from './pack-run';
import { DirectHost } from '../runtime/host';
import { Interrupt } from '../runtime/interrupt';
import type { Job, Jobs } from '../runtime/job';
import { guard, type Attempt } from './guard';

/** A workflow's scope with its values read from the store. The input's results are read only if they are used. */
export async function unpackScope(job: Job, { node, scope }: Place): Promise<Scope> {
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

function isInItem({ scope }: Place): boolean {
  return scope.parent !== undefined;
}

async function nodeResult(job: Job, place: Place, run: NodeRun): Promise<NodeResult> {
  const inlineBytes = job.inlineBytes(isInItem(place) ? 'loop' : 'top');
  return { kind: 'node', node: place.node, run: await packRun(job.services.store, run, inlineBytes) };
}

/** A node's run as an attempt of its activity. Undefined if it was interrupted. */
export async function nodeAttempt(
  job: Job,
  place: Place,
  run: NodeRun,
  { made }: Tries,
): Promise<Attempt<NodeResult> | undefined> {
  if (run.status === 'interrupted') return undefined;
  const result = await nodeResult(job, place, made ? { ...run, attempts: made + 1 } : run);
  return { result, failure: run.error, fatal: run.error };
}

export function lostNode({ node }: Place, error: NodeRun['error']): Attempt<NodeResult> {
  return { result: { kind: 'node', node, run: { status: 'failed', error } }, failure: error };
}

/** The activities that run one node for a workflow. */
export function nodeActivities(jobs: Jobs) {
  return {
    async runNode(place: Place, carried: Tries): Promise<NodeResult> {
      const job = await jobs.get(place.job);
      const node = job.node<StepNode | TransactionNode>(place.node);
      return guard(job, carried, {
        inItem: isInItem(place),
        policy: node.retry,
        async attempt(site, tries) {
          const run = await new DirectHost(site).attempt(node, await unpackScope(job, place));
          return nodeAttempt(job, place, run, tries);
        },
        lost: (failure) => lostNode(place, failure),
      });
    },

    /** A local activity, for a node that is short and has no side effects. */
    async evaluateNode(place: Place): Promise<NodeResult> {
      const job = await jobs.get(place.job);
      const host = new DirectHost({ job, interrupt: new Interrupt() });
      return nodeResult(
        job,
        place,
        await host.attempt(job.node<StepNode>(place.node), await unpackScope(job, place)),
      );
    },
  };
}
