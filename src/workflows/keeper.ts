import {
  condition,
  continueAsNew,
  defineQuery,
  defineUpdate,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { AccumulatorLog, type LogState } from '../keepers/accumulator-log';
import type { Kept } from '../keepers/kept';
import { KINDS, type Kind } from '../keepers/kinds';
import { ANSWER_QUERY, APPLY_UPDATE, type KeeperActivities } from '../protocol/keeper';

const SEGMENT_VALUES = 500;
/** Each embedded run has a new worker, which must replay this history before it can answer. */
const LONGEST_HISTORY = 1000;

const { sealValues } = proxyLocalActivities<KeeperActivities>({ startToCloseTimeout: '1m' });

/** Answers for a kept thing until it is time to continue as new. */
function serve(kept: Kept, isFull?: () => boolean): Promise<void> {
  // The handlers never wait, so none can be unfinished when the workflow continues as new.
  setHandler(defineUpdate<unknown[], [never[]]>(APPLY_UPDATE), (requests) =>
    requests.map((request) => kept.apply(request, Date.now())),
  );
  setHandler(defineQuery<unknown, [never]>(ANSWER_QUERY), (question) => kept.answer?.(question));
  return condition(() => {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    return isFull?.() || continueAsNewSuggested || historyLength >= LONGEST_HISTORY;
  });
}

/** Holds one thing that outlives runs. It never ends by itself. */
export async function keep(kind: Kind, state?: { version: number }): Promise<never> {
  // A plain error fails only the workflow task, so the state waits for a worker that can read it.
  if (!(kind in KINDS) || (state && state.version > new KINDS[kind]().checkpoint().version))
    throw new Error(`This ${kind} was kept by a later release: upgrade the worker.`);
  const kept: Kept = new KINDS[kind](state as never);
  await serve(kept);
  return continueAsNew<typeof keep>(kind, kept.checkpoint());
}

/** `keep` for a `buffer` or an `aggregator`, whose values move to the store as they grow in number. */
export async function accumulate(state?: LogState): Promise<never> {
  const log = new AccumulatorLog(state);
  const isTailLong = (): boolean => log.tailLength >= SEGMENT_VALUES;
  await serve(log, isTailLong);
  if (isTailLong()) {
    const { tail } = log;
    log.seal(tail.length, await sealValues(tail));
  }
  return continueAsNew<typeof accumulate>(log.checkpoint());
}
