import type { Checkpoint, LoopRecord, Source } from '../engine/checkpoint';
import { Fold, digestOf, type FoldState } from '../engine/fold';

import { outputName, type LoopNode, type StepNode } from '../engine/plan';
import { itemsOf, type NodeRun, type Output, type Scope } from '../engine/run';
import { verdictOf, type Interruption } from '../engine/verdict';
import { compactJournal, findRecord, readJournal } from '../journal/journal';
import { liveOf } from '../journal/checkpoint-writer';
import type { Store } from '../store/store';

import { commitBatch, handedUp } from './batch';
import type { Surroundings } from './call';
import { loopResult } from './loop-result';

export interface Closing {
  source: Source;
  checkpoint: Checkpoint;
  interruption?: Interruption;
}

/** Makes a loop's LoopResult from its journal, and commits its batch or rolls it back. It is safe to repeat. */
export async function closeLoop(
  around: Surroundings,
  loop: LoopNode,
  scope: Scope,
  closing: Closing,
): Promise<NodeRun> {
  const { store } = around.job.services;
  const { source, checkpoint, interruption } = closing;
  const isOutermost = !itemsOf(scope).length;
  const total = source.items.length;
  const journal = await compactJournal(store, checkpoint.journal);
  const fold = await foldTheRest(store, loop, { ...checkpoint, journal }, total);
  const verdict = verdictOf(loop.policy, fold, total, interruption);

  const trail: LoopRecord = {
    total,
    journal,
    stoppedAt: fold.stop?.index,
    live: await liveOf(store, checkpoint),
  };
  if (isOutermost) {
    trail.source = source;
    trail.committed = { ...around.job.manifest.repair?.loops[loop.name]?.trail.committed };
  }
  const run: NodeRun = {
    status: verdict.status,
    error: verdict.error,
    output: { result: await loopResult(store, loop, trail, fold, verdict), loop: true },
    exports: await lastOutputs(store, loop, trail, fold),
    inner: fold.tallies,
    trail,
    items: isOutermost ? { total, succeeded: fold.successCount, failed: fold.errorCount } : undefined,
  };
  return verdict.partial || verdict.status === 'failed' ? run : endBatches(around, loop, scope, run);
}

/** After a timeout or a Stop every finished item counts, whatever gaps lie before it. */
async function foldTheRest(
  store: Store,
  loop: LoopNode,
  checkpoint: Checkpoint,
  total: number,
): Promise<FoldState> {
  if (checkpoint.fold.stop || checkpoint.fold.next === total) return checkpoint.fold;
  const fold = new Fold(loop, structuredClone(checkpoint.fold));
  let hasGap = false;
  for await (const records of readJournal(store, checkpoint.journal, { from: fold.state.next })) {
    for (const record of records) {
      hasGap ||= record.index !== fold.state.next;
      if (fold.state.stop) return fold.state;
      if (hasGap) fold.count(digestOf(record));
      else fold.add(digestOf(record));
    }
  }
  return fold.state;
}

/** Of each body node that is read after the loop: its output for the highest index that it ran for. */
async function lastOutputs(
  store: Store,
  loop: LoopNode,
  trail: LoopRecord,
  { tallies }: FoldState,
): Promise<Record<string, Output>> {
  const outputs: Record<string, Output> = {};
  for (const name of loop.exports) {
    const runs = tallies[name] && (await findRecord(store, trail.journal, tallies[name].last))?.runs;
    if (!runs) continue;
    const position = loop.body.findIndex((node) => outputName(node) === name);
    const output =
      position < 0 ? runs.find((run) => run.exports?.[name])?.exports![name] : runs[position].output;
    if (output) outputs[name] = output;
  }
  return outputs;
}

/** Commits the batch that the loop opened, and hands up what it staged for a batch that it joined. */
async function endBatches(
  around: Surroundings,
  loop: LoopNode,
  scope: Scope,
  run: NodeRun,
): Promise<NodeRun> {
  const { store } = around.job.services;
  const trail = run.trail!;
  // A database is likelier to refuse than a disk, and a refusal leaves the consumers after it uncommitted.
  const consumers = loop.commits.map((name) => around.job.node<StepNode>(name));
  const goesFirst = ({ type }: StepNode): number => Number(type === 'bulkInsert');
  for (const consumer of consumers.sort((a, b) => goesFirst(b) - goesFirst(a))) {
    const { name } = consumer;
    const commit = await commitBatch(around, consumer, scope, trail);
    if (commit.status === 'interrupted') return commit;
    if (commit.error) {
      const { code, message } = commit.error;
      const tally = { ...(run.inner![name] ?? { ran: 0, failed: 0, last: 0 }), commitError: message };
      const error = { code, message: `${name} could not commit: ${message}` };
      return { ...run, status: 'failed', error, inner: { ...run.inner, [name]: tally } };
    }
    run.exports![name] = commit.output!;
  }
  return { ...run, staged: await handedUp(store, loop, trail) };
}
