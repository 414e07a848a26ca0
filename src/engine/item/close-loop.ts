import { liveOf } from '../log/checkpoint-writer';
import type { Checkpoint } from '../loop/checkpoint';
import { Fold, spansIn, stopAt, summarize, type FoldState } from '../loop/fold';
import type { JournalState, LoopRecord, Source } from '../loop/loop-record';
import { allNodes, hasWrites, outputName, type LoopNode, type PlanNode, type StepNode } from '../plan';
import { countIn, includes, union, type Range } from '../loop/ranges';
import { itemCounts } from '../report';
import { itemsOf, type NodeRun, type Output, type Scope, type Shortfall } from '../run';
import { hasFallenShort } from '../shortfall';
import { verdictOf, type Interruption } from '../loop/verdict';
import { compactJournal, findRecord, readJournal } from '../log/journal';
import type { ConsumerDefinition } from '../../nodes/define';
import type { Store } from '../../platform/store/store';
import { commitBatch, handedUp } from './batch';
import { loopResult } from './loop-result';
import type { RunContext } from './context';
import { addTallies, type Tally } from '../loop/tally';
import type { Job } from './job';
import { remember } from './memory/remember';

export interface Closing {
  interruption?: Interruption;
  source: Source;
  checkpoint: Checkpoint;
  leftOut?: Range[];
}

/** Makes a loop's LoopResult from its journal, and commits its batch or rolls it back. It is safe to repeat. */
export async function closeLoop(
  context: RunContext,
  loop: LoopNode,
  scope: Scope,
  closing: Closing,
): Promise<NodeRun> {
  const { job } = context;
  const { store } = job.services;
  const { source, checkpoint, interruption, leftOut = [] } = closing;
  const outer = itemsOf(scope).map(({ index }) => index);
  const isOutermost = !outer.length;
  const total = source.items.length;
  const journal = await compactJournal(store, checkpoint.journal);
  const { all, unfinished } = await foldTheRest(store, loop, { ...checkpoint, journal }, total);
  const fold = all.bound < Infinity && !all.state.stop ? await foldInOrder(store, loop, journal) : all.state;
  const { resentCount: resent } = all.state;
  const notCounted = countIn(spansIn(all.state)) - countIn(spansIn(fold)) + unfinished;
  const verdict = verdictOf(loop.policy, fold, total, interruption, countIn(leftOut), outer);

  const trail: LoopRecord = {
    total,
    journal,
    source,
    stoppedAt: fold.stop?.index,
    live: await liveOf(store, checkpoint),
  };
  if (isOutermost)
    trail.committed = {
      ...source.carried?.committed,
      ...job.manifest.repair?.loops[loop.name]?.trail.committed,
    };
  const run: NodeRun = {
    status: verdict.status,
    error: verdict.error,
    partial: verdict.partial || undefined,
    output: { result: await loopResult(store, loop, trail, fold, verdict), loop: true },
    exports: await lastOutputs(store, loop, trail, fold),
    inner: fold.tallies,
    trail,
    resent: resent ? true : undefined,
    items: isOutermost
      ? itemCounts(total, fold, { resent, [fold.stop ? 'afterStop' : 'interrupted']: notCounted })
      : undefined,
    spent: loop.policy.budget === undefined ? undefined : (checkpoint.fold.spent ?? 0),
  };
  if (loop.spelling && total) run.itemsFailed = itemsFailed(loop, fold, total);
  if (loop.spelling && source.isCut) run.cutByTrial = loop.name;

  if (source.changes) Object.assign(run.items!, source.changes);
  const ended = hasFallenShort(run) ? run : await endBatches(context, loop, scope, run);
  if (loop.policy.remember && ended.status !== 'interrupted') await remember(job, loop, scope, ended);
  return ended;
}

/** An item does not fail with those inside it, but a loop that has no writes of its own has done nothing if all of those failed. */
function itemsFailed(
  loop: LoopNode,
  { errorCount, tallies }: FoldState,
  total: number,
): NodeRun['itemsFailed'] {
  const hasWritten = (node: PlanNode): boolean => {
    const { ran = 0, failed = 0, allFailed = 0 } = tallies[node.name] ?? {};
    return hasWrites(node) && !(node as StepNode).batch && ran > failed + allFailed;
  };
  const isInVain =
    loop.body.some(({ name }) => tallies[name]?.allFailed === total) && !loop.body.some(hasWritten);
  if (errorCount === total || isInVain) return 'all';
  return errorCount ? 'some' : undefined;
}

