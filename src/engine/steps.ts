import type { Failure } from '../platform/values/errors';
import { orderOf } from './graph';
import { allNodes, outputName, type Graph, type LoopNode, type PlanNode } from './plan';
import {
  isFatal,
  type Item,
  type NodeRun,
  type Outcome,
  type Output,
  type Scope,
  type Step,
  type Steps,
} from './run';

// An item's record keeps what its steps have done. Whatever goes on from the record interprets the item again, and
// replays what it finds there: another attempt, a worker after a crash, the end of a long wait, and a retry.

export function stepOf(item: Pick<Item, 'steps'>, name: string): Step {
  return ((item.steps ??= {})[name] ??= {});
}

function isWrite(step: Step | undefined): boolean {
  return step?.kind === 'write' || step?.kind === 'overwrite';
}

/** Whether a step has, or may have, changed something. */
export function mayHaveEffect(step: Step | undefined): boolean {
  return (isWrite(step) && step!.state !== undefined) || Object.values(step?.steps ?? {}).some(mayHaveEffect);
}

type Replayed = Pick<PlanNode, 'name' | 'repeat' | 'handled' | 'callsOut'> & { reads?: string[] };

/** A graph's nodes in the order that they run. The steps in a transaction belong to the item around it. */
function inOrder(graph: Graph): Replayed[] {
  return orderOf(graph).flatMap((position): Replayed[] => {
    const node = graph[position];
    if (node.kind === 'transaction') return [...inOrder(node.body), node];
    if (node.kind === 'step') return [node];
    const repeatsAlways = [...allNodes(node.body)].some(
      (inner) => inner.kind !== 'loop' && inner.callsOut && !inner.repeat,
    );
    return [{ ...node, repeat: repeatsAlways ? undefined : 'auto' }];
  });
}

/**
 * Readies the steps of an item that has failed, or was cut short, for running again. Those up to its last write that
 * finished or got no answer will be replayed, and the later ones will run afresh. With the error that `ended` it, the
 * errors that it had gone past stand too, if it has acted on them.
 */
export function rewind(graph: Graph, steps: Steps | undefined, ended?: Failure): void {
  if (steps) rewindNodes(inOrder(graph), steps, ended);
}

function rewindNodes(nodes: Replayed[], steps: Steps, ended?: Failure): void {
  const lastEffect = nodes.findLastIndex(({ name }) => isWrite(steps[name]) && steps[name].state);
  const lastWrite = nodes.findLastIndex(({ name }) => isWrite(steps[name]));
  for (const [at, { name, repeat, handled, callsOut }] of nodes.entries()) {
    if (!Object.hasOwn(steps, name)) continue;
    const step = steps[name];
    const isReplayed = at < lastEffect;
    const isAlways = callsOut && !repeat;
    // A write that was refused comes again with the same bytes, so the times that led to it stay.
    if (at > lastWrite) step.now = step.execution = undefined;
    if (!isReplayed) step.wait = undefined;
    if (step.steps) {
      const parts = Object.entries(step.steps).map(([name, { repeat, run }]) => ({
        name,
        repeat,
        callsOut,
        handled: run?.error && (true as const),
      }));
      rewindNodes(parts, step.steps);
    }

    if (step.items) {
      if (isAlways || !isReplayed) step.isDue = true;
    } else if (step.state !== 'done') {
      // The item took its path by an error that was handled. Any other error is worth another try.
      const isActedOn = ended && nodes.slice(at, lastEffect + 1).some(({ reads }) => reads?.includes(name));
      if (!(handled ?? isActedOn) || !isReplayed || isAlways) step.run = undefined;
    } else if (isWrite(step)) {
      step.isDue = isAlways || undefined;
      step.isFromBefore = true;
    } else if (isAlways || (!isReplayed && repeat !== 'untilDone' && repeat !== 'never')) {
      step.state = step.run = undefined;
    }
  }
}

/** The step's next request is a new one, under a new key. */
export function renew(step: Step): void {
  step.renewals = (step.renewals ?? 0) + 1;
  step.state = step.run = step.request = step.group = step.isDue = step.isFromBefore = undefined;
}

/** A step that reports on a repaired loop only by its `when` tells of it anew if items have failed again. */
export function renewIfStale(step: Step, { reports }: Scope): void {
  if (!step.isStale) return;
  step.isStale = undefined;
  if (!reports) return;
  renew(step);
  step.now = step.execution = undefined;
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
    const step = stepOf(item, node.name);
    step.items = { names: node.body.map(({ name }) => name), trail: run.trail };
    step.at = now;
    step.isDue = run.status === 'failed' || undefined;
    if (mayHaveWritten(node, run)) Object.assign(step, { kind: 'write', state: 'done' });
    // What the repair asked for is now in the records of the inner items.
    if (step.repair) step.repair = {};
  } else if (run.error && !isFatal(node, run) && node.kind === 'step' && !node.quick) {
    // The item goes on past this error, so a replay must too.
    stepOf(item, node.name).run = { ...run, error: { ...run.error, transient: undefined } };
  }
  if (!node.undo || (run.status !== 'completed' && run.status !== 'completed_with_errors')) return;
  const outputs: Record<string, Output> = { ...run.exports, [outputName(node)]: run.output! };
  for (const name of node.reads) if (scope.outputs[name]) outputs[name] = scope.outputs[name];
  const step = stepOf(item, node.name);
  if (!step.undo) step.at = now;
  step.undo = outputs;
}

function mayHaveWritten(loop: LoopNode, { inner }: NodeRun): boolean {
  const hasSucceeded = ({ name }: PlanNode): boolean => !inner || inner[name]?.ran > inner[name]?.failed;
  return [...allNodes(loop.body)].some(
    (node) => node.kind !== 'loop' && node.callsOut && node.callKind !== 'read' && hasSucceeded(node),
  );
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

/**
 * Whether an item of an inner loop failed, at any depth, or a write was held back for that. A retry then runs this
 * one again, even if it succeeded.
 */
export function hasInnerFailure({ runs }: Pick<Outcome, 'runs'>): boolean {
  return runs.some(
    ({ status, inner, heldBack }) =>
      heldBack !== undefined ||
      status === 'completed_with_errors' ||
      (inner !== undefined && Object.values(inner).some(({ tolerated }) => tolerated)),
  );
}

/** The states of the writes among some steps, as text that changes when one of them does. */
export function effectsIn(steps: Steps = {}): string {
  const effects = Object.entries(steps).map(([name, step]) =>
    step.items
      ? JSON.stringify(step.items)
      : (isWrite(step) && step.state ? name + step.state : '') + effectsIn(step.steps),
  );
  return effects.join('');
}
