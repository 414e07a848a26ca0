import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { ActivityCancelledError, ActivityNotFoundError } from '@temporalio/client';

/** Cancellation travels in the replies to heartbeats, so this is part of how long a Stop takes. */
const KEEP_ALIVE_MS = 400;
const RESEND_AFTER_MS = 250;

export type Acknowledgement = 'recorded' | 'cancelled' | 'replaced';

/** Keeps an activity alive, and records its details in Temporal. */
export class Heartbeat<Details> {
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly context: Context,
    public details: Details,
  ) {
    this.timer = setInterval(() => context.heartbeat(this.details), KEEP_ALIVE_MS);
  }

  /** Leaves the sending to the SDK, which throttles it, but always sends it along with a failure. */
  note(details: Details): void {
    this.details = details;
    this.context.heartbeat(details);
  }

  /** Resolves once the server has the details, or no longer knows this attempt. It waits out a server that is down. */
  async record(details: Details): Promise<Acknowledgement> {
    // The SDK must be told too, or its next heartbeat would bring back older details.
    this.note(details);
    for (const { client, info } = this.context; ; await sleep(RESEND_AFTER_MS)) {
      try {
        await client.activity.heartbeat(info.taskToken, details);
        return 'recorded';
      } catch (error) {
        if (error instanceof ActivityCancelledError) return 'cancelled';
        if (error instanceof ActivityNotFoundError || this.context.cancellationSignal.aborted)
          return 'replaced';
      }
    }
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
