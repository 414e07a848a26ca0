import { keepsResults, outputName, type Graph, type HistoryDetail, type LoopNode } from '../engine/plan';
import { SKIPPED, type Item, type NodeRun, type Outcome } from '../engine/run';
import type { Value } from '../values/value';

/**
 * An outcome as the journal keeps it. It is terse because a chunk sends its newest records to Temporal
 * hundreds of times a second.
 */
export type StoredRecord = [index: number, durationMs: number, runs: StoredRun[], rest?: Rest];

/** Skipped; completed in so many ms; completed with this result; or anything else. */
type StoredRun = null | number | [durationMs: number, result: Value] | NodeRun;
type Rest = Partial<Pick<Outcome, 'attempts' | 'error' | 'fatal'>> & { item?: Omit<Item, 'index'> };

/** An outcome, with only the outputs that the loop has a use for. A failed one always has its item. */
export interface ItemRecord extends Outcome {
  item?: Item;
}

export type RecordWriter = (item: Item, outcome: Outcome) => StoredRecord;

export function recordWriter(loop: LoopNode, detail: HistoryDetail): RecordWriter {
  const isFull = detail === 'full';
  const keepsOutputs = isFull || keepsResults(loop);
  const exported = new Set(loop.exports);

  function trim(graph: Graph, position: number, run: NodeRun): NodeRun {
    const node = graph[position];
    const { output, trail, body, exports, leads, ...trimmed }: NodeRun = run;
    const kept: NodeRun = trimmed;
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
    if (run.status === 'skipped') return null;
    if (!isTerse[position] || run.status !== 'completed' || run.attempts || run.staged || run.branch) {
      return trim(loop.body, position, run);
    }
    return keepsOutputs ? [run.durationMs ?? 0, run.output?.result ?? null] : (run.durationMs ?? 0);
  }

  return (item, { index, durationMs, runs, attempts, error, fatal }) => {
    const record: StoredRecord = [index, durationMs, runs.map(storeRun)];
    if (attempts > 1 || error || isFull) {
      record.push({
        attempts,
        error,
        fatal,
        item: error || isFull ? { value: item.value, key: item.key } : undefined,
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
  const record = { index, durationMs, attempts: 1, runs: runs.map(readRun) };
  return rest ? { ...record, ...rest, item: rest.item && { index, ...rest.item } } : record;
}

export function isFailed(record: StoredRecord): boolean {
  return record[3]?.error !== undefined;
}
