import path from 'node:path';
import type { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { TemporalKeepers } from '../../activities/keepers';
import type { Keepers } from '../../engine/kept/kinds';
import type { KeeperActivities } from '../../protocol/keeper';
import type { Store } from '../../store/store';
import { messageOf } from '../../values/errors';
import type { Log } from '../logging';
import { installRuntime } from '../runtime';
import type { Target } from '../target';

interface Parts {
  target: Target;
  client: Client;
  store: Store;
  log: Log;
}

/**
 * The things that outlive runs, for a worker or for a client. Whoever uses one also runs their workflows, so
 * they need no other worker to be alive. Few pipelines have any, so that begins on first use.
 */
export function openKeepers(parts: Parts): Keepers & { close(): Promise<void> } {
  const { target, client } = parts;
  // Embedded runs have a queue each, but share what is kept.
  const taskQueue = `${target.server ? 'fanfold' : target.taskQueue}-accumulators`;
  let serving: Promise<() => Promise<void>> | undefined;
  const serve = (): Promise<unknown> =>
    (serving ??= startWorker(parts, taskQueue).catch((error: unknown) => {
      serving = undefined;
      throw error;
    }));
  const close = async (): Promise<void> => (await serving?.catch(() => undefined))?.();
  return Object.assign(new TemporalKeepers({ client, taskQueue, serve }), { close });
}

/** Gives the function that stops it. */
async function startWorker(
  { target, client, store, log }: Parts,
  taskQueue: string,
): Promise<() => Promise<void>> {
  installRuntime({ log, level: 'ERROR' });
  const connection = await NativeConnection.connect(target.connection);
  const activities: KeeperActivities = { sealValues: (values) => store.seal<unknown>(values) };
  const worker = await Worker.create({
    connection,
    namespace: target.namespace,
    taskQueue,
    dataConverter: client.options.dataConverter,
    workflowBundle: { codePath: path.join(__dirname, '..', '..', 'workflow-bundle.js') },
    stickyQueueScheduleToStartTimeout: '1s',
    activities,
    enableNonLocalActivities: false,
  }).catch(async (error: unknown) => {
    await connection.close();
    throw error;
  });
  const running = worker.run().catch((error) => log('error', messageOf(error)));
  return async () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    await running;
    await connection.close();
  };
}
