import type { Manifest, Earlier } from '../../../protocol/pipeline';
import { copyOfSteps } from '../../log/records';
import { keptUnder } from '../../plan';
import type { PriorLoop, Steps } from '../../run';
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
  const lastWrite = graph.findLastIndex(({ name }) => all[name]?.kind === 'write');
  for (const [position, node] of graph.entries()) {
    const [prior, step] = [trails[node.name], all[node.name]];
    if (node.kind === 'loop' && prior && !node.policy.remember) {
      const trail = { ...prior.trail, live: undefined };
      loops[node.name] = { names: prior.names, trail, id, lineage, loop: node, historyDetail };
    }
    // Everything is read afresh, and only the writes stand. Where they read the time, it stays as it was.
    if (step?.kind === 'write' && step.state && node.repeat && !node.reports && !node.reportsIfFailed)
      steps[node.name] = { ...step, isFromBefore: true };
    else if (
      step?.now &&
      position < lastWrite &&
      node.kind === 'step' &&
      node.quick &&
      !node.role &&
      graph.some((other) => other.reads.includes(node.name) && all[other.name]?.kind === 'write')
    )
      steps[node.name] = { now: step.now, execution: step.execution };
  }
  return { lineage, job: await jobOf(manifest), isContinued: true, loops, steps };
}

/** The same, for a run that nobody has told to go on from it. Where a write has changed, that is a new one. */
export function unasked(earlier: Earlier, isContinued: boolean, job = earlier.job): Earlier {
  const steps = (job === earlier.job && copyOfSteps(earlier.steps)) || {};
  for (const step of Object.values(steps)) step.changed = 'resend';
  return { ...earlier, isContinued, steps };
}
