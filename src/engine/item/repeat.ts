import type { PlanNode } from '../plan';
import { INTERRUPTED, type NodeRun, type Scope, type StepRecord } from '../run';
import { stepRecord } from '../steps';
import { UNKNOWN_OUTCOME, type Failure } from '../../platform/values/errors';
import { andThen, type Awaitable } from '../../platform/values/value';
import { Call } from './call';
import { fingerprint, recordRequests } from './fingerprint';
import { awaitTurn, type Memory, type Surroundings } from './surroundings';

const MAY_SEND: NodeRun = Object.freeze({ status: 'completed' });
const ADVICE = 'Find out, and then retry with --unknown resend or --unknown done';

/** One attempt at a node that calls out, as its record allows: it may be reused, refused, or sent under a new key. */
export function attemptCallOut(
  around: Surroundings,
  node: PlanNode,
  scope: Scope,
  attempt: () => Awaitable<NodeRun>,
): Awaitable<NodeRun> {
  const step = around.memory?.item.steps?.[node.name];
  if (around.memory && (node.repeat ?? step?.done ?? step?.isCorrected))
    return consult(around, node, scope, attempt);
  const turn = awaitTurn(around, 'request');
  const run = turn ? turn.then(() => (around.interrupt.fired ? INTERRUPTED : attempt())) : attempt();
  return andThen(run, (ran) => note(around, node, scope, ran));
}

async function consult(
  around: Surroundings,
  node: PlanNode,
  scope: Scope,
  attempt: () => Awaitable<NodeRun>,
): Promise<NodeRun> {
  const { job, interrupt } = around;
  const memory = around.memory!;
  const applies = await Call.make(around, node, scope, () => MAY_SEND);
  if (applies !== MAY_SEND) return applies;

  const step = stepRecord(memory.item, node.name);
  const isOnce = node.repeat === 'never';
  if (step.done && node.repeat) return step.done;
  if (isOnce && step.isUnanswered) return unknownOutcome('an earlier attempt got no answer');
  if (step.done ?? step.isCorrected) {
    const request = await fingerprint(job, node, scope);
    if (step.done && request === step.request) return step.done;
    if (step.request !== undefined && request !== step.request) renew(step);
    Object.assign(step, { request, isCorrected: undefined, done: undefined });
  }

  await awaitTurn(around, 'request');
  if (isOnce && !interrupt.fired) {
    step.isUnanswered = true;
    await save(around, memory);
    // The hold may have begun meanwhile.
    await awaitTurn(around, 'request');
    if (interrupt.fired) step.isUnanswered = undefined;
  }
  if (interrupt.fired) return INTERRUPTED;
  const run = note(around, node, scope, await attempt());
  if (node.repeat && run.status === 'completed' && !run.again) step.done = run;
  if (!isOnce || run.status === 'interrupted') return run;
  if (run.error && mayHaveTakenEffect(run.error)) {
    step.isUnanswered = true;
    return { ...unknownOutcome(run.error.message), durationMs: run.durationMs };
  }
  step.isUnanswered = undefined;
  await save(around, memory);
  return run;
}

/** The step's next request is a new one. */
export function renew(step: StepRecord): void {
  step.renewals = (step.renewals ?? 0) + 1;
  step.isUnanswered = undefined;
}

async function save(around: Surroundings, memory: Memory): Promise<void> {
  await recordRequests(around);
  await memory.save();
}

function note({ memory, holds }: Surroundings, node: PlanNode, scope: Scope, run: NodeRun): NodeRun {
  const { status, error } = run;
  if (error) holds.obey(error, Date.now());
  if (!memory || !node.callsOut || status === 'skipped') return run;
  memory.unrecorded.push([node, scope]);
  if (status === 'interrupted' || (error && !error.noEffect && /^(TIMEOUT|CONNECTION)$/.test(error.code))) {
    stepRecord(memory.item, node.name).isUnanswered = true;
  } else if (status === 'completed' && memory.item.steps?.[node.name]) {
    memory.item.steps[node.name].isUnanswered = undefined;
  }
  return run;
}

/** A node that refuses for good, or asks for a wait, is taken at its word. An answer that cannot be used is no refusal. */
function mayHaveTakenEffect({ code, noEffect, transient, retryAfterMs }: Failure): boolean {
  if (noEffect) return false;
  if (/^(HTTP_[35]\d\d|TIMEOUT|CONNECTION|BAD_RESPONSE|LIMIT)$/.test(code)) return true;
  return transient === true && retryAfterMs === undefined && !code.startsWith('HTTP_4');
}

function unknownOutcome(cause: string): NodeRun {
  const message = `it is not known whether this took effect (${cause}). ${ADVICE}`;
  return { status: 'failed', error: { code: UNKNOWN_OUTCOME, message } };
}
