import { firstCheckpoint } from '../loop/checkpoint';
import { orderOf, runGraph, type GraphHost } from '../graph';
import { failuresOf, type Undone } from '../outcome';
import { outputName, type LoopNode, type PlanNode } from '../plan';
import type { Item, Scope, Step } from '../run';
import { beginUndo, renew, rewind } from '../steps';
import { addMarks, markOf } from '../loop/tally';
import { CheckpointWriter } from '../log/checkpoint-writer';
import { readJournal } from '../log/journal';
import { copyOfSteps, type ItemRecord } from '../log/records';
import { SourceReader } from '../log/source-reader';
import { forItem, type RunContext } from './context';
import { StepLog, NO_KEEPER } from './step-log';

/**
 * Undoes the marked steps of the item in `scope`, latest first, and gives each a new key. It is safe to repeat from
 * the same record, since the undo then has the same keys too. Undefined if it was interrupted.
 */
export async function undoItem(
  context: RunContext,
  loop: LoopNode,
  scope: Scope,
  hostIn: (context: RunContext) => GraphHost,
): Promise<Undone | undefined> {
  const { job, interrupt } = context;
  const { store } = job.services;
  const undone: Undone = { tallies: {} };

  async function undoSteps({ body }: LoopNode, itemScope: Scope, log: StepLog): Promise<void> {
    const { steps = {} } = itemScope.item!;
    const owing = orderOf(body)
      .map((position) => body[position])
      .filter(({ name }) => steps[name]?.isUndoing);
    for (const node of owing.sort((a, b) => steps[a.name].at! - steps[b.name].at!).reverse()) {
      const step = steps[node.name];
      const isSettled = !step.undo || (await undoStep(node, step, itemScope, log));
      if (node.kind === 'loop' && step.items) await undoInnerItems(node, step, itemScope);
      if (interrupt.fired) return;
      if (isSettled) step.isUndoing = undefined;
    }
    rewind(body, steps);
  }

  /** False if it is left half done, or nobody knows. A retry then finishes it before the step runs again. */
  async function undoStep(node: PlanNode, step: Step, itemScope: Scope, log: StepLog): Promise<boolean> {
    const [graph = [], outputs] = [node.undo, step.undo!];
    for (const { name } of graph) log.step(name).renewals ??= step.renewals;
    const steps = log.item.steps!;
    const host = hostIn(forItem(context, log));
    const parent = { ...itemScope, outputs, input: [outputs[outputName(node)]] };
    const runs = await runGraph(graph, { parent, outputs: {} }, host);
    await log.complete();
    if (runs.some(({ status }) => status === 'interrupted')) return false;
    if (runs.some(({ resent }) => resent)) undone.resent = true;
    addMarks(undone.tallies, graph, runs.map(markOf));
    const { fatal } = failuresOf(graph, runs);
    if (fatal) {
      undone.error ??= {
        code: 'UNDO_FAILED',
        message: `the undo of "${node.name}" failed: ${fatal.message}`,
      };
      rewind(graph, steps);
      // A read has a state only if a write came after it.
      return graph.every(({ name }) => !steps[name].state);
    }
    for (const { name } of graph) delete steps[name];
    renew(step);
    step.undo = step.now = step.execution = undefined;
    return true;
  }

  async function undoInnerItems(inner: LoopNode, step: Step, itemScope: Scope): Promise<void> {
    const { names, trail } = step.items!;
    // A loop with an undo of its own has been taken back as a whole.
    const isWhole = inner.undo !== undefined && !step.undo && step.renewals !== undefined;
    const records: ItemRecord[] = [];
    for await (const page of readJournal(store, trail.journal, { unfinished: true })) records.push(...page);
    const source = new SourceReader(trail.source!);
    const start = firstCheckpoint();
    const writer = await CheckpointWriter.open(store, inner, job.recording(inner), start);
    const items: Item[] = [];
    for (const { index, steps, key } of records)
      items.push({ ...(await source.at(index))!, key, steps: copyOfSteps(steps) });

    const latest = ({ steps = {} }: Item): number =>
      Math.max(0, ...Object.values(steps).map(({ at = 0 }) => at));
    const owing = new Set(items.filter((item) => beginUndo(inner, item)));
    for (const item of [...owing].sort((a, b) => latest(a) - latest(b)).reverse()) {
      if (!interrupt.fired)
        await undoSteps(
          inner,
          { parent: itemScope, item, total: trail.total, outputs: {} },
          new StepLog(item, NO_KEEPER),
        );
    }
    if (interrupt.fired) return;
    for (const [at, item] of isWhole ? [] : items.entries()) {
      const record = records[at];
      writer.add(item, owing.has(item) || record.progress ? undefined : record);
    }
    const { journal } = await writer.checkpoint(start.fold, start.pace, { final: true });
    const salt = isWhole ? `u${step.renewals}` : trail.source!.salt;
    step.items = { names, trail: { ...trail, journal, live: undefined, source: { ...trail.source!, salt } } };
  }

  await undoSteps(loop, scope, context.log!);
  return interrupt.fired ? undefined : undone;
}
