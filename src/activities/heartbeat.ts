import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { ActivityCancelledError, ActivityNotFoundError } from '@temporalio/client';
import { persistently } from '../platform/system/outage';

/** Cancellation travels in the replies to heartbeats, so this is part of how long a Stop takes. */
const KEEP_ALIVE_MS = 550;
/** The SDK times out an activity that it hears nothing from, even if the server does. */
const TELL_SDK_EVERY_MS = 2000;
/** The SDK does not say when the server has a heartbeat of its own. One that came late would bring back older details. */
const SDK_SENDS_WITHIN_MS = 25;
/** Each heartbeat is a write to its workflow's one record, so many activities must share a budget. */
const MS_FOR_EACH_ACTIVITY = 15;

const beating = new Set<Heartbeat<unknown>>();

export type Acknowledgement = 'recorded' | 'cancelled' | 'replaced';

/** Keeps an activity alive, and records its details in Temporal. */
export class Heartbeat<Details> {
  private timer!: NodeJS.Timeout;
  private isHurried = false;
  private readonly startedAt = performance.now();
  private notedAt = -Infinity;
  private recordedAt = -Infinity;

  constructor(
    private readonly context: Context,
    public details: Details,
  ) {
    beating.add(this);
    this.schedule();
    context.cancellationSignal.addEventListener('abort', () => this.hurryOthers());
  }

  private schedule(): void {
    const longest = (this.context.info.heartbeatTimeoutMs ?? Infinity) / 3;
    const shared = Math.min(longest, beating.size * MS_FOR_EACH_ACTIVITY);
    // Activities that began together should not beat together.
    const ms = Math.max(KEEP_ALIVE_MS, shared * (0.5 + Math.random() / 2));
    this.timer = setTimeout(() => {
      const now = performance.now();
      if (
        now - this.recordedAt > ms ||
        now - Math.max(this.notedAt, this.startedAt) > Math.min(longest, TELL_SDK_EVERY_MS)
      )
        this.note(this.details);
      this.schedule();
    }, ms);
  }

  /** One that hears of a cancellation has the rest of its workflow's activities ask now. */
  private hurryOthers(): void {
    if (this.isHurried || !this.context.cancellationDetails?.cancelRequested) return;
    for (const other of beating) {
      if (other.context.info.workflowExecution?.runId !== this.context.info.workflowExecution?.runId)
        continue;
      other.isHurried = true;
      if (other !== this) other.note(other.details);
    }
  }

  /** Leaves the sending to the SDK, which throttles it, but always sends it along with a failure. */
  note(details: Details): void {
    this.details = details;
    this.notedAt = performance.now();
    this.context.heartbeat(details);
  }

  /** Resolves once the server has the details, or no longer knows this attempt. It waits out a server that is down. */
  async record(details: Details): Promise<Acknowledgement> {
    const quietInMs = this.notedAt + SDK_SENDS_WITHIN_MS - performance.now();
    this.details = details;
    if (quietInMs > 0) await sleep(quietInMs);
    const { client, info, cancellationSignal } = this.context;
    const waitsOut = (error: unknown): boolean =>
      !(error instanceof ActivityCancelledError || error instanceof ActivityNotFoundError) &&
      !cancellationSignal.aborted;
    try {
      await persistently(() => client.activity.heartbeat(info.taskToken, details), { waitsOut });
      this.recordedAt = performance.now();
      return 'recorded';
    } catch (error) {
      return error instanceof ActivityCancelledError ? 'cancelled' : 'replaced';
    }
  }

  stop(): void {
    beating.delete(this);
    clearTimeout(this.timer);
  }
}
