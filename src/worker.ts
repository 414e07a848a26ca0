import { listenAddress } from './platform/hosting/address';
import { jsonLog, type Log } from './platform/hosting/logging';
import { announceSecrets, announceWorker } from './platform/hosting/presence';
import { installRuntime } from './platform/hosting/runtime';
import { openTarget } from './platform/hosting/target';
import type { OutageListener } from './platform/store/objects';
import { assemble } from './platform/hosting/worker/assemble';
import type { ExecutionOptions, Worker, WorkerOptions } from './platform/hosting/worker/options';
import { Secrets } from './engine/item/secrets';

export type { ExecutionOptions, Worker, WorkerOptions };

const OUTAGE_REMINDER_MS = 30_000;

/** A worker for deployment, on a cluster or on the embedded server. */
export async function createWorker(options: WorkerOptions = {}): Promise<Worker> {
  const log = options.log ?? (await jsonLog());
  const metricsAddress =
    options.metrics === undefined ? undefined : await listenAddress('metrics', options.metrics);
  const runtime = installRuntime({ log, level: options.temporalLogLevel ?? 'INFO', metricsAddress });
  const target = await openTarget({ notify: (line) => log('info', line), ...options });
  try {
    // Commands then leave their runs to this worker. It may be that another has told them so already.
    await target.server?.claimDev().then(
      () => announceSecrets(target, Secrets.fromEnvironment(process.env, options.secrets).names),
      () => {},
    );
    const worker = await assemble(target, { ...options, log }, runtime, outageLogger(log));
    const presence = target.server && (await announceWorker(target));
    const leave = async (): Promise<void> => {
      presence?.close();
      await target.server?.leave();
    };
    return { ...worker, run: () => worker.run().finally(leave) };
  } catch (error) {
    await target.server?.leave();
    throw error;
  }
}

function outageLogger(log: Log): OutageListener {
  let quietUntil = 0;
  return ({ message }) => {
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + OUTAGE_REMINDER_MS;
    log('error', `${message} Runs wait until it works.`);
  };
}
