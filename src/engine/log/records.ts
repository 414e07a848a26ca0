import {
  allNodes,
  keepsResults,
  outputName,
  type Graph,
  type HistoryDetail,
  type LoopNode,
  type Plan,
} from '../plan';
import { SKIPPED, type Item, type ItemProgress, type NodeRun, type Outcome, type Steps } from '../run';
import { hasInnerFailure } from '../steps';
import type { Value } from '../../platform/values/value';
import type { Change } from '../loop/loop-record';
import { upgradeOutcome, upgradeStep } from './upgrade';

/**
 * An outcome as the journal keeps it. It is terse because a chunk sends its newest records to Temporal
 * hundreds of times a second.
 */
export type StoredRecord = [index: number, durationMs: number, runs: StoredRun[], rest?: Rest];

/** Skipped; completed in so many ms; completed with this result; or anything else. */
type StoredRun = null | number | [durationMs: number, result: Value] | NodeRun;
type Rest = Partial<Omit<ItemRecord, 'index' | 'durationMs' | 'runs' | 'item'>> & {
  item?: Omit<Item, 'index'>;
};

/** An outcome, with only the outputs that the loop has a use for. A failed one always has its item. */
export interface ItemRecord extends Outcome {
  item?: Item;
  /** From `itemKey`. */
  key?: string;

  change?: Change;
  /** Kept for any item that may run again. */
  steps?: Steps;
  /** Set if the item is unfinished. Its record then has no runs. */
  progress?: Omit<ItemProgress, 'steps'>;
}

/** What a loop's records keep. */
export interface Recording {
  detail: HistoryDetail;
  /** Its items have a record of their steps. */
  remembers: boolean;
  /** It is inside another loop, whose item may run again. */
  isInner: boolean;
  hasKeys: boolean;
}

export function recordingFor({ outline, sources }: Plan, loop: LoopNode): Recording {
  const isInner = [...allNodes(outline.graph)].some(
    (outer) => outer.kind === 'loop' && [...allNodes(outer.body)].some(({ name }) => name === loop.name),
  );
  const remembers = loop.body.some(
    (node) => node.kind !== 'step' || node.callsOut || node.undo || node.waits,
  );
  return {
    detail: outline.historyDetail,
    remembers,
    isInner,
    hasKeys: sources[loop.name].perItem?.itemKey !== undefined,
  };
}

/** A copy that may be changed. Records that were read from the store are shared. */
export function copyOfSteps(steps: Steps | undefined): Steps | undefined {
  if (!steps) return undefined;
  const copy: Steps = {};
  for (const name in steps) {
    const step = (copy[name] = upgradeStep(steps[name]));
    if (step.steps) step.steps = copyOfSteps(step.steps);
  }
  return copy;
}

export function unfinishedRecord(item: Item, key?: string, steps = item.steps): StoredRecord {
  const { made, since, dueAt, isWaiting, hasBegun } = item;
  const revision = (item.revision = (item.revision ?? 0) + 1);
  return [item.index, 0, [], { key, steps, progress: { made, since, dueAt, isWaiting, hasBegun, revision } }];
}

/**
 * Whether a finished item's steps are worth keeping. One that succeeded runs again only for the sake of an item inside
 * it or around it, or if it is remembered and its rows are never committed.
 */
export function mayRunAgain(
  { policy, commits }: LoopNode,
  { isInner }: Pick<Recording, 'isInner'>,
  outcome: Outcome,
): boolean {
  const mayLoseRows = policy.remember === true && commits.length > 0;
  return (
    isInner || mayLoseRows || (outcome.error ?? outcome.skipped) !== undefined || hasInnerFailure(outcome)
  );
}

/** Without an outcome it gives the record of an unfinished item. */
export type RecordWriter = (item: Item, outcome?: Outcome) => StoredRecord;

