import { stat } from 'node:fs/promises';
import path from 'node:path';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker as TemporalWorker, type Runtime } from '@temporalio/worker';
import { createActivities } from './activities';
import { accumulatorActivities, temporalAccumulators } from './activities/accumulators';
import { Secrets } from './activities/secrets';
import type { Services } from './activities/services';
import { readConnectors, type ConnectorsConfig } from './dataflow';
import { listenAddress } from './deployment/address';
import { serveHealth } from './deployment/health';
import { jsonLog, plainLog, type Log } from './deployment/logging';
import { installRuntime } from './deployment/runtime';
import { openTarget, unreachable, type Target, type TargetOptions } from './deployment/target';
import { Environment, type EnvironmentOptions } from './nodes/environment';
import { loadPlugins, type Plugin } from './nodes/plugins';
import { Registry } from './nodes/registry';
import { ITEMS_METRIC } from './protocol/loop';
import { SEARCH_ATTRIBUTES } from './protocol/pipeline';
import { markOwner } from './store/owners';
import type { OutageListener } from './store/objects';
import { Store } from './store/store';
import { FanfoldError, messageOf } from './values/errors';

const CHUNK_MS = 30_000;
/** Less than the 30 s that Kubernetes and most others allow between SIGTERM and SIGKILL. */
const SHUTDOWN_GRACE_MS = 20_000;
/** Room for two loops at the highest `concurrency`. Items mostly wait, so they take little else. */
const ACTIVITIES_AT_ONCE = 1100;

/** What a worker lends to the pipelines that it runs. */
export interface ExecutionOptions {
  /** File paths resolve against this folder, and may not leave it. Default: the working folder. */
  root?: string;
  /** Modules, or their paths. */
  plugins?: (string | Plugin)[];
  /** The servers that dataflow workflows may call, or the path of a file that lists them. */
  connectors?: string | ConnectorsConfig;
  /** Secrets by name, besides the `FANFOLD_SECRET_*` variables. */
  secrets?: Record<string, string>;
  /** The hosts that nodes may call. Default: `FANFOLD_ALLOWED_HOSTS`, with commas between; or else all. */
  allowedHosts?: string[];
  /** Default: JSON Lines on standard error for `createWorker`, and plain lines for an embedded client. */
  log?: Log;
  /** How long items in flight may take to finish at shutdown. The rest start again elsewhere. Default: 20 s. */
  shutdownGraceMs?: number;
  /** A chunk starts items for about this long. Default: `FANFOLD_CHUNK_MS`, or 30 s. */
  chunkMs?: number;
}

export interface WorkerOptions extends TargetOptions, ExecutionOptions {
  /** A port on loopback, or `host:port`, at which to answer `GET /health`. */
  health?: string | number;
  /** A port on loopback, or `host:port`, at which to serve Prometheus metrics. */
  metrics?: string | number;
  /** The least level of Temporal's own lines that is logged. Default: `INFO`. */
  temporalLogLevel?: 'INFO' | 'WARN' | 'ERROR';
}

export interface Worker {
  /** Takes work until `shutdown` is called, and resolves once all that the worker held is released. */
  run(): Promise<void>;
  /** Takes no more work, and lets the items in flight finish. */
  shutdown(): void;
}

/** A worker for deployment, on a cluster or on the embedded server. */
export async function createWorker(options: WorkerOptions = {}): Promise<Worker> {
  const log = options.log ?? (await jsonLog());
  const metricsAddress =
    options.metrics === undefined ? undefined : await listenAddress('metrics', options.metrics);
  const runtime = installRuntime({ log, level: options.temporalLogLevel ?? 'INFO', metricsAddress });
  const target = await openTarget({ notify: (line) => log('info', line), ...options });
  try {
    // Commands then leave their runs to this worker. It may be that another has told them so already.
    await target.server?.claimDev().catch(() => {});
    const worker = await assemble(target, { ...options, log }, runtime, outageLogger(log));
    return { ...worker, run: () => worker.run().finally(() => target.server?.leave()) };
  } catch (error) {
    await target.server?.leave();
    throw error;
  }
}

/** The worker in the process of an embedded client. Temporal's own lines would only be noise there. */
export function createEmbeddedWorker(
  target: Target,
  options: ExecutionOptions,
  onOutage: OutageListener,
): Promise<Worker> {
  const log = options.log ?? plainLog(target.notify);
  return assemble(target, { ...options, log }, installRuntime({ log, level: 'ERROR' }), onOutage);
}

