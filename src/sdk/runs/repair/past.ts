import type { LoopNode, PlanNode } from '../../../engine/plan';
import type { ItemRepair, NodeRun, PriorLoop, Steps } from '../../../engine/run';
import type { Manifest } from '../../../protocol/pipeline';
import { readJournal } from '../../../engine/log/journal';
import type { Store } from '../../../platform/store/store';
import type { RunRecord } from '../history/record';
import { refusal } from './refusal';
import { copyOfSteps } from '../../../engine/log/records';
import { stepFromRun } from '../../../engine/log/upgrade';

/** What a run, with the runs that it repaired, has done. */
export interface Past {
  manifest: Manifest;
  /** By name: its top-level nodes. */
  nodes: Map<string, PastNode>;
  steps: Steps;
}

export interface PastNode {
  node: PlanNode;
  run: NodeRun;
  /** For a loop that read its source. */
  loop?: PriorLoop & {
    repair: ItemRepair;
    hasSuccess: boolean;
    /** Under that repair, an item with a record runs again. */
    hasRepairs?: boolean;
  };
}

export async function pastOf(record: RunRecord): Promise<Past> {
  const { id, store, history } = record;
  if (!history.endedAt) throw refusal(id, 'it is still running. Resume it, or stop it first.');
  const manifest = await record.manifest();
  if (!history.recorded || !manifest) {
    throw refusal(id, `it left no complete record of what succeeded. ${history.failure?.message ?? ''}`);
  }

  const runs = await store.unpack<NodeRun[]>(history.recorded.runs);
  const steps = copyOfSteps(await store.unpack<Steps | undefined>(history.recorded.steps)) ?? {};
  const nodes = new Map<string, PastNode>();
  for (const [position, node] of manifest.plan.outline.graph.entries()) {
    // A retry that ended early has not undone what it had taken over.
    const run = manifest.repair?.reused[node.name] ?? runs[position];
    if (node.kind === 'loop' && run.status === 'failed' && !run.trail && !history.ended.has(node.name)) {
      throw refusal(
        id,
        `"${node.name}" was ended from outside, so it is not known which of its items succeeded.`,
      );
    }
    if (node.kind === 'loop' && run.dispatch && !run.trail) {
      throw refusal(
        id,
        `"${node.name}" could not record which of its items succeeded: ${run.error?.message}`,
      );
    }
    const step =
      !history.recorded.steps &&
      stepFromRun(node, run, manifest.repair?.unsettled?.[node.name] ?? manifest.execution);
    if (step) steps[node.name] = step;
    nodes.set(node.name, {
      node,
      run,
      loop: node.kind === 'loop' ? await loopOf(store, manifest, node, run) : undefined,
    });
  }
  return { manifest, nodes, steps };
}

async function loopOf(
  store: Store,
  { repair }: Manifest,
  loop: LoopNode,
  { trail }: NodeRun,
): Promise<PastNode['loop']> {
  const earlier = repair?.loops[loop.name];
  const prior = trail
    ? {
        names: loop.body.map(({ name }) => name),
        trail: { committed: earlier?.trail.committed, ...trail, live: undefined },
      }
    : earlier;
  if (!prior) return undefined;
  // A retry that never opened the loop leaves its corrections for the next.
  const pending: ItemRepair = { values: trail ? undefined : earlier?.repair?.values };
  for await (const records of readJournal(store, prior.trail.journal)) {
    if (records.some(({ error, skipped }) => !error && skipped === undefined))
      return { ...prior, repair: pending, hasSuccess: true };
  }
  return { ...prior, repair: pending, hasSuccess: false };
}
