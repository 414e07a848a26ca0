import { isGrpcServiceError, type Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { LRUCache } from 'lru-cache';
import { TemporalKeepers } from '../../../activities/keepers';
import { decodeInPlace } from '../../codecs/messages';
import type { Keepers } from '../../../keepers/kinds';
import type { KeeperActivities } from '../../../protocol/keeper';
import type { Store } from '../../store/store';
import { messageOf } from '../../values/errors';
import type { Log } from '../logging';
import { installRuntime } from '../runtime';
import type { Target } from '../target';
import { commonOptions } from './common';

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
  const decodable = new LRUCache<string, true>({
    max: 10_000,
    fetchMethod: (workflowId) => requireDecodable(client, workflowId).then(() => true),
  });
  const serve = async (workflowId: string): Promise<unknown> => {
    await decodable.fetch(workflowId);
    return (serving ??= startWorker(parts, taskQueue).catch((error: unknown) => {
      serving = undefined;
      throw error;
    }));
  };
  const close = async (): Promise<void> => (await serving?.catch(() => undefined))?.();
  return Object.assign(new TemporalKeepers({ client, taskQueue, serve }), { close });
}

/** A worker that lacks a workflow's codec would fail its tasks for ever, and whoever asked would wait. */
async function requireDecodable(client: Client, workflowId: string): Promise<void> {
  const latest = await client.workflowService
    .getWorkflowExecutionHistoryReverse({
      namespace: client.options.namespace,
      execution: { workflowId },
      maximumPageSize: 20,
    })
    // It is not there yet, or the server is away, which the request itself waits out.
    .catch((error: unknown) => (isGrpcServiceError(error) ? {} : Promise.reject(error as Error)));
  const context = { type: 'workflow', namespace: client.options.namespace, workflowId } as const;
  await decodeInPlace(client, latest, { what: `What "${workflowId}" keeps`, context });
}

/** Gives the function that stops it. */
async function startWorker({ target, store, log }: Parts, taskQueue: string): Promise<() => Promise<void>> {
  installRuntime({ log, level: 'ERROR' });
  const connection = await NativeConnection.connect(target.connection);
  const activities: KeeperActivities = { sealValues: (values) => store.seal<unknown>(values) };
  const worker = await Worker.create({
    ...(await commonOptions(target)),
    connection,
    taskQueue,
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
