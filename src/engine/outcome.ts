import { ALREADY_DONE, HELD_BACK, UNKNOWN_OUTCOME, type Failure } from '../platform/values/errors';
import type { ValueObject } from '../platform/values/value';
import { orderOf } from './graph';
import { outputName, type Graph, type LoopNode, type StepNode } from './plan';
import { SKIPPED, isFatal, type Item, type NodeRun, type Outcome } from './run';
import type { Tallies } from './loop/tally';

/**
 * The failures of a scope. "First" goes by the order of the graph and not by the clock, so that it is
 * the same however the nodes were timed.
 */
export function failuresOf(graph: Graph, runs: NodeRun[]): Pick<Outcome, 'error' | 'fatal'> {
  let error: Failure | undefined;
  let fatal: Failure | undefined;
  for (const position of orderOf(graph)) {
    const run = runs[position];
    if (run.status !== 'failed' || graph[position].handled) continue;
    const { body, ...cause } = run.error!;
    const failure = { ...cause, message: `${graph[position].name}: ${run.error!.message}` };
    error ??= { code: failure.code, message: failure.message };
    if (isFatal(graph[position], run)) fatal = fatal ? harder(fatal, failure) : failure;
  }
  return { error, fatal };
}

/** Another attempt helps only if every failure is transient, and must wait for the slowest of them. */
function harder(a: Failure, b: Failure): Failure {
  if (!a.transient || !b.transient) return a.transient ? b : a;
  return (b.retryAfterMs ?? 0) > (a.retryAfterMs ?? 0) ? b : a;
}

/** Undefined if the item was interrupted, and so counts as not run. */
export function outcomeOf(
  body: Graph,
  index: number,
  runs: NodeRun[],
  attempts: number,
  durationMs: number,
): Outcome | undefined {
  let failed = false;
  let skipped: string | undefined;
  const outcome: Outcome = { index, attempts, durationMs, runs };
  for (const { status, skips, resent } of runs) {
    if (resent) outcome.resent = true;
    if (status === 'interrupted') return undefined;
    failed ||= status === 'failed';
    skipped ??= skips;
  }

  const failures = failed ? failuresOf(body, runs) : undefined;
  // An error is never hidden by a skip, which still keeps the item from the End.
  if (failures?.error)
    return {
      ...outcome,
      ...failures,
      error: withReuseNoted(failures.error, body, runs),
      ...(skipped !== undefined && !failures.fatal && { fatal: failures.error }),
    };
  return skipped === undefined ? outcome : { ...outcome, skipped };
}

/** A result that is stale, such as a token that has expired, or one that never came, may be the cause of the failure. */
function withReuseNoted(error: Failure, body: Graph, runs: NodeRun[]): Failure {
  if (error.code === UNKNOWN_OUTCOME || error.code === ALREADY_DONE) return error;
  const namesOf = (mark: 'settled' | 'reused'): string =>
    body.flatMap(({ name }, position) => (runs[position][mark] ? `"${name}"` : [])).join(' and ');
  const [settled, reused] = [namesOf('settled'), namesOf('reused')];
  const note = settled
    ? `the result of ${settled} is null, since it was taken as done; look it up in a corrected --pipeline`
    : reused && `the earlier result of ${reused} was reused; repeat: always would ask again`;
  return note ? { ...error, message: `${error.message} (${note})` } : error;
}

/** An item that failed outside any one node, as when it kept killing its worker. */
export function failedOutcome(body: Graph, index: number, attempts: number, failure: Failure): Outcome {
  const blamed = body.findIndex((node) => node.callsOut);
  const runs = body.map((_, position): NodeRun =>
    position === Math.max(blamed, 0) ? { status: 'failed', error: failure } : { status: 'skipped' },
  );
  const { error = failure } = failuresOf(body, runs);
  return { index, attempts, durationMs: 0, runs, error, fatal: failure };
}

/** An item that failed before any of its nodes could run. */
export function unstartedOutcome(
  { name, body }: LoopNode,
  index: number,
  { code, message }: Failure,
): Outcome {
  const error = { code, message: `${name}: ${message}` };
  if (code === HELD_BACK)
    return { index, attempts: 1, durationMs: 0, runs: body.map(() => SKIPPED), skipped: error.message };
  return { index, attempts: 1, durationMs: 0, runs: body.map(() => SKIPPED), error, fatal: error };
}

/** An item that `onDuplicate` skips in favour of another. */
export function duplicateOutcome({ body }: LoopNode, index: number, kept: number): Outcome {
  const runs = body.map(() => SKIPPED);
  return { index, attempts: 1, durationMs: 0, runs, skipped: `duplicate of item ${kept}`, duplicateOf: kept };
}

/** What came of undoing an item's steps. */
export interface Undone {
  tallies: Tallies;
  /** The first undo that failed. */
  error?: Failure;
  resent?: true;
}

export function withUndo(outcome: Outcome, { tallies, error, resent = outcome.resent }: Undone): Outcome {
  // What an item staged is not committed once its other effects are taken back.
  const undone = { ...outcome, undone: tallies, resent, fatal: outcome.fatal ?? outcome.error };
  if (!error) return undone;
  const both = { code: error.code, message: `${outcome.error!.message}; then ${error.message}` };
  return { ...undone, error: both, fatal: both };
}

/** Whether the item has an entry in the results, and commits what it staged. */
export function reachesEnd({ fatal, skipped }: Outcome): boolean {
  return !fatal && skipped === undefined;
}

/** By position in a body: the name under which each node stands in entries. One that only stages has none. */
export type EntryNames = (string | null)[];

export function entryNames(body: Graph): EntryNames {
  return body.map((node) => ((node as StepNode).batch ? null : outputName(node)));
}

/** An element of a LoopResult's `results`. */
export function entryOf(names: EntryNames, { index, runs }: Outcome, total: number): ValueObject {
  const entry: ValueObject = { _loop: { index, total } };
  for (let position = 0; position < names.length; position++) {
    const name = names[position];
    if (name !== null && runs[position].status !== 'skipped')
      entry[name] = runs[position].output?.result ?? null;
  }
  return entry;
}

/** An element of a LoopResult's `errors`. */
export function errorEntryOf({ index, error, attempts }: Outcome, { value, key }: Item): ValueObject {
  const { message, code } = error!;
  return {
    index,
    ...(key !== undefined && { key }),
    item: value,
    error: message,
    code,
    attemptCount: attempts,
  };
}
