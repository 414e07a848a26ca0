import type { Client } from '@temporalio/client';
import { tsToDate } from '@temporalio/common/lib/time';
import type { Tuning } from '../../../engine/loop/limits';
import type { NodeRun } from '../../../engine/run';
import type { Answered } from '../../../protocol/approval';
import type { Calls } from '../../../protocol/foreign';
import type { LoopInput, NodeTask } from '../../../protocol/loop';
import {
  BUDGET_SIGNAL,
  MISSING_SECRETS_SIGNAL,
  PAUSE_SIGNAL,
  RESUME_SIGNAL,
  TUNE_SIGNAL,
  type BudgetMessage,
  type MissingSecrets,
  type Tune,
} from '../../../protocol/control';
import type { Compiled, NodeResult, Recorded } from '../../../protocol/pipeline';
import { FanfoldError, type Failure } from '../../../platform/values/errors';
import { ApprovalLog } from './approvals';
import { describe, throughOutage } from './describe';
import { EventReader, argumentOf, decode, resultOf, type HistoryEvent } from './events';
import type { Waiting } from '../types';
import { waitingIn } from './waiting';

const MISSING_FOR_MS = 4000;

/** What a run's own event log says so far. It needs no worker. */
export class RunHistory {
  startedAt = new Date();
  endedAt?: Date;
  stopping = false;
  /** What holds back a node outside loops. */
  waiting?: Waiting;
  /** The run whose turn it is at a loop that this one has come to. */
  waitsFor?: string;
  compiled?: Compiled;
  recorded?: Recorded;
  /** Why it ended, if not with a report of its own. */
  failure?: Failure;
  /** The top-level nodes that have begun. */
  readonly begun = new Set<string>();
  /** The top-level nodes that have ended, with their values packed. */
  readonly ended = new Map<string, NodeRun>();
  readonly approvals = new ApprovalLog();
  /** By outermost loop. */
  readonly tuning = new Map<string, Tuning>();
  private lastMissing?: MissingSecrets;
  private isAskedToPause = false;
  private readonly budgets = new Map<string, BudgetMessage>();
  private readonly reader: EventReader;
  private updating: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly temporal: Client,
    readonly id: string,
    readonly runId: string,
  ) {
    this.reader = new EventReader(temporal, id, runId);
  }

  get paused(): boolean {
    return !this.stopping && (this.isAskedToPause || this.isOutOfBudget);
  }

  get isOutOfBudget(): boolean {
    return [...this.budgets.values()].some(({ loop, isSpent }) => isSpent && !this.ended.has(loop));
  }

  /** The secrets for which the run waits. A worker that still lacks them says so again before long. */
  get missingSecrets(): string[] | undefined {
    const { names, until = 0 } = this.lastMissing ?? {};
    return !this.endedAt && Date.now() < until + MISSING_FOR_MS ? names : undefined;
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
    this.waiting = waitingIn(description);
    return this;
  }

  private takeSignal({ workflowExecutionSignaledEventAttributes: signal }: HistoryEvent): void {
    const name = signal?.signalName;
    if (name === PAUSE_SIGNAL || name === RESUME_SIGNAL) this.isAskedToPause = name === PAUSE_SIGNAL;
    if (name === MISSING_SECRETS_SIGNAL) this.lastMissing = decode<MissingSecrets>(signal!.input);
    if (name === TUNE_SIGNAL) {
      const { loop, ...change } = decode<Tune>(signal!.input)!;
      this.tuning.set(loop, { ...this.tuning.get(loop), ...change });
    }
    if (name === BUDGET_SIGNAL) {
      const message = decode<BudgetMessage>(signal!.input)!;
      if (message.number > (this.budgets.get(message.loop)?.number ?? 0))
        this.budgets.set(message.loop, message);
    }
  }

  private take(event: HistoryEvent): void {
    if (event.workflowExecutionStartedEventAttributes) this.startedAt = tsToDate(event.eventTime!);
    if (event.workflowExecutionCancelRequestedEventAttributes) this.stopping = true;
    this.takeSignal(event);

    const argument = argumentOf<NodeTask | LoopInput>(event);
    if (argument) this.begun.add('loop' in argument ? argument.loop.name : argument.node);

    const result = resultOf<Compiled | NodeResult | Answered | Calls | Recorded>(event);
    this.approvals.take(event);
    if (result?.kind === 'node') this.waitsFor = result.run.waitsFor;
    if (result?.kind === 'node' && this.approvals.takeQuestion(this.compiled!.outline, result))
      this.begun.add(result.node);
    // A node that is to run again has no result yet.
    else if ((result?.kind === 'node' || result?.kind === 'answered') && !result.run.again)
      this.ended.set(result.node, result.run);
    for (const each of result?.kind === 'calls' ? result.results : []) {
      if (each.kind === 'call') this.begun.add(each.node);
      if (each.kind === 'node') this.ended.set(each.node, each.run);
    }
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
