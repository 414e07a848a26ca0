import type { LoopNode, PlanNode } from '../../../engine/plan';
import {
  INTERRUPTED,
  SKIPPED,
  type ItemRepair,
  type NodeRun,
  type PriorLoop,
  type Steps,
} from '../../../engine/run';
import type { Manifest } from '../../../protocol/pipeline';
import { readJournal } from '../../../engine/log/journal';
import type { Store } from '../../../platform/store/store';
import type { RunRecord } from '../history/record';
import { refusal } from './refusal';
import { copyOfSteps } from '../../../engine/log/records';
import { addStepFromRun } from '../../../engine/log/upgrade';
import type { FanfoldError } from '../../../platform/values/errors';
import type { RunHistory } from '../history/run-history';
import { UNTOLD } from '../history/salvage';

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
  if (!manifest) throw refusal(id, `it never began. ${history.failure?.message ?? ''}`);

  const { graph } = manifest.plan.outline;
  const { recorded } = history;
  const runs = await store.unpack<NodeRun[]>(recorded?.runs ?? graph.map((node) => runSoFar(history, node)));
  const isUnrecorded = (node: PlanNode, { status, dispatch, trail }: NodeRun): boolean =>
    node.kind === 'loop' && !trail && (!!dispatch || (status === 'failed' && !history.ended.has(node.name)));
  const isWhole = recorded && !graph.some((node, position) => isUnrecorded(node, runs[position]));
  const salvaged = isWhole
    ? undefined
    : await record.salvage(manifest).catch((error: FanfoldError) => {
        throw error.code === UNTOLD ? refusal(id, error.message) : error;
      });
  const steps = copyOfSteps(await store.unpack<Steps | undefined>(recorded?.steps)) ?? salvaged?.steps ?? {};

  const nodes = new Map<string, PastNode>();
  for (const [position, node] of graph.entries()) {
    // A retry that ended early has not undone what it had taken over.
    let run = manifest.repair?.reused[node.name] ?? runs[position];
    const { trail, isClosing } = salvaged?.loops.get(node.name) ?? {};
    if (isClosing && (node as LoopNode).commits.length)
      throw refusal(
        id,
        `"${node.name}" was ended as it committed, so it is not known whether its rows are in.`,
      );
    if (trail) run = { status: 'failed', error: run.error ?? history.failure, trail };
    addStepFromRun(
      manifest.plan,
      steps,
      node,
      run,
      manifest.repair?.unsettled?.[node.name] ?? manifest.execution,
    );
    nodes.set(node.name, {
      node,
      run,
      loop: node.kind === 'loop' ? await loopOf(store, manifest, node, run) : undefined,
    });
  }
  return { manifest, nodes, steps };
}

/** A top-level node's run, in a run that was ended before its report. */
function runSoFar({ compiled, begun, ended }: RunHistory, { name }: PlanNode): NodeRun {
  const { graph } = compiled!.outline;
  const run = ended.get(name);
  if (!run) return begun.has(name) ? INTERRUPTED : SKIPPED;
  if (run.holdMs === undefined) return run;
  // A wait is over if something has followed it.
  const isOver = graph.some(
    (next) =>
      (begun.has(next.name) || ended.has(next.name)) &&
      next.after.some(({ from }) => graph[from].name === name),
  );
  return isOver ? { ...run, holdMs: undefined } : INTERRUPTED;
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
