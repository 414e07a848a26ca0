// The only place that knows when a step is sent again. docs/steps.md has the same rules as a table.

import type { Failure } from '../platform/values/errors';
import type { CallKind, PlanNode } from './plan';
import type { Step } from './run';

/** What a step's node says of sending it again. */
export interface Rules {
  /** Absent for a node that makes no call, such as a script. */
  kind?: CallKind;
  /** Absent means `always`. */
  repeat?: PlanNode['repeat'];
  /** A retry policy covers it, which is its author's leave to send it again after it got no answer. */
  mayResend: boolean;
  reports?: boolean;
}

/** `send` keeps the step's key, and `sendAnew` takes another. `settle` takes it as done. */
export type Decision = 'send' | 'sendAnew' | 'reuse' | 'settle' | 'unknown' | 'alreadyDone';

/** Whether sending it a second time could do harm that its author has not accepted. */
export function mustNotRepeat({ kind, repeat }: Pick<Rules, 'kind' | 'repeat'>): boolean {
  return repeat === 'never' || (repeat === 'auto' && kind === 'write');
}

export function decide(step: Step, rules: Rules, isChanged: boolean): Decision {
  const send = isChanged ? 'sendAnew' : 'send';
  if (step.run && !step.isDue && !isChanged) return 'reuse';
  if (!step.state) return send;

  if (step.state === 'done') {
    const isFinal = rules.repeat === 'untilDone' || mustNotRepeat(rules);
    if (!isFinal || step.changed === 'resend' || (rules.reports && rules.repeat === 'auto')) return send;
    return step.changed === 'keep' ? 'reuse' : 'alreadyDone';
  }

  // The leave to send it again is for the same request under the same key.
  const hasLeave = rules.mayResend && rules.repeat !== 'never' && step.state === 'sent' && !isChanged;
  if (!mustNotRepeat(rules) || hasLeave || step.unknown === 'resend') return send;
  return step.unknown === 'done' ? 'settle' : 'unknown';
}

/** The last three are of a reply that could not be read. */
const NO_ANSWER = [
  'TIMEOUT',
  'CONNECTION',
  'WORKER_LOST',
  'STOPPED',
  'TERMINATED',
  'BAD_RESPONSE',
  'LIMIT',
  'EXPRESSION',
];

/** Whether a call that was sent, and failed so, may have taken effect all the same. */
export function gotNoAnswer(
  { code, status, noEffect, transient, retryAfterMs }: Failure,
  repeat: Rules['repeat'],
): boolean {
  if (noEffect) return false;
  if (NO_ANSWER.includes(code) || status === 502 || status === 504) return true;
  if (repeat !== 'never') return false;
  // Only a refusal is taken at its word here: a 4xx, an error that is final, or a request to come back later.
  if (status !== undefined) return status >= 500 || (status >= 300 && status < 400);
  return transient === true && retryAfterMs === undefined;
}
