import {
  condition,
  continueAsNew,
  defineQuery,
  defineUpdate,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import {
  ADD_UPDATE,
  ANSWER_QUERY,
  type AccumulatorActivities,
  type Answer,
  type Entry,
} from '../protocol/accumulator';
import { AccumulatorLog, type LogState } from './accumulator-log';

const SEGMENT_VALUES = 500;
/** Each embedded run has a new worker, which must replay this history before it can add a value. */
const LONGEST_HISTORY = 1000;

const { sealValues } = proxyLocalActivities<AccumulatorActivities>({ startToCloseTimeout: '1m' });

/** Keeps what one `buffer` or `aggregator` of one pipeline has gathered. It never ends by itself. */
export async function accumulate(state?: LogState): Promise<never> {
  const log = new AccumulatorLog(state);
  // The handlers never wait, so none can be unfinished when the workflow continues as new.
  setHandler(defineUpdate<Answer[], [Entry[]]>(ADD_UPDATE), (entries) =>
    entries.map((entry) => log.add(entry, Date.now())),
  );
  setHandler(defineQuery<Answer | null, [string]>(ANSWER_QUERY), (key) => log.answer(key));

  const isTailLong = (): boolean => log.tailLength >= SEGMENT_VALUES;
  await condition(() => {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    return isTailLong() || continueAsNewSuggested || historyLength >= LONGEST_HISTORY;
  });
  if (isTailLong()) {
    const { tail } = log;
    log.seal(tail.length, await sealValues(tail));
  }
  return continueAsNew<typeof accumulate>(log.checkpoint());
}
