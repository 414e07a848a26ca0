import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Job } from '../engine/item/job';
import { secretsReadBy } from '../engine/item/needed-secrets';
import { describeSecrets } from '../platform/values/secret-names';
import { MISSING_SECRETS_SIGNAL, type MissingSecrets } from '../protocol/control';

const LOOK_EVERY_MS = 1000;
/** Each round adds to histories, so they grow longer. */
const LONGEST_ROUND_MS = 60_000;

const gates = new WeakMap<Job, SecretGate>();

/**
 * Keeps a worker from the work of a run that reads a secret which it lacks. An activity waits a round here and then
 * gives its work back, so that Temporal offers that again, in the end to a worker that has the secret.
 */
export class SecretGate {
  private readonly names: string[];
  private readonly since = Date.now();
  private round?: Promise<void>;
  /** The run was stopped, or has reached its timeout. */
  private isEnding = false;

  private constructor(private readonly job: Job) {
    this.names = job.services.secrets.lacking(secretsReadBy(job.plan));
    if (!this.names.length) return;
    const message = `A run waits for a worker that has ${describeSecrets(this.names)}.`;
    job.services.log('warn', message, { run: job.manifest.id });
  }

  static of(job: Job): SecretGate {
    if (!gates.has(job)) gates.set(job, new SecretGate(job));
    return gates.get(job)!;
  }

  /** A run that is ending must be able to, so then only its items are kept out. */
  isShut({ inItem }: { inItem: boolean }): boolean {
    return this.names.length > 0 && (inItem || !this.isEnding);
  }

  /** Resolves when the present activity is to give its work back. */
  async wait(): Promise<void> {
    const { client, cancelled } = Context.current();
    this.round ??= this.waitARound(client).finally(() => (this.round = undefined));
    await Promise.race([this.round, cancelled.catch(() => {})]);
  }

  private async waitARound(client: Client): Promise<void> {
    const { manifest, plan, services } = this.job;
    const deadline = Date.parse(manifest.startedAt) + (plan.outline.timeoutMs ?? Infinity);
    const until = Date.now() + Math.min((Date.now() - this.since) / 4, LONGEST_ROUND_MS) + LOOK_EVERY_MS;
    const run = client.workflow.getHandle(manifest.id);
    // If the server is away or the run has ended, the next round finds out.
    const missing: MissingSecrets = { names: this.names, until };
    await run.signal(MISSING_SECRETS_SIGNAL, missing).catch(() => {});
    do {
      await sleep(LOOK_EVERY_MS);
      const description = await run.describe().catch(() => undefined);
      this.isEnding ||=
        Date.now() > deadline || description?.raw.workflowExtendedInfo?.cancelRequested === true;
    } while (Date.now() < until && !this.isEnding && !services.shutdown.aborted);
  }
}
