import { orderOf } from '../engine/graph';
import { changesState } from '../engine/plan';
import { reportOf } from '../engine/report';
import type { NodeRun } from '../engine/run';
import type { Manifest } from '../protocol/pipeline';
import type { StateOutcome } from '../protocol/state';
import type { Store } from '../store/store';
import { materialize } from '../values/collection';
import type { JsonObject, Value } from '../values/value';
import type { StateKeeper } from './keeper';

const OVERTAKEN =
  'The state was not committed, since another run, or "fanfold state", has committed since this one began.';

/** Commits what a run has staged, if it has left nothing behind. The run has ended, and was not interrupted. */
export async function commitRun(
  keeper: StateKeeper,
  store: Store,
  { id, execution, plan: { outline }, state, limit }: Manifest,
  runs: NodeRun[],
): Promise<StateOutcome> {
  const { graph } = outline;
  if (limit !== undefined || reportOf(id, outline, runs).status !== 'completed')
    return { committed: false, warnings: [] };

  let { values } = state!;
  for (const position of orderOf(graph)) {
    const [node, { status, output }] = [graph[position], runs[position]];
    if (node.kind !== 'step' || node.role !== 'state' || status !== 'completed') continue;
    values = { ...values, ...((await materialize(await store.unpack<Value>(output!.result))) as JsonObject) };
  }
  const committed = await keeper.commit(execution, { ...state!, values });
  return {
    committed,
    warnings: committed ? [] : [{ node: graph.findLast(changesState)!.name, message: OVERTAKEN }],
  };
}
