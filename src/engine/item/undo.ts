import { firstCheckpoint } from '../loop/checkpoint';
import { orderOf, runGraph, type GraphHost } from '../graph';
import { failuresOf, type Undone } from '../outcome';
import { outputName, type LoopNode, type PlanNode } from '../plan';
import type { Item, Scope, StepRecord } from '../run';
import { beginUndo } from '../steps';
import { addMarks, markOf } from '../loop/tally';
import { CheckpointWriter } from '../log/checkpoint-writer';
import { readJournal } from '../log/journal';
import { copyOfSteps, type ItemRecord } from '../log/records';
import { SourceReader } from '../log/source-reader';
import { renew } from './repeat';
import type { Surroundings } from './surroundings';

/**
 * Undoes the marked steps of the item in `scope`, latest first, and gives each a new key. It is safe to repeat from
 * the same record, since the undo then has the same keys too. Undefined if it was interrupted.
 */
export async function undoItem(
  around: Surroundings,
  loop: LoopNode,
  scope: Scope,
  hostIn: (around: Surroundings) => GraphHost,
): Promise<Undone | undefined> {
  const { job, interrupt } = around;
  const { store } = job.services;
  const undone: Undone = { tallies: {} };

  async function undoSteps({ body }: LoopNode, itemScope: Scope): Promise<void> {
    const { steps = {} } = itemScope.item!;
    const owing = orderOf(body)
      .map((position) => body[position])
      .filter(({ name }) => steps[name]?.isUndoing);
    for (const node of owing.sort((a, b) => steps[a.name].at! - steps[b.name].at!).reverse()) {
      const step = steps[node.name];
      const isSettled = !step.undo || (await undoStep(node, step, itemScope));
      if (node.kind === 'loop' && step.items) await undoInnerItems(node, step, itemScope);
      if (interrupt.fired) return;
      if (isSettled) step.isUndoing = undefined;
    }
  }

  /** False if it is left half done, or nobody knows. A retry then finishes it before the step runs again. */
  async function undoStep(node: PlanNode, step: StepRecord, itemScope: Scope): Promise<boolean> {
    const [graph = [], outputs] = [node.undo, step.undo!];
    const steps = Object.fromEntries(graph.map(({ name }) => [name, { renewals: step.renewals }]));
    const host = hostIn({
      ...around,
      bookmark: undefined,
      memory: { item: { steps }, unrecorded: [], save: async () => {} },
    });
    const parent = { ...itemScope, outputs, input: [outputs[outputName(node)]] };
    const runs = await runGraph(graph, { parent, outputs: {} }, host);
    if (interrupt.fired) return false;
    addMarks(undone.tallies, graph, runs.map(markOf));
    const { fatal } = failuresOf(graph, runs);
    if (fatal) {
      undone.error ??= {
        code: 'UNDO_FAILED',
        message: `the undo of "${node.name}" failed: ${fatal.message}`,
      };
      const hadEffect = runs.some((run, at) => graph[at].callsOut && run.status === 'completed');
      return !hadEffect && !/^(TIMEOUT|CONNECTION)$/.test(fatal.code);
    }
    renew(step);
    Object.assign(step, { undo: undefined, done: undefined, request: undefined });
    return true;
  }

  async function undoInnerItems(inner: LoopNode, step: StepRecord, itemScope: Scope): Promise<void> {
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
        await undoSteps(inner, { parent: itemScope, item, total: trail.total, outputs: {} });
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

  await undoSteps(loop, scope);
  return interrupt.fired ? undefined : undone;
}
