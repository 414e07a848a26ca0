import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer } from '../../protocol/approval';
import type { RunHistory } from '../runs/history/run-history';
import { FanfoldError } from '../../platform/values/errors';

const LOOK_EVERY_MS = 50;

/** Sends an answer, and gives the name of the node that took it. It throws unless this very answer is the one that counts. */
export async function answerApproval(
  history: RunHistory,
  { node: wanted, ...answer }: Partial<Answer>,
  send: (answer: Answer) => Promise<void>,
): Promise<string> {
  const { approvals, endedAt } = await history.update();
  const question = endedAt ? undefined : approvals.waiting.find(({ node }) => node === (wanted ?? node));
  if (!question) throw refusal(history, wanted);

  const id = randomUUID();
  await send({ ...answer, node: question.node, id });
  // Temporal keeps a signal out of the history while a worker has a task of that run.
  while (!(await history.update()).endedAt && !approvals.received.has(id)) await sleep(LOOK_EVERY_MS);
  if (question.answer?.id !== id) throw refusal(history, question.node);
  return question.node;
}

function refusal({ id, approvals, endedAt }: RunHistory, wanted: string | undefined): FanfoldError {
  const last = [...approvals.questions.values()].findLast(({ node }) => node === (wanted ?? node));
  const [other] = endedAt ? [] : approvals.waiting;
  let reason = endedAt ? 'it has ended' : 'it is not waiting for an answer';
  if (last?.answer)
    reason = `"${last.node}" has been ${last.answer.rejected ? 'rejected' : 'approved'} already`;
  else if (other) reason = `it is waiting at "${other.node}", not at "${wanted}"`;
  return new FanfoldError('NOT_WAITING', `The run "${id}" did not take this answer: ${reason}.`);
}
