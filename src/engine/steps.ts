import { allNodes, outputName, type LoopNode, type PlanNode } from './plan';
import type { Item, NodeRun, Outcome, Output, Scope, StepRecord } from './run';

// An item's record keeps what its steps have done. Whatever goes on from the record reuses that: another
// attempt, a worker after a crash, and a retry. `repeat`, `undo`, keys and inner repair all rest on it.

export function stepRecord(item: Pick<Item, 'steps'>, name: string): StepRecord {
  return ((item.steps ??= {})[name] ??= {});
}

/** Notes what a later attempt, a retry or an undo needs of a node that has just run for an item. */
export function rememberRun(
  node: PlanNode,
  scope: Scope,
  run: NodeRun,
  item: Pick<Item, 'steps'>,
  now: number,
): void {
  if (node.kind === 'loop' && run.trail) {
    const step = stepRecord(item, node.name);
    step.items = { names: node.body.map(({ name }) => name), trail: run.trail };
    step.at = now;
    // What the repair asked for is now in the records of the inner items.
    if (step.repair) step.repair = {};
  }
  if (!node.undo || (run.status !== 'completed' && run.status !== 'completed_with_errors')) return;
  const outputs: Record<string, Output> = { ...run.exports, [outputName(node)]: run.output! };
  for (const name of node.reads) if (scope.outputs[name]) outputs[name] = scope.outputs[name];
  const step = stepRecord(item, node.name);
  if (!step.undo) step.at = now;
  step.undo = outputs;
}

/** Marks the steps of an item that has finally failed for undoing. False if there are none. */
export function beginUndo({ body }: LoopNode, { steps }: Item): boolean {
  const owing = body.filter((node) => {
    const step = steps?.[node.name];
    return step?.undo ?? (step?.items && [...allNodes([node])].some(({ undo }) => undo));
  });
  for (const { name } of owing) steps![name].isUndoing = true;
  return owing.length > 0;
}

/** An undo that was begun must be finished before its step may be trusted or run again. */
export function isUndoing({ steps }: Item): boolean {
  return steps !== undefined && Object.values(steps).some((step) => step.isUndoing);
}

/** Whether an item of an inner loop failed, at any depth. A retry then runs this one again, even if it succeeded. */
export function hasInnerFailure({ runs }: Pick<Outcome, 'runs'>): boolean {
  return runs.some(
    ({ status, inner }) =>
      status === 'completed_with_errors' ||
      (inner !== undefined && Object.values(inner).some(({ tolerated }) => tolerated)),
  );
}

/** Whether anything in the loop depends on the records of its steps from one attempt to the next. */
export function reliesOnSteps({ body }: LoopNode): boolean {
  return [...allNodes(body)].some(({ repeat, undo }) => repeat ?? undo);
}
