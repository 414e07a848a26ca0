import type { NodeRun } from '../engine/run';
import type { Packed } from '../platform/values/packed';
import type { Value } from '../platform/values/value';

// An answer is a signal, since Temporal takes one with no worker alive. Of those that come while a node is
// in the memo, the first counts. The workflow and its readers both go by that rule, so a client can tell
// from the history alone whether its own answer was the one.

export const ANSWER_SIGNAL = 'answer';
/** The names of the approvals that are waiting. */
export const WAITING_MEMO = 'waitingFor';

export interface Answer {
  node: string;
  /** Lets the sender know its own answer in the history. */
  id?: string;
  input?: Packed<Value>;
  rejected?: boolean;
  reason?: string;
}

/** How an approval ended. The node's own result, which came before, was only its question. */
export interface Answered {
  kind: 'answered';
  node: string;
  run: NodeRun;
}
