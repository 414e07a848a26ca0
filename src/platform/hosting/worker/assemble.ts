import { setMaxListeners } from 'node:events';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker as TemporalWorker, type Runtime } from '@temporalio/worker';
import { createActivities } from '../../../activities';
import { pageCodec } from '../../codecs/pages';
import { listenAddress } from '../address';
import { dataConverterOf } from '../codecs';
import { serveHealth } from '../health';
import type { Log } from '../logging';
import { reach, unreachable, type Target } from '../target';
import { activitiesByOrigin } from '../trust/activities';
import type { OutageListener } from '../../store/objects';
import { markOwner } from '../../store/owners';
import type { Store } from '../../store/store';
import { openStore } from '../../../engine/log/results';
import { openKeepers } from './keepers';
import { commonOptions } from './common';
import type { Worker, WorkerOptions } from './options';
import { createServices, readSettings } from './services';
import { ANSWER_GRACE_MS } from '../../../engine/item/supervisor';

/** Less than the 30 s that Kubernetes and most others allow between SIGTERM and SIGKILL. */
const SHUTDOWN_GRACE_MS = 20_000;
/** Room for two loops at the highest `concurrency`. Items mostly wait, so they take little else. */
const ACTIVITIES_AT_ONCE = 1100;
const HEALTH_TIMEOUT_MS = 3000;

/** Opens all that a worker needs. If a step fails, what was opened before it is closed again. */
export async function assemble(
  target: Target,
  options: WorkerOptions & { log: Log },
  runtime: Runtime,
  onOutage: OutageListener,
): Promise<Worker> {
  const { log, shutdownGraceMs = SHUTDOWN_GRACE_MS } = options;
  const settings = await readSettings(options);
  const healthAddress =
    options.health === undefined ? undefined : await listenAddress('health checks', options.health);
  const stopping = new AbortController();
  const shutdown = stopping.signal;
  // Every activity that waits listens to it.
  setMaxListeners(0, shutdown);

  const closers: (() => unknown)[] = [];
  async function release(): Promise<void> {
    for (const close of closers.toReversed()) await close();
  }
  function cannotReach(error: unknown): never {
    throw unreachable(target, error);
  }

  try {
    const store = await openStore(target.store, { onOutage, codec: pageCodec(target.codecs) });
    closers.push(() => store.close());
    await store.objects.check();

    const connection = await reach(target, () => NativeConnection.connect(target.connection));
    closers.push(() => connection.close());
    const client = new Client({
      connection,
      namespace: target.namespace,
      dataConverter: dataConverterOf(target.codecs),
    });
    await claimStore(store, client, target);

    const common = { ...(await commonOptions(target)), connection };
    const keepers = openKeepers({ target, client, store, log });
    closers.push(() => keepers.close());
    const services = createServices(settings, { target, runtime, client, store, log, shutdown, keepers });
    closers.push(() => services.environment.close());

    const byOrigin =
      target.owner && !options.trustLocal ? activitiesByOrigin(services, client, target) : undefined;
    closers.push(() => byOrigin?.close());

    if (healthAddress) {
      const health = await serveHealth(healthAddress, () => checkHealth(client, shutdown));
      closers.push(() => health.close().closeAllConnections());
    }

    const worker = await TemporalWorker.create({
      ...common,
      taskQueue: target.taskQueue,
      activities: byOrigin?.activities ?? createActivities(services),
      maxConcurrentActivityTaskExecutions: ACTIVITIES_AT_ONCE,
      // An eager activity skips the task queue. On a cluster, many of them would leave the other workers idle.
      maxEagerActivityReservationsPerWorkflowTask: target.server ? 64 : undefined,
      shutdownGraceTime: shutdownGraceMs,
      // Only work that waits for a broken store is still there by then. It starts again, as after a crash.
      shutdownForceTime: shutdownGraceMs + ANSWER_GRACE_MS + 5000,
      // How soon an activity hears of a Stop.
      maxHeartbeatThrottleInterval: '500ms',
    }).catch(cannotReach);
    return { run: () => runUntil(worker, shutdown).finally(release), shutdown: () => stopping.abort() };
  } catch (error) {
    await release();
    throw error;
  }
}

async function runUntil(worker: TemporalWorker, shutdown: AbortSignal): Promise<void> {
  const running = worker.run();
  function stop(): void {
    if (worker.getState() === 'RUNNING') worker.shutdown();
  }
  if (shutdown.aborted) stop();
  shutdown.addEventListener('abort', stop);
  await running;
}

async function claimStore(store: Store, client: Client, target: Target): Promise<void> {
  const { namespace } = target;
  const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace });
  const owner = target.server
    ? `the embedded server in ${target.home}`
    : `the namespace "${namespace}" at ${target.connection.address}`;
  await markOwner(store.objects.driver, namespaceInfo!.id!, owner);
}

async function checkHealth(client: Client, shutdown: AbortSignal): Promise<void> {
  if (shutdown.aborted) throw new Error('The worker is shutting down.');
  await client.withDeadline(Date.now() + HEALTH_TIMEOUT_MS, () => client.workflowService.getSystemInfo({}));
}
