import { UNKNOWN_OUTCOME } from '../../platform/values/errors';
import { andThen, type Awaitable, type ValueObject } from '../../platform/values/value';
import { isForeign } from '../plan';
import { holdIn } from '../retry';
import { INTERRUPTED, type NodeRun } from '../run';
import type { Call } from './call';
import { awaitTurn } from './context';
import { Visit, addressOf } from './visit';

/** Waits until neither a limit nor an outage holds back the request that these calls share. */
export function awaitServer(calls: Call[], config: ValueObject): Awaitable<void> {
  const [{ context, prepared, resends }] = calls;
  const { node } = prepared;
  return andThen(awaitTurn(context, 'request'), () => {
    // Temporal makes the retries of a user's own activity or workflow.
    if (!node.callsOut || isForeign(node)) return;
    // A call that is held back tells nothing of its server.
    if (context.job.transport?.holdsBack?.(node, prepared.definition, config)) return;
    const server = context.job.servers.at(addressOf(node, config));
    const parties = calls.map(({ scope, attempt }) => ({ scope, step: attempt!.step }));
    const visit = new Visit(context, node, server, parties, resends);
    for (const call of calls) call.visit = visit;
    return visit.begin();
  });
}

/** Ends a call in its step's record. A request that its server could not take goes `again`, within the same attempt. */
export function conclude(call: Call, ran: NodeRun, again: () => Awaitable<NodeRun>): Awaitable<NodeRun> {
  const { context, attempt, visit } = call;
  const { error, status } = ran;
  if (error && holdIn(error)) call.holdRequests(holdIn(error));
  const run = attempt ? attempt.end(ran, call.hadEffect) : ran;
  if (!visit) return run;
  // A write that was redirected may be refused after it has taken effect.
  const mayHaveActed =
    attempt!.isWrite && !attempt!.rules.mayResend && !error?.noEffect && error?.status === 429;
  const mayRepeat = run.error?.code !== UNKNOWN_OUTCOME && !mayHaveActed;
  const verdict = visit.end(error, { isAnswered: status === 'completed', mayRepeat });
  if (verdict === false) return run;
  return andThen(verdict, (isSentAgain) => {
    if (!isSentAgain) return run;
    if (context.interrupt.fired) return INTERRUPTED;
    return andThen(again(), (next) => (visit.isUnheard ? { ...next, crowded: true } : next));
  });
}
