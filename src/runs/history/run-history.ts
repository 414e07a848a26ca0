import type { Client } from '@temporalio/client';
import { tsToDate } from '@temporalio/common/lib/time';
import type { NodeRun } from '../../engine/run';
import type { Answered } from '../../protocol/approval';
import type { LoopInput, NodeTask } from '../../protocol/loop';
import {
  PAUSE_SIGNAL,
  RESUME_SIGNAL,
  type Compiled,
  type NodeResult,
  type Recorded,
} from '../../protocol/pipeline';
import { FanfoldError, type Failure } from '../../values/errors';
import { ApprovalLog } from './approvals';
import { describe, throughOutage } from './describe';
import { EventReader, argumentOf, resultOf, type HistoryEvent } from './events';

/** What a run's own event log says so far. It needs no worker. */
export class RunHistory {
  startedAt = new Date();
  endedAt?: Date;
  paused = false;
  stopping = false;
  compiled?: Compiled;
  recorded?: Recorded;
  /** Why it ended, if not with a report of its own. */
  failure?: Failure;
  /** The top-level nodes that have begun. */
  readonly begun = new Set<string>();
  /** The top-level nodes that have ended, with their values packed. */
  readonly ended = new Map<string, NodeRun>();
  readonly approvals = new ApprovalLog();
  private readonly reader: EventReader;
  private updating: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly temporal: Client,
    readonly id: string,
    readonly runId: string,
  ) {
    this.reader = new EventReader(temporal, id, runId);
  }

  update(): Promise<this> {
    const update = this.updating.then(() => throughOutage(() => this.readOn()));
    this.updating = update.catch(() => {});
    return update;
  }

  private async readOn(): Promise<this> {
    if (this.endedAt) return this;
    const description = await describe(this.temporal, this.id, this.runId);
    if (!description) throw new FanfoldError('NOT_FOUND', `Temporal no longer has the run "${this.id}".`);
    for (const event of await this.reader.next(description)) this.take(event);
    return this;
  }

  private take(event: HistoryEvent): void {
    if (event.workflowExecutionStartedEventAttributes) this.startedAt = tsToDate(event.eventTime!);
    if (event.workflowExecutionCancelRequestedEventAttributes) this.stopping = true;
    const signal = event.workflowExecutionSignaledEventAttributes?.signalName;
    if (signal === PAUSE_SIGNAL || signal === RESUME_SIGNAL) this.paused = signal === PAUSE_SIGNAL;

    const argument = argumentOf<NodeTask | LoopInput>(event);
    if (argument) this.begun.add('loop' in argument ? argument.loop.name : argument.node);

    const result = resultOf<Compiled | NodeResult | Answered | Recorded>(event);
    this.approvals.take(event);
    if (result?.kind === 'node' && this.approvals.takeQuestion(this.compiled!.outline, result))
      this.begun.add(result.node);
    else if (result?.kind === 'node' || result?.kind === 'answered') this.ended.set(result.node, result.run);
    if (result?.kind === 'report') this.recorded = result;
    if (result?.kind === 'compiled') {
      this.compiled = result;
      for (const [name, run] of Object.entries(result.reused)) this.ended.set(name, run);
    }

    this.failure ??= failureOf(event);
    if (this.failure || event.workflowExecutionCompletedEventAttributes)
      this.endedAt = tsToDate(event.eventTime!);
  }
}

function failureOf(event: HistoryEvent): Failure | undefined {
  const { failure } = event.workflowExecutionFailedEventAttributes ?? {};
  if (failure)
    return { code: failure.applicationFailureInfo?.type || 'FAILED', message: failure.message ?? '' };
  if (event.workflowExecutionCanceledEventAttributes)
    return { code: 'STOPPED', message: 'The run was stopped.' };
  if (event.workflowExecutionTimedOutEventAttributes) {
    return {
      code: 'TERMINATED',
      message: 'The run reached the workflow timeout that it was given in Temporal.',
    };
  }
  const terminated = event.workflowExecutionTerminatedEventAttributes;
  if (!terminated) return undefined;
  return {
    code: 'TERMINATED',
    message: `The run was terminated in Temporal${terminated.reason ? `: ${terminated.reason}` : ''}.`,
  };
}
