import { orderOf } from '../../engine/graph';
import { changesState, type PlanNode } from '../../engine/plan';
import { reportOf, type RunWarning } from '../../engine/report';
import type { NodeRun } from '../../engine/run';
import { hasInnerFailure } from '../../engine/steps';
import type { Manifest } from '../../protocol/pipeline';
import type { StateOutcome } from '../../protocol/state';
import type { Store } from '../../platform/store/store';
import { materialize } from '../../platform/values/collection';
import type { JsonObject, Value } from '../../platform/values/value';
import { leftoversOf } from './carried';
import type { StateKeeper } from '../../engine/item/memory/state-keeper';

const OVERTAKEN =
  'The state was not committed, since another run, or "fanfold state", has committed since this one began.';

/** Commits what a run has staged, if it has left nothing behind. The run has ended, and was not interrupted. */
export async function commitRun(
  keeper: StateKeeper,
  store: Store,
  { id, execution, lineage, plan: { outline }, state, limit, dryRun }: Manifest,
  runs: NodeRun[],
): Promise<StateOutcome> {
  const { graph } = outline;
  const carries = (node: PlanNode, { status, partial }: NodeRun): boolean =>
    node.kind === 'loop' &&
    changesState(node) &&
    !partial &&
    (status === 'completed' || status === 'completed_with_errors');
  // How the run would have ended but for the items that are carried over.
  const rest = runs.map((run, position): NodeRun =>
    carries(graph[position], run) ? { status: 'completed' } : run,
  );
  const warnings: RunWarning[] = [];
  if (dryRun || limit !== undefined || reportOf(id, outline, rest).status !== 'completed')
    return { committed: false, warnings };

  const carried = { ...state!.carried };
  for (const [position, node] of graph.entries()) {
    const run = runs[position];
    if (!carries(node, run)) continue;
    const left =
      run.status === 'completed' && !hasInnerFailure({ runs: [run] })
        ? { items: [], warnings: [] }
        : await leftoversOf(store, await store.unpack(run.trail!), lineage);
    warnings.push(...left.warnings.map((message) => ({ node: node.name, message })));
    if (!left.items) return { committed: false, warnings };
    carried[node.name] = left.items;
  }
  for (const [node, { length }] of Object.entries(carried)) {
    if (graph.some((each) => each.name === node && each.kind === 'loop' && changesState(each))) continue;
    const message = `Items that this loop left are still carried (${length}), but the pipeline has no such loop with carryOver now.`;
    warnings.push({ node, message });
  }

  let { values } = state!;
  for (const position of orderOf(graph)) {
    const [node, { status, output }] = [graph[position], runs[position]];
    if (node.kind !== 'step' || node.role !== 'state' || status !== 'completed') continue;
    values = { ...values, ...((await materialize(await store.unpack<Value>(output!.result))) as JsonObject) };
  }
  const committed = await keeper.commit(execution, { ...state!, values, carried });
  return {
    committed,
    warnings: committed ? warnings : [{ node: graph.findLast(changesState)!.name, message: OVERTAKEN }],
  };
}
