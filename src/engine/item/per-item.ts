import { createHash } from 'node:crypto';
import { summarize } from '../loop/fold';
import type { Work } from '../loop/driver';
import type { JournalState, Source } from '../loop/loop-record';
import { removesItems, type LoopNode } from '../plan';
import type { Range } from '../loop/ranges';
import type { Item, Outcome, Scope } from '../run';
import { readJournal } from '../log/journal';
import { copyOfSteps, type ItemRecord } from '../log/records';
import { PastReader, itemFrom } from '../log/source-reader';
import { StoreError } from '../../platform/store/objects';
import { materialize, pagesOf, sliceList, typeOf } from '../../platform/values/collection';
import { FanfoldError, HELD_BACK, toFailure, type Failure } from '../../platform/values/errors';
import { plainText } from '../../platform/values/json';
import { JsonNumber, asDouble } from '../../platform/values/numbers';
import { andThen, isBlank, type Awaitable, type Json, type Value } from '../../platform/values/value';
import type { Job } from './job';
import { ScopeVariables } from './variables';

// The templates of a For-Each that are evaluated for each item: its key, its order and its cost.

const LONGEST_KEY = 1000;

/** The next run would lack one of its two keys, and remove the item for that. */
const KEY_CORRECTED: Failure = {
  code: 'MEMORY',
  message:
    'with onRemoved, a correction cannot change a key. Correct it in the source, and run the job again',
};

type Field = 'itemKey' | 'inOrderBy' | 'cost' | 'compare' | 'maxRemovedPercent';

export function evaluatePerItem(job: Job, loop: LoopNode, field: Field, scope: Scope): Awaitable<Value> {
  const prepared = job.prepare(loop);
  const perItem = prepared.source.perItem!;
  const variables = new ScopeVariables(job, scope, perItem, perItem.reads, job.services.store);
  const value = prepared.template(perItem[field]!).evaluate(variables);
  const { placeholders } = variables;
  return placeholders ? andThen(value, (ready) => (placeholders.refuse(ready), ready)) : value;
}

function faultIn(field: string, error: unknown): Failure {
  if (error instanceof StoreError) throw error;
  const { code, message } = toFailure(error);
  return { code, message: `${field}: ${message}` };
}

export function keyFrom(value: Value, subject = 'it'): string {
  if (typeof value === 'string' && isBlank(value))
    throw new FanfoldError('EXPRESSION', `${subject} must give text or a number, but it gave a blank`);
  const isScalar = typeof value === 'string' || typeof value === 'number' || value instanceof JsonNumber;
  if (!isScalar)
    throw new FanfoldError(
      'EXPRESSION',
      `${subject} must give text or a number, but it gave ${typeOf(value)}`,
    );
  const key = plainText(value as Json);
  if (key.length > LONGEST_KEY)
    throw new FanfoldError('LIMIT', `${subject} gave more than ${LONGEST_KEY} characters`);
  return key;
}

/** Gives an item its `key` and its `order`, or else a `fault`. `scope` is the loop's own. */
export async function identify(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  item: Item,
  total: number,
): Promise<void> {
  const { itemKey, inOrderBy } = job.plan.sources[loop.name].perItem ?? {};
  const itemScope = { parent: scope, item, total, outputs: {} };
  let field: Field = 'itemKey';
  try {
    if (itemKey !== undefined) item.key = keyFrom(await evaluatePerItem(job, loop, field, itemScope));
    if (inOrderBy === undefined) return;
    const order = JSON.stringify(
      await materialize(await evaluatePerItem(job, loop, (field = 'inOrderBy'), itemScope)),
    );
    item.order = order.length > 24 ? createHash('sha256').update(order).digest('base64').slice(0, 24) : order;
  } catch (error) {
    item.fault = faultIn(field, error);
  }
}

/** The outcome with its cost. An item whose cost is no number fails, since the budget could not be trusted. */
export async function withCost(job: Job, loop: LoopNode, scope: Scope, outcome: Outcome): Promise<Outcome> {
  try {
    const cost = await andThen(evaluatePerItem(job, loop, 'cost', scope), (value) => asDouble(value) ?? 0);
    if (typeof cost === 'number') return { ...outcome, cost };
    throw new FanfoldError('EXPRESSION', `it must give a number, but it gave ${typeOf(cost)}`);
  } catch (error) {
    const fault = faultIn(`${loop.name}: budget.cost`, error);
    if (fault.code === HELD_BACK) return outcome;
    return {
      ...outcome,
      error: outcome.error ?? fault,
      skipped: undefined,
      ...(outcome.skipped !== undefined && { fatal: fault }),
    };
  }
}

/** The work in some ranges of a loop: its items, each with what the journal has of it. No page is empty. */
export async function* readWork(
  job: Job,
  loop: LoopNode,
  { scope, source }: { scope: Scope; source: Source },
  ranges: Range[],
  journal: JournalState,
): AsyncGenerator<Work[]> {
  const { itemKey, inOrderBy } = job.plan.sources[loop.name].perItem ?? {};
  const isIdentified = itemKey !== undefined || inOrderBy !== undefined;
  const pasts = (source.past ?? source.carried) && new PastReader(source);
  for (const [from, to] of ranges) {
    const reader = readJournal(job.services.store, journal, { from, through: to - 1, unfinished: true });
    let records: ItemRecord[] | undefined = [];
    let [at, index] = [0, from];
    for await (const page of pagesOf(sliceList(source.items, from, to))) {
      const work: Work[] = [];
      for (const element of page) {
        if (at === records?.length)
          [records, at] = [(await reader.next()).value as ItemRecord[] | undefined, 0];
        const record = records?.[at].index === index ? records[at++] : undefined;
        if (record && !record.progress) {
          work.push({ index: index++, known: summarize(record) });
          continue;
        }
        const item = itemFrom(source, index++, element);
        if (record) Object.assign(item, record.progress, { steps: copyOfSteps(record.steps) });
        if (pasts) Object.assign(item, await pasts.at(item.index));
        if (isIdentified && item.change !== 'removed')
          await identify(job, loop, scope, item, source.items.length);
        if (source.replaced?.[item.index] && removesItems(loop) && item.change !== 'removed') {
          const original = itemFrom({ ...source, replaced: undefined }, item.index, element);
          await identify(job, loop, scope, original, source.items.length);
          if (original.fault || original.key !== item.key) item.fault ??= KEY_CORRECTED;
        }
        work.push(item);
      }
      if (work.length) yield work;
    }
  }
}
