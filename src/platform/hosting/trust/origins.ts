import { existsSync } from 'node:fs';
import fs from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ScheduleNotFoundError, type Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { temporal as proto } from '@temporalio/proto';
import { LRUCache } from 'lru-cache';
import { decodeInPlace } from '../../codecs/messages';
import { NOT_FOUND, persistently, statusCodeOf } from '../../system/outage';
import { writeOnce, type Owner } from '../home';
import { isProofOf } from './proof';

type Execution = proto.api.common.v1.IWorkflowExecution;
type Started = proto.api.history.v1.IWorkflowExecutionStartedEventAttributes;

const PAUSE_MS = 250;
/** A schedule notes a run a moment after it has started it. */
const LOOKS_AT_SCHEDULE = 20;

/**
 * Tells the workflows that a home's owner started from all others. Anyone can read a proof in a history, so it
 * holds only for the id and the argument that it was made for, and only for the first run that shows it. A child
 * is the owner's if its parent is, which the server records and no caller can claim.
 */
export class Origins {
  /** `gone` is for a workflow that Temporal no longer has. */
  private readonly verdicts = new LRUCache<string, boolean | 'gone', string>({
    max: 10_000,
    ignoreFetchAbort: true,
    fetchMethod: (runId, _, { context: workflowId }) => this.judge(workflowId, runId),
  });

  constructor(
    private readonly client: Client,
    private readonly owner: Owner,
    /** Has a file for each proof that was used, with the id of the run that used it. */
    private readonly folder: string,
  ) {}

  async isOwners(execution: Execution | null | undefined): Promise<boolean> {
    return !!execution && (await this.verdictOn(execution)) === true;
  }

  private verdictOn({ workflowId, runId }: Execution): Promise<boolean | 'gone'> {
    return this.verdicts.forceFetch(runId!, { context: workflowId! });
  }

  private async judge(workflowId: string, runId: string): Promise<boolean | 'gone'> {
    const event = await this.firstEvent({ workflowId, runId });
    if (!event) return 'gone';
    const started = event.workflowExecutionStartedEventAttributes!;
    // A reset, which anyone may ask for, does a run's work again under the first event of that run.
    if (started.originalExecutionRunId !== runId) return false;
    if (started.parentWorkflowExecution) {
      const verdict = await this.verdictOn(started.parentWorkflowExecution);
      return verdict === 'gone' ? this.isOwners(started.rootWorkflowExecution) : verdict;
    }
    if (started.continuedExecutionRunId)
      return this.isOwners({ workflowId, runId: started.firstExecutionRunId });
    const startedAt = Number(event.eventTime!.seconds) * 1000 + (event.eventTime!.nanos ?? 0) / 1e6;
    return startedAt < this.owner.since || this.hasProof(workflowId, runId, started);
  }

  private async hasProof(workflowId: string, runId: string, started: Started): Promise<boolean> {
    // The owner asks for neither, and each would make many runs of one proof.
    if (started.cronSchedule || started.retryPolicy) return false;
    const context = { type: 'workflow', namespace: this.client.options.namespace, workflowId } as const;
    await decodeInPlace(this.client, started, { what: `The start of "${workflowId}"`, context });
    const argument = valueOf(started.input?.payloads?.[0]);
    const proof = valueOf(started.memo?.fields?.proof);
    if (isProofOf(this.owner, proof, 'workflow', workflowId, argument)) return this.claim(proof, runId);

    const scheduleId = valueOf(started.searchAttributes?.indexedFields?.TemporalScheduledById);
    if (typeof scheduleId !== 'string') return false;
    // The verdict is kept, since a schedule may be deleted while its run goes on.
    if (existsSync(path.join(this.folder, runId))) return true;
    const isProven = isProofOf(this.owner, proof, 'schedule', scheduleId, argument);
    return (await this.isFromSchedule(scheduleId, runId, isProven)) && this.claim(runId, runId);
  }

  /** Anyone can set the attribute that names a run's schedule, so the schedule must name the run too. */
  private async isFromSchedule(scheduleId: string, runId: string, isProven: boolean): Promise<boolean> {
    for (let look = 0; look < LOOKS_AT_SCHEDULE; look++, await sleep(PAUSE_MS)) {
      const schedule = await unlessGone(() => this.client.schedule.getHandle(scheduleId).describe());
      if (!schedule) return false;
      const { createdAt, lastUpdatedAt = createdAt, runningActions, recentActions } = schedule.info;
      if (!isProven && Math.max(+createdAt, +lastUpdatedAt) >= this.owner.since) return false;
      const actions = [...runningActions, ...recentActions.map(({ action }) => action)];
      if (actions.some(({ workflow }) => workflow.firstExecutionRunId === runId)) return true;
    }
    return false;
  }

  private async claim(name: string, runId: string): Promise<boolean> {
    await fs.mkdir(this.folder, { recursive: true });
    return (await writeOnce(path.join(this.folder, name), runId)) === runId;
  }

  private async firstEvent(execution: Execution): Promise<proto.api.history.v1.IHistoryEvent | undefined> {
    const { workflowService, options } = this.client;
    const request = { namespace: options.namespace, execution, maximumPageSize: 1 };
    const page = await unlessGone(() => workflowService.getWorkflowExecutionHistory(request));
    return page?.history?.events?.[0];
  }
}

function valueOf(payload: Payload | undefined): unknown {
  return payload && defaultPayloadConverter.fromPayload(payload);
}

/** A server that is away is waited for: its silence says nothing about a run. */
async function unlessGone<T>(call: () => Promise<T>): Promise<T | undefined> {
  try {
    return await persistently(call, { ref: false });
  } catch (error) {
    if (error instanceof ScheduleNotFoundError || statusCodeOf(error) === NOT_FOUND) return undefined;
    throw error;
  }
}
