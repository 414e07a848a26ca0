import { setTimeout as sleep } from 'node:timers/promises';
import { secretsReadBy } from '../../engine/item/needed-secrets';
import { describeSecrets } from '../../platform/values/secret-names';
import { Secrets } from '../../engine/item/secrets';
import type { Plan } from '../../engine/plan';
import { secretsOfDev } from '../../platform/hosting/presence';
import { FanfoldError } from '../../platform/values/errors';
import type { Session } from './session';
import type { Target } from '../../platform/hosting/target';
import type { RunRecord } from '../runs/history/record';

const LOOK_EVERY_MS = 2000;

/**
 * Throws if the worker that would run a plan lacks a secret that it reads. `queue` is that of a run which is open.
 * On a cluster that worker is not known, and the run waits for one that has them all.
 */
export async function requireSecrets(
  { target, options }: Session,
  plan: Plan,
  queue = target.taskQueue,
): Promise<void> {
  const needed = secretsReadBy(plan);
  if (!target.server || !needed.length) return;
  const isDevs = queue === target.taskQueue && (await target.server.hasDev());
  const has = isDevs
    ? await secretsOfDev(target)
    : Secrets.fromEnvironment(process.env, options.secrets).names;
  const missing = needed.filter((name) => has && !has.includes(name));
  if (!missing.length) return;
  const remedy = isDevs
    ? 'which "fanfold dev" lacks. Set that, and start it again'
    : 'which this process lacks';
  throw new FanfoldError(
    'USAGE',
    `"${plan.outline.name}" reads ${describeSecrets(missing)}, ${remedy}. Nothing has changed.`,
  );
}

/** Says so, once, if a run waits for a worker that has its secrets. */
export async function tellOfMissingSecrets(
  target: Target,
  record: RunRecord,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await sleep(LOOK_EVERY_MS, undefined, { signal, ref: false });
      const { missingSecrets } = await record.history.update();
      if (missingSecrets)
        return target.notify(`The run waits for a worker that has ${describeSecrets(missingSecrets)}.`);
      const manifest = await record.manifest();
      if (manifest && !secretsReadBy(manifest.plan).length) return;
    } catch {
      // It is only advice. Whoever waits for the run hears of a server that is away.
    }
  }
}
