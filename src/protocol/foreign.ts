import type { RetryPolicy, StepNode } from '../engine/plan';
import type { NodeRun, Steps } from '../engine/run';
import type { Packed } from '../platform/values/packed';
import type { ItemResult, NodeTask } from './loop';
import type { NodeResult } from './pipeline';

// A user's own activities and workflows may take and give anything, and have any name. So they are marked
// where Temporal records their start, and readers of a history look at nothing else to tell them from Fanfold's.

/** How the id of a user's activity begins. */
export const FOREIGN_ACTIVITY_ID = 'node:';

/** A memo field of a user's child workflow. It holds the name of the node that started it. */
export const FOREIGN_MEMO = 'fanfoldNode';

/** What has one such call in it, and is run by a workflow: a node, or a whole item of the loop that `node` names. */
export interface CallerTask extends NodeTask {
  /** The item's attempts so far. */
  made?: number;
}

/** How far that came before its call. */
export interface Prepared {
  kind: 'call';
  node: string;
  index?: number;
  /** A `ForeignCall` as text. */
  call: Packed<string>;
  /** By name: the nodes that have run, and are not to run again after the call. */
  ran: Packed<Record<string, NodeRun>>;
  /** The record of the item's steps, for if no answer comes. */
  steps?: Steps;
}

/** A task whose call has been answered. */
export interface Answered {
  task: CallerTask;
  ran: Prepared['ran'];
  answer: Answer;
}

/** The result of the local activities before and after calls, each of which serves several. */
export interface Calls<Result = Prepared | NodeResult | ItemResult> {
  kind: 'calls';
  results: Result[];
}

/** How to make a call. It is also the argument of `runCall`. */
export interface CallOptions {
  node: string;
  target: 'activity' | 'workflow';
  call: Packed<string>;
  /** The id for a child workflow. */
  workflowId: string;
  timeoutMs?: number;
  policy?: RetryPolicy;
  /** It changes nothing by being sent again. */
  isRepeatable?: boolean;
  /** The attempts that the policy has had. */
  made?: number;
}

export function callOptions(node: StepNode, call: Packed<string>, workflowId: string): CallOptions {
  // Temporal would repeat an attempt that may have had its effect.
  const policy = node.repeat === 'never' ? undefined : node.retry;
  const { name, foreign, timeoutMs, callKind } = node;
  return {
    node: name,
    target: foreign!,
    call,
    workflowId,
    timeoutMs,
    policy,
    isRepeatable: callKind === 'read',
  };
}

/** The attempts that Temporal made at a call. */
export interface Attempts {
  count: number;
  /** Of the one before the last, if that is known. Temporal keeps nothing of earlier ones. */
  hasLastTimedOut?: boolean;
}

/** What came of a call. */
export interface Answer {
  /** Its values are packed. */
  run: NodeRun;
  /** Its result is still to be read, from a payload's data that goes with this. */
  unread?: { encoding: string; numbers?: string };
}

/** The type of failure that Temporal's SDKs give for an activity that a worker lacks. A child's gets it too. */
export const NOT_REGISTERED = 'NotFoundError';

/** How a child is doing at the start: it has `begun`, it is `waiting`, or why it never will begin. */
export type ChildStart = 'begun' | 'waiting' | { unknown: string };
