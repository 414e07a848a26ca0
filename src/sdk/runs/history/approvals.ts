import { tsToDate } from '@temporalio/common/lib/time';
import type { Outline } from '../../../engine/plan';
import { ANSWER_SIGNAL, WAITING_MEMO, type Answer } from '../../../protocol/approval';
import type { NodeResult } from '../../../protocol/pipeline';
import type { Value } from '../../../platform/values/value';
import { decode, type HistoryEvent } from './events';

export interface Question {
  node: string;
  /** Packed. */
  show: Value;
  timeoutMs?: number;
  /** Set for as long as the workflow takes an answer. */
  openSince?: number;
  answer?: Answer;
}

/** What a run's event log says of its approvals. See protocol/approval.ts for the rule. */
export class ApprovalLog {
  /** By node, in the order that they were asked. */
  readonly questions = new Map<string, Question>();
  /** The ids of all answers, also of those that came too late. */
  readonly received = new Set<string | undefined>();
  private isStopping = false;

  /** Those that can be answered now. A Stop or a timeout counts even if no worker has seen it yet. */
  get waiting(): Question[] {
    if (this.isStopping) return [];
    return [...this.questions.values()].filter(
      ({ openSince, answer, timeoutMs = Infinity }) =>
        openSince && !answer && Date.now() < openSince + timeoutMs,
    );
  }

  /** True if the result is an approval's question, and so not its end. */
  takeQuestion({ graph }: Outline, { node: name, run }: NodeResult): boolean {
    const node = graph.find((each) => each.name === name);
    if (node?.kind !== 'step' || node.role !== 'approval' || run.status !== 'completed') return false;
    this.questions.set(name, { node: name, show: run.output!.result, timeoutMs: node.timeoutMs });
    return true;
  }

  take(event: HistoryEvent): void {
    if (event.workflowExecutionCancelRequestedEventAttributes) this.isStopping = true;

    const memo = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.[WAITING_MEMO];
    const names = memo && decode<string[]>({ payloads: [memo] });
    for (const question of names ? this.questions.values() : []) {
      if (names!.includes(question.node)) question.openSince ??= tsToDate(event.eventTime!).getTime();
      else question.openSince = undefined;
    }

    const signal = event.workflowExecutionSignaledEventAttributes;
    const answer = signal?.signalName === ANSWER_SIGNAL ? decode<Answer | null>(signal.input) : undefined;
    if (!answer) return;
    this.received.add(answer.id);
    const question = this.questions.get(answer.node);
    if (question?.openSince) question.answer ??= answer;
  }
}
