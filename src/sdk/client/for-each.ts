import { checkItem } from '../../platform/values/check';
import { copyOf, pagesOf } from '../../platform/values/collection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { type JsonObject, type List, type Value, type ValueObject } from '../../platform/values/value';
import { ONLY_UNKNOWN } from '../runs/repair/refusal';
import {
  LOOP_NAME,
  functionPipeline,
  rowFunctions,
  type ForEachPolicy,
  type ItemFunction,
} from './function-node';
import { functionQueue, isFunctionQueue } from './function-worker';
import { checkRunId, newRunId } from './ids';
import { retryIds } from './retry';
import { Run } from './run';
import type { Session } from './session';
import { planOf } from './validate';

export interface ForEachOptions<Row = never> extends ForEachPolicy<Row> {
  /** The run's id. With the id of an earlier call, that run goes on, or its failures run. */
  id?: string;
}

export type Rows<Row> = Iterable<Row> | AsyncIterable<Row>;

/** Runs a function for each row in this process, or goes on with the run that has this id. */
export async function forEach(
  session: Session,
  rows: Rows<unknown>,
  call: ItemFunction<never, unknown>,
  { id = newRunId('each'), ...policy }: ForEachOptions,
): Promise<Run> {
  if (!(Symbol.iterator in Object(rows) || Symbol.asyncIterator in Object(rows))) {
    const hint = rows instanceof Promise ? ' Await the promise first.' : '';
    throw new FanfoldError(
      'USAGE',
      `forEach takes an array, an iterable or an async iterable as its rows.${hint}`,
    );
  }
  if (typeof call !== 'function') throw new FanfoldError('USAGE', 'forEach takes a function after its rows.');
  checkRunId(id);
  const first = await Run.find(session, id);
  if (first && !isFunctionQueue(first.taskQueue))
    throw new FanfoldError('USAGE', `The id "${id}" is taken by a run that forEach did not start.`);

  const queue = first?.taskQueue ?? functionQueue(session.target, id);
  session.lendFunction(queue, call);
  const document = functionPipeline(policy);
  const pipeline = JSON.stringify(document);
  const { name } = planOf({ text: pipeline, file: 'The loop' }, await session.registry(queue)).outline;
  if (first) return goOn(session, first, document);

  const stored = await session.store.collect(checked(rows));
  const beside: ValueObject = {};
  for (const [field, compute] of rowFunctions(policy))
    beside[field] = await session.store.collect(computed(stored, field, compute));
  const input = Object.keys(beside).length ? { rows: stored, ...beside } : stored;
  const argument = await session.pipelineInput({ pipeline, input }, queue);
  const isNew = await session.launch({ workflowType: 'runPipeline', id, name, argument, queue });
  return isNew ? (await Run.find(session, id))! : forEach(session, [], call, { id, ...policy });
}

/** A source may give the same object again and again, so each row is copied as it comes. */
async function* checked(rows: Rows<unknown>): AsyncIterable<Value[]> {
  let index = 0;
  for await (const row of rows) yield [copyOf(checkItem(row ?? null, `row ${index++}`))];
}

async function* computed(
  rows: List,
  field: string,
  compute: (row: never, index: number) => unknown,
): AsyncIterable<Value[]> {
  let index = 0;
  for await (const page of pagesOf(rows))
    yield page.map((row) =>
      checkItem(compute(copyOf(row) as never, index) ?? null, `the ${field} of row ${index++}`),
    );
}

async function goOn(session: Session, first: Run, pipeline: JsonObject): Promise<Run> {
  const latest = await lastRetryOf(session, first);
  const tell = (what: string): void =>
    session.target.notify(`The run "${latest.id}" exists already, with the rows that it was given. ${what}`);
  if (await latest.isOpen()) {
    tell('It goes on.');
    await latest.pickUp();
    return latest;
  }
  const { items } = (await latest.report()).nodes[LOOP_NAME] ?? {};
  if (items && items.succeeded + (items.skipped ?? 0) === items.total) {
    tell('None is left to run.');
    return latest;
  }
  try {
    const retry = await latest.retry({ pipeline });
    tell('Only those that have not succeeded run.');
    return retry;
  } catch (error) {
    if (!messageOf(error).includes(ONLY_UNKNOWN)) throw error;
    // Only the program can settle them, and for that it needs the run.
    tell(
      `${ONLY_UNKNOWN} Find out whether it took effect, and call run.retry({ unknown: 'resend' }) or 'done'.`,
    );
    return latest;
  }
}

/** Retries share the queue of their function, which tells them from other runs with such an id. */
async function lastRetryOf(session: Session, first: Run): Promise<Run> {
  const ids = retryIds(first.id, (await first.report()).retryOf !== undefined);
  for (let latest = first; ;) {
    const run = await Run.find(session, ids.next().value);
    if (!run) return latest;
    if (run.taskQueue === first.taskQueue) latest = run;
  }
}