/** The fold of all that have finished, and how many items began without finishing. */
async function foldTheRest(
  store: Store,
  loop: LoopNode,
  { fold: sum, journal }: Checkpoint,
  total: number,
): Promise<{ all: Fold; unfinished: number }> {
  const counted = union(spansIn(sum));
  const fold = new Fold(loop, structuredClone(sum));
  let unfinished = 0;
  if (sum.stop) return { all: fold, unfinished };
  // A loop that ended early may not have come to all the records that it took over.
  if (sum.next < total) {
    for await (const records of readJournal(store, journal, { from: sum.next, unfinished: true })) {
      for (const record of records) {
        if (record.progress) unfinished += Number(record.progress.hasBegun ?? false);
        else if (!includes(counted, record.index)) fold.add(summarize(record));
      }
    }
  }
  return { all: fold, unfinished };
}

/** Finds the item at which errors stop the loop. After a timeout or a Stop there may be a gap before it, and then all count. */
async function foldInOrder(store: Store, loop: LoopNode, journal: JournalState): Promise<FoldState> {
  const fold = new Fold(loop);
  const { state } = fold;
  for await (const records of readJournal(store, journal)) {
    for (const summary of records.map(summarize)) {
      fold.add(summary);
      if (state.next > summary.index) state.stop = stopAt(loop.policy, state, summary);
      if (state.stop) return state;
    }
  }
  return state;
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
async function endBatches(context: RunContext, loop: LoopNode, scope: Scope, run: NodeRun): Promise<NodeRun> {
  const { store } = context.job.services;
  const trail = run.trail!;
  const consumers = loop.commits.map((name) => context.job.node<StepNode>(name));
  const goesFirst = (node: StepNode): number => {
    const { mayRefuse, goesLast } = (context.job.prepare(node).definition as ConsumerDefinition).batch;
    return goesLast ? -1 : Number(mayRefuse ?? false);
  };
  for (const consumer of consumers.sort((a, b) => goesFirst(b) - goesFirst(a))) {
    const { name } = consumer;
    const cause = whyNotInTrial(context.job, consumer, loop, run);
    if (cause) {
      const tally: Tally = { ran: 0, failed: 0, last: 0, heldBack: { loop: loop.name, cause } };
      run.inner = { ...run.inner, [name]: tally };
      continue;
    }
    const commit = await commitBatch(context, consumer, scope, trail);
    if (commit.status === 'interrupted') return { ...commit, trail };
    if (commit.error) {
      const { code, message } = commit.error;
      const tally = { ...(run.inner![name] ?? { ran: 0, failed: 0, last: 0 }), commitError: message };
      const error = { code, message: `${name} could not commit: ${message}` };
      return { ...run, status: 'failed', error, inner: { ...run.inner, [name]: tally } };
    }
    if (commit.dryRun)
      addTallies(run.inner!, { [name]: { ran: 0, failed: 0, last: 0, dryRun: commit.dryRun } });
    if (commit.output) run.exports![name] = commit.output;
  }
  return { ...run, staged: await handedUp(store, loop, trail) };
}

/** A file is not moved away while the rows that were made of it are only in a trial's folder, or only some are in. */
function whyNotInTrial(
  job: Job,
  consumer: StepNode,
  loop: LoopNode,
  { cutByTrial }: NodeRun,
): Shortfall['cause'] | undefined {
  if (!(job.prepare(consumer).definition as ConsumerDefinition).batch.goesLast) return undefined;
  if (job.divertsFiles && loop.commits.some((name) => job.replacesFiles(job.node(name)))) return 'trialFiles';
  const { uses, variables } = job.plan.sources[consumer.name];
  const isItemsOwn =
    uses.some((name) => ['item', 'key', 'index', 'input'].includes(name) || name in variables) ||
    [...allNodes(loop.body)].some((node) => consumer.reads.includes(outputName(node)));
  return cutByTrial && !isItemsOwn ? 'trial' : undefined;
}
