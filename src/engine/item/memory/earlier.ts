import type { Manifest, Earlier } from '../../../protocol/pipeline';
import { copyOfSteps } from '../../log/records';
import { orderOf } from '../../graph';
import { allNodes, keptUnder, type PlanNode } from '../../plan';
import type { PriorLoop, Step, Steps } from '../../run';
import { idOf, withoutCollections } from '../digest';

/** The same for two runs that have one pipeline, environment and input. */
export async function jobOf({ plan, input }: Pick<Manifest, 'plan' | 'input'>): Promise<string> {
  return idOf([keptUnder(plan), await withoutCollections(input)]);
}

/** What a run that has ended leaves for one that continues it. `trails` are those of its loops, by name. */
export async function earlierFrom(
  manifest: Manifest,
  trails: Record<string, PriorLoop | undefined>,
  all: Steps,
): Promise<Earlier> {
  const { id, lineage, plan, earlier } = manifest;
  const { graph, historyDetail } = plan.outline;
  // A loop that it never opened is where the run before it left that.
  const loops = { ...earlier?.loops };
  const steps: Steps = {};
  const inserted = { ...earlier?.inserted };
  const inOrder = orderOf(graph).map((position) => graph[position]);
  const firstLoop = inOrder.findIndex(({ kind }) => kind === 'loop');

  /** An overwrite ahead of the loops, such as one that clears their target, must not take back what they have done. */
  function stands(node: PlanNode, position: number): boolean {
    const step = all[node.name];
    if (!step?.state || isSentInEachRun(node, step)) return false;
    if (step.kind !== 'overwrite') return step.kind === 'write';
    const parts = [...allNodes([node])];
    const wasOnlyTried = manifest.limit !== undefined && parts.some(({ kind }) => kind === 'loop');
    if (step.state !== 'done' || wasOnlyTried || parts.some(({ name }) => isCommit(all[name]))) return false;
    return position < firstLoop || node.kind === 'transaction';
  }
  const standing = inOrder.filter(stands);
  for (const node of inOrder) {
    const [prior, step] = [trails[node.name], all[node.name]];
    if (node.kind === 'loop' && prior && !node.policy.remember) {
      const trail = { ...prior.trail, live: undefined };
      loops[node.name] = { names: prior.names, trail, id, lineage, loop: node, historyDetail };
    }
    // Everything is read afresh, and only the writes stand. Where they read the time, it stays as it was.
    if (standing.includes(node)) steps[node.name] = { ...step, isFromBefore: true, isOfOtherRun: true };
    else if (
      step?.now &&
      node.kind === 'step' &&
      node.quick &&
      !node.role &&
      graph.some(
        (other) =>
          other.reads.includes(node.name) && (standing.includes(other) || all[other.name]?.kind === 'write'),
      )
    )
      steps[node.name] = { now: step.now, execution: step.execution };
    if (step?.run?.inserted && !isSentInEachRun(node, step)) inserted[node.name] = step.run.inserted;
  }
  return { lineage, job: await jobOf(manifest), isContinued: true, loops, steps, inserted };
}

function isSentInEachRun({ repeat }: PlanNode, { hasReported }: Step): boolean {
  return !repeat || hasReported === true;
}

/** A commit's rows are no part of its request, so its record cannot tell whether they have changed. */
function isCommit(step: Step | undefined): boolean {
  return step?.kind === 'overwrite' && !Object.keys(step.request ?? {}).length;
}

/** The same, for a run that nobody has told to go on from it. In one long job, a write that has changed is a new one. */
export function unasked(earlier: Earlier, isContinued: boolean, job = earlier.job): Earlier {
  const steps = (job === earlier.job && copyOfSteps(earlier.steps)) || {};
  if (isContinued) for (const step of Object.values(steps)) step.changed = 'resend';
  return { ...earlier, isContinued, steps, inserted: job === earlier.job ? earlier.inserted : undefined };
}