async function assemble(
  target: Target,
  options: WorkerOptions & { log: Log },
  runtime: Runtime,
  onOutage: OutageListener,
): Promise<Worker> {
  const { namespace, taskQueue } = target;
  const { shutdownGraceMs = SHUTDOWN_GRACE_MS } = options;
  const { nodes, handlers } = await loadPlugins(options.plugins ?? []);
  const connectors = await readConnectors(options.connectors);
  const registry = new Registry(nodes);
  const bounds = await boundsOf(options);
  const healthAddress =
    options.health === undefined ? undefined : await listenAddress('health checks', options.health);
  const store = await Store.open(target.store, onOutage);
  await store.objects.check();
  const connection = await NativeConnection.connect(target.connection).catch((error: unknown) =>
    Promise.reject(unreachable(target, error)),
  );
  const client = new Client({ connection, namespace });
  const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace });
  const owner = target.server
    ? `the embedded server in ${target.home}`
    : `the namespace "${namespace}" at ${target.connection.address}`;
  await markOwner(store.objects.driver, namespaceInfo!.id!, owner);

  const common = {
    connection,
    namespace,
    workflowBundle: { codePath: path.join(__dirname, 'workflow-bundle.js') },
    // How soon a lost worker's workflows move on.
    stickyQueueScheduleToStartTimeout: '1s',
  } as const;

  // Embedded runs have a queue each, but share their buffers. Few pipelines have any, so this worker starts late.
  const sharedQueue = `${target.server ? 'fanfold' : taskQueue}-accumulators`;
  const serve = (): Promise<unknown> =>
    environment.shared(sharedQueue, {
      async open() {
        const activities = accumulatorActivities(store);
        const worker = await TemporalWorker.create({
          ...common,
          taskQueue: sharedQueue,
          activities,
          enableNonLocalActivities: false,
        });
        return { worker, running: worker.run().catch((error) => options.log('error', messageOf(error))) };
      },
      close: ({ worker, running }) => (worker.shutdown(), running),
    });
  const accumulators = temporalAccumulators({ client, store, taskQueue: sharedQueue, serve });
  const environment: Environment = new Environment({ ...bounds, accumulators });

  const stopping = new AbortController();
  const services: Services = {
    store,
    registry,
    handlers,
    connectors,
    environment,
    secrets: Secrets.fromEnvironment(process.env, options.secrets),
    log: options.log,
    countItem: itemCounter(runtime, target),
    isSearchable: () => hasSearchAttributes(client),
    shutdown: stopping.signal,
    chunkMs: options.chunkMs ?? (Number(process.env.FANFOLD_CHUNK_MS) || CHUNK_MS),
  };

  async function checkHealth(): Promise<void> {
    if (stopping.signal.aborted) throw new Error('The worker is shutting down.');
    await connection.withDeadline(Date.now() + 3000, () => client.workflowService.getSystemInfo({}));
  }
  const health = healthAddress && (await serveHealth(healthAddress, checkHealth));

  async function release(): Promise<void> {
    health?.close().closeAllConnections();
    await environment.close();
    await connection.close();
    store.close();
  }

  const worker = await TemporalWorker.create({
    ...common,
    taskQueue,
    activities: createActivities(services),
    maxConcurrentActivityTaskExecutions: ACTIVITIES_AT_ONCE,
    shutdownGraceTime: shutdownGraceMs,
    // Only work that waits for a broken store is still there by then. It starts again, as after a crash.
    shutdownForceTime: shutdownGraceMs + 5000,
    // How soon an activity hears of a Stop.
    maxHeartbeatThrottleInterval: '500ms',
  }).catch(async (error: unknown) => {
    await release();
    throw unreachable(target, error);
  });

  return {
    async run() {
      const running = worker.run();
      const stop = (): void => void (worker.getState() === 'RUNNING' && worker.shutdown());
      if (stopping.signal.aborted) stop();
      stopping.signal.addEventListener('abort', stop);
      await running.finally(release);
    },
    shutdown: () => stopping.abort(),
  };
}

async function boundsOf(options: ExecutionOptions): Promise<EnvironmentOptions> {
  const root = path.resolve(options.root ?? '.');
  if (!(await stat(root).catch(() => undefined))?.isDirectory()) {
    throw new FanfoldError('USAGE', `The root ${root} is not a folder.`);
  }
  const listed = process.env.FANFOLD_ALLOWED_HOSTS?.match(/[^\s,]+/g) ?? undefined;
  return { root, allowedHosts: options.allowedHosts ?? listed };
}

function outageLogger(log: Log): OutageListener {
  let quietUntil = 0;
  return ({ message }) => {
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + 30_000;
    log('error', `${message} Runs wait until it works.`);
  };
}

/** Asks by a query, since listing the attributes takes an operator's rights. */
function hasSearchAttributes(client: Client): Promise<boolean> {
  const query = Object.values(SEARCH_ATTRIBUTES).map((name) => `${name} = ""`);
  return client.workflow.count(query.join(' AND ')).then(
    () => true,
    () => false,
  );
}

/** The labels are those that Temporal gives the same counter in a workflow. */
function itemCounter({ metricMeter }: Runtime, { namespace, taskQueue }: Target): Services['countItem'] {
  const counter = metricMeter
    .createCounter(ITEMS_METRIC)
    .withTags({ namespace, taskQueue, workflowType: 'runLoop' });
  return (loop, failed) => counter.add(1, { loop, status: failed ? 'failed' : 'completed' });
}