export function recordWriter(loop: LoopNode, { detail, isInner, hasKeys }: Recording): RecordWriter {
  const isFull = detail === 'full';
  const keepsOutputs = isFull || keepsResults(loop) || loop.policy.remember;
  const exported = new Set(loop.exports);

  function trim(graph: Graph, position: number, run: NodeRun): NodeRun {
    const node = graph[position];
    const { output, trail, body, exports, leads, ...trimmed }: NodeRun = run;
    const kept: NodeRun = trimmed;
    if (run.error?.body !== undefined) kept.error = { ...run.error, body: undefined };
    if (output && exported.has(outputName(node))) kept.output = output;
    else if (output && keepsOutputs) kept.output = { result: output.result, loop: output.loop };
    else if (output?.loop) kept.output = { result: null, loop: true };
    if (trail) kept.trail = { ...trail, live: undefined };
    if (body && node.kind === 'transaction') kept.body = body.map((inner, at) => trim(node.body, at, inner));
    const read = Object.entries(exports ?? {}).filter(([name]) => exported.has(name));
    if (read.length) kept.exports = Object.fromEntries(read);
    return kept;
  }

  const isTerse = loop.body.map((node) => node.kind === 'step' && !exported.has(node.name));
  function storeRun(run: NodeRun, position: number): StoredRun {
    if (run.status === 'skipped' && !run.dryRun && !run.heldBack) return null;
    if (
      !isTerse[position] ||
      run.status !== 'completed' ||
      run.attempts ||
      run.request ||
      run.staged ||
      run.warnings ||
      run.branch ||
      run.resent ||
      run.settled ||
      run.reused ||
      run.kept ||
      run.shared
    ) {
      return trim(loop.body, position, run);
    }
    return keepsOutputs ? [run.durationMs ?? 0, run.output?.result ?? null] : (run.durationMs ?? 0);
  }

  function stepsToKeep({ steps }: Item, outcome?: Outcome): Steps | undefined {
    const kept =
      steps && (!outcome || mayRunAgain(loop, { isInner }, outcome)) ? copyOfSteps(steps) : undefined;
    for (const step of Object.values(kept ?? {})) {
      if (step.items) step.items = { ...step.items, trail: { ...step.items.trail, live: undefined } };
    }
    return kept;
  }

  return (item, outcome) => {
    const key = hasKeys ? item.key : undefined;
    const steps = stepsToKeep(item, outcome);
    if (!outcome) return unfinishedRecord(item, key, steps);
    const { index, durationMs, runs, attempts, error, fatal, skipped, duplicateOf, cost, undone, resent } =
      outcome;
    const record: StoredRecord = [index, durationMs, runs.map(storeRun)];
    if (attempts > 1 || error || isFull || hasKeys || steps || cost || resent || skipped !== undefined) {
      const whole = error || isFull ? { value: item.value, key: item.key } : undefined;
      record.push({
        attempts: attempts > 1 ? attempts : undefined,
        error,
        fatal,
        skipped,
        duplicateOf,
        cost,
        undone,
        resent,
        key,
        change: item.change,
        steps,
        item: whole,
      });
    }
    return record;
  };
}

function readRun(run: StoredRun): NodeRun {
  if (run === null) return SKIPPED;
  if (typeof run === 'number') return { status: 'completed', durationMs: run };
  return Array.isArray(run) ? { status: 'completed', durationMs: run[0], output: { result: run[1] } } : run;
}

export function readRecord([index, durationMs, runs, rest]: StoredRecord): ItemRecord {
  const record: ItemRecord = { index, durationMs, attempts: 1, runs: runs.map(readRun) };
  if (!rest) return record;
  Object.assign(record, rest);
  record.attempts ??= 1;
  if (rest.item) record.item = { index, ...rest.item };
  return upgradeOutcome(record);
}

/** Of an item's records, the one that ranks highest counts. */
export function rankOf(record: StoredRecord): number {
  return record[3]?.progress?.revision ?? Infinity;
}

export function isFailed(record: StoredRecord): boolean {
  return record[3]?.error !== undefined;
}
