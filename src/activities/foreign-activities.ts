import { Holds } from '../engine/loop/admission';
import { INTERRUPTED, type Item, type NodeRun } from '../engine/run';
import type { Answer, Answered, CallerTask, Calls, Prepared } from '../protocol/foreign';
import type { ItemResult } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import { copyOfSteps } from '../engine/log/records';
import { DirectHost } from '../engine/item/host';
import { Interrupt } from '../engine/item/interrupt';
import type { Job, Jobs } from '../engine/item/job';
import type { RunContext } from '../engine/item/context';
import { StoreError } from '../platform/store/objects';
import type { Store } from '../platform/store/store';
import { checkValue } from '../platform/values/check';
import { FanfoldError, messageOf, toFailure } from '../platform/values/errors';
import { parseJson } from '../platform/values/json';
import type { NumberPolicy } from '../platform/values/numbers';
import type { Value } from '../platform/values/value';
import { packRuns, scopeWith } from './item-activities';
import { nodeResult, unpackScope } from './node-activities';
import { packRun, packSteps } from './pack-run';
import { StepLog, NO_KEEPER } from '../engine/item/step-log';

/** A result up to this size travels from `runCall` as it is. */
const INLINE_BYTES = 1024;

/**
 * The local activities around a workflow's call of a user's own activity or workflow. The node or item is gone
 * through twice, by the same code as any other: once up to the call, and once with its answer. So `when`, `repeat`
 * and keys need no rules of their own.
 */
export function foreignActivities(jobs: Jobs, store: Store) {
  return {
    async prepareCalls(tasks: CallerTask[]): Promise<Calls> {
      const results = await Promise.all(tasks.map(async (task) => prepare(await jobs.get(task.job), task)));
      return { kind: 'calls', results };
    },

    /** Each has the `data` at its position. */
    async finishCalls(calls: Answered[], ...data: Uint8Array[]): Promise<Calls<NodeResult | ItemResult>> {
      const results = await Promise.all(
        calls.map(async (call, at) => finish(await jobs.get(call.task.job), call, data[at])),
      );
      return { kind: 'calls', results };
    },

    /** As bytes, which take no more room in a payload than the arguments will. */
    async readCall(call: Prepared['call']): Promise<Uint8Array> {
      return Buffer.from(await store.unpack<string>(call));
    },

    async packAnswer(answer: Answer, data?: Uint8Array): Promise<Answer> {
      return { run: await packRun(store, await readAnswer(store, answer, data), INLINE_BYTES) };
    },
  };
}

/** Gives the whole result if there is no call to make. */
async function prepare(job: Job, task: CallerTask): Promise<Prepared | NodeResult | ItemResult> {
  const { store } = job.services;
  const ran: Record<string, NodeRun> = {};
  let call: string | undefined;
  const result = await goThrough(job, task, {
    ran,
    callForeign(_context, _node, text) {
      call = text;
      return INTERRUPTED;
    },
  });
  if (call === undefined) return result;
  const inlineBytes = job.inlineBytes(task.scope.parent ? 'loop' : 'top');
  return {
    kind: 'call',
    node: task.node,
    index: task.scope.item?.index,
    call: await store.pack(call, inlineBytes),
    ran: await store.pack(ran, inlineBytes),
    steps: result.steps,
  };
}

async function finish(
  job: Job,
  { task, ran, answer }: Answered,
  data: Uint8Array,
): Promise<NodeResult | ItemResult> {
  const { store } = job.services;
  const run = await readAnswer(store, answer, data);
  const earlier = await store.unpack<Record<string, NodeRun>>(ran);
  const result = await goThrough(job, task, { ran: { ...earlier }, answer: run });
  if (result.kind === 'item' && result.outcome) result.outcome.durationMs += run.durationMs ?? 0;
  return result;
}

async function goThrough(
  job: Job,
  task: CallerTask,
  calling: Pick<RunContext, 'ran' | 'callForeign' | 'answer'>,
): Promise<NodeResult | ItemResult> {
  const { store } = job.services;
  // The record is in the workflow's history before the call is, so there is nothing to save.
  const log = new StepLog<Pick<Item, 'steps'>>(
    { steps: copyOfSteps(await store.unpack(task.steps)) },
    NO_KEEPER,
  );
  const context = { job, interrupt: new Interrupt(), holds: new Holds(), ...calling };
  const node = job.node(task.node);
  let result: NodeResult | ItemResult;
  if (node.kind === 'loop') {
    const scope = await scopeWith(job, task, log, task.made);
    const outcome = await new DirectHost(context).attemptItem(node, scope, NO_KEEPER);
    const packed = outcome && { ...outcome, runs: await packRuns(job, node, scope, outcome) };
    result = { kind: 'item', item: task.scope.item!, outcome: packed };
  } else {
    const run = await new DirectHost({ ...context, log }).attempt(node, await unpackScope(job, task));
    await log.complete();
    result = await nodeResult(job, task, run);
  }
  return { ...result, steps: await packSteps(store, log.item.steps, job.inlineBytes('loop')) };
}

async function readAnswer(
  store: Store,
  { run: packed, unread }: Answer,
  data: Uint8Array = Buffer.alloc(0),
): Promise<NodeRun> {
  const run = { ...(await store.unpack<NodeRun>(packed)) };
  if (!unread) return run;
  try {
    run.output = {
      result: checkValue(
        await valueIn(store, unread.encoding, data, unread.numbers as NumberPolicy),
        'its result',
      ),
    };
    return run;
  } catch (error) {
    if (error instanceof StoreError) throw error;
    return { ...run, status: 'failed', error: toFailure(error) };
  }
}

async function valueIn(
  store: Store,
  encoding: string,
  data: Uint8Array,
  numbers: NumberPolicy,
): Promise<Value> {
  if (encoding === 'binary/null') return null;
  if (encoding === 'binary/plain' || encoding === 'binary/protobuf')
    return store.storeBytes([data], { contentType: 'application/octet-stream' });
  if (encoding !== 'json/plain' && encoding !== 'json/protobuf')
    throw new FanfoldError(
      'CODEC',
      `its result is encoded as "${encoding}", and this worker lacks the codec for that`,
    );
  try {
    return parseJson(Buffer.from(data).toString(), numbers);
  } catch (error) {
    throw new FanfoldError('BAD_RESPONSE', `its result is not JSON: ${messageOf(error)}`);
  }
}
