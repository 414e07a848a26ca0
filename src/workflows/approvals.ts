import { CancellationScope, condition, defineSignal, setHandler, upsertMemo } from '@temporalio/workflow';
import { timeoutFailure } from '../engine/graph';
import type { PlanNode } from '../engine/plan';
import { INTERRUPTED, type NodeRun } from '../engine/run';
import { ANSWER_SIGNAL, WAITING_MEMO, type Answer } from '../protocol/approval';
import { local } from './proxies';

/** The approvals of one run. */
export class Approvals {
  /** By node: its answer, once that has come. */
  private readonly waiting = new Map<string, Answer | undefined>();

  constructor(private readonly isInterrupted: () => boolean) {
    // Anyone may send the signal, with anything in it.
    const take = (answer?: Answer): void => {
      if (answer && this.waiting.has(answer.node) && !this.waiting.get(answer.node))
        this.waiting.set(answer.node, answer);
    };
    setHandler(defineSignal<[Answer]>(ANSWER_SIGNAL), take, {
      description: 'Answers an approval: {node, input}, or {node, rejected: true, reason}',
    });
  }

  wait(node: PlanNode): Promise<NodeRun> {
    return CancellationScope.nonCancellable(async () => {
      const startedAt = Date.now();
      const answer = this.isInterrupted() ? undefined : await this.answerTo(node);
      if (!answer && this.isInterrupted()) return INTERRUPTED;
      const ending: NodeRun = answer
        ? endingBy(answer)
        : { status: 'failed', error: timeoutFailure(node.timeoutMs!) };
      const run = { ...ending, durationMs: Date.now() - startedAt };
      await local(node.name).recordAnswer({ kind: 'answered', node: node.name, run });
      return run;
    });
  }

  private async answerTo({ name, timeoutMs }: PlanNode): Promise<Answer | undefined> {
    const isOver = (): boolean => this.waiting.get(name) !== undefined || this.isInterrupted();
    this.waiting.set(name, undefined);
    this.publish();
    await (timeoutMs === undefined ? condition(isOver) : condition(isOver, timeoutMs));
    const answer = this.waiting.get(name);
    this.waiting.delete(name);
    this.publish();
    return answer;
  }

  private publish(): void {
    upsertMemo({ [WAITING_MEMO]: [...this.waiting.keys()] });
  }
}

function endingBy({ input, rejected, reason }: Answer): NodeRun {
  if (!rejected) return { status: 'completed', output: { result: input ?? null } };
  return {
    status: 'failed',
    error: { code: 'REJECTED', message: reason ? `rejected: ${reason}` : 'rejected' },
  };
}
