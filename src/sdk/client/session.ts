import {
  Client as TemporalClient,
  Connection,
  WorkflowExecutionAlreadyStartedError,
} from '@temporalio/client';
import { PLAIN_ONLY } from '../../platform/codecs/decode';
import { pageCodec } from '../../platform/codecs/pages';
import type { Keepers } from '../../keepers/kinds';
import { dataConverterOf } from '../../platform/hosting/codecs';
import { plainLog } from '../../platform/hosting/logging';
import { hasWorker, listPollers } from '../../platform/hosting/presence';
import { reach, type Target } from '../../platform/hosting/target';
import { proofOf } from '../../platform/hosting/trust/proof';
import type { Plan } from '../../engine/plan';
import { loadPlugins } from '../../nodes/plugins';
import { Registry } from '../../nodes/registry';
import { HAS_CODEC_IDENTITY } from '../../protocol/codec';
import { summaryOf } from '../../protocol/ids';
import type { PipelineInput, Request } from '../../protocol/pipeline';
import type { Deployment } from '../runs/deployment';
import type { StartOptions } from '../runs/types';
import { acceptInput, unknownSettings } from '../../language/schemas/input';
import { openStore } from '../../engine/log/results';
import type { Store } from '../../platform/store/store';
import { hasCollection } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import type { Value } from '../../platform/values/value';
import type { ExecutionOptions } from '../../platform/hosting/worker/options';
import { LocalWorkers } from '../../platform/hosting/local-workers';
import type { ItemFunction } from './function-node';
import { FunctionWorker, isFunctionQueue } from './function-worker';
import { checkRunId } from './ids';
import { defaultEnvironment } from './validate';

const CONNECT_TIMEOUT_MS = 5000;
/** A webhook may start hundreds of runs a second. */
const COMPARE_EVERY_MS = 2000;
/** A request up to this size is passed as it is, so that Temporal's UI shows it. */
export const PLAIN_REQUEST_BYTES = 32 * 1024;

export interface Launch {
  workflowType: string;
  id: string;
  /** The pipeline's name. */
  name: string;
  argument: unknown;
  detach?: boolean;
  /** It has a limit, which the list of runs is to show. */
  trial?: true;
  dryRun?: true;
  /** The task queue of the run that this one repairs. */
  repairs?: string;
  /** The task queue of the function that is its body. */
  queue?: string;
}

/** What a client and its runs share: Temporal, the store, and in embedded mode the workers. */
export class Session implements Deployment {
  readonly temporal: TemporalClient;
  readonly workers?: LocalWorkers;
  /** By task queue. */
  private readonly functions = new Map<string, FunctionWorker>();
  private codecsComparedAt = -Infinity;
  private kept?: Promise<Keepers & { close(): Promise<void> }>;

  private constructor(
    readonly target: Target,
    readonly options: ExecutionOptions & { env?: string },
    private readonly connection: Connection,
    readonly store: Store,
  ) {
    const dataConverter = dataConverterOf(target.codecs);
    dataConverter.payloadCodecs = [PLAIN_ONLY, ...target.codecs];
    this.temporal = new TemporalClient({ connection, namespace: target.namespace, dataConverter });
    if (target.server) this.workers = new LocalWorkers(target, options);
  }

  /** Takes over the target, and leaves its server if it fails. */
  static async open(target: Target, options: ExecutionOptions): Promise<Session> {
    const connection = await reach(target, () => connectTo(target)).catch(async (error: unknown) => {
      await target.server?.leave();
      throw error;
    });
    return new Session(
      target,
      options,
      connection,
      await openStore(target.store, { codec: pageCodec(target.codecs) }),
    );
  }

  get environment(): string | undefined {
    return this.options.env ?? defaultEnvironment();
  }

  /** The things that outlive runs. They need no worker but the one that this starts. */
  keepers(): Promise<Keepers> {
    const { target, temporal: client, store, options } = this;
    return (this.kept ??= import('../../platform/hosting/worker/keepers.js').then(({ openKeepers }) =>
      openKeepers({ target, client, store, log: options.log ?? plainLog(target.notify) }),
    ));
  }

  /** From now on, the runs on this queue run in this process, and call this function. */
  lendFunction(queue: string, call: ItemFunction<never, unknown> | undefined): void {
    const lent = this.functions.get(queue);
    if (lent) lent.call = call;
    else this.functions.set(queue, new FunctionWorker(this.temporal, this.target, this.options, queue, call));
  }

  /** The workers in this process that may serve a queue. */
  workersFor(queue: string | undefined): LocalWorkers | undefined {
    return isFunctionQueue(queue) ? this.functions.get(queue)?.workers : this.workers;
  }

  /** Serves the queue of an open run, unless another process does. True if this one serves it now. */
  async pickUp(queue: string, id: string): Promise<boolean> {
    return (await (this.functions.get(queue)?.serve(id) ?? this.workersFor(queue)?.pickUp(queue))) ?? false;
  }

  /** The node types that a run gets. `queue` is that of an earlier run, whose plugins are the default. */
  async registry(queue?: string): Promise<Registry> {
    if (isFunctionQueue(queue) && !this.functions.get(queue)?.call) {
      throw new FanfoldError(
        'NOT_RETRYABLE',
        "This run's body is a function in a program. Run that program again: forEach with the same id runs only the failures.",
      );
    }
    const { plugins = [] } = (await this.workersFor(queue)?.optionsFor(queue)) ?? this.options;
    return new Registry((await loadPlugins(plugins)).nodes);
  }

  /** The input that a run of this plan gets. It throws if that breaks the plan's schema. */
  acceptInput({ inputSchema }: Plan, { input, set }: Pick<StartOptions, 'input' | 'set'>): Promise<Value> {
    for (const warning of unknownSettings(inputSchema, set)) this.target.notify(warning);
    return acceptInput(inputSchema, input, set);
  }

  /** The argument of `runPipeline`, with what is too large for Temporal put in the store. */
  async pipelineInput(request: Request, queue?: string): Promise<PipelineInput> {
    if (!isFunctionQueue(queue)) await this.compareCodecs();
    const { input = null, repair, earlier } = request;
    if (!repair && !isFunctionQueue(queue)) request = { ...request, env: request.env ?? this.environment };
    const isPlain =
      !repair && !earlier && !hasCollection(input) && JSON.stringify(request).length <= PLAIN_REQUEST_BYTES;
    if (isPlain) return request as PipelineInput;
    return { packed: await this.store.pack({ ...request, input: await this.store.page(input) }, 0) };
  }

  /** Starts a workflow, on a queue that has a worker if that can be seen to. False if its id is taken. */
  async launch(launch: Launch): Promise<boolean> {
    const { id, detach, repairs, queue = repairs } = launch;
    checkRunId(id);
    if (detach) await this.requireLastingWorker('A detached run');
    if (isFunctionQueue(queue)) await this.pickUp(queue, id);
    const taskQueue = isFunctionQueue(queue)
      ? queue
      : ((await this.workers?.queueForNewRun(repairs)) ?? this.target.taskQueue);
    if (taskQueue === this.target.taskQueue) this.checkOptionsAreMoot();
    const isNew = await this.startOn(taskQueue, launch);
    if (isNew && !isFunctionQueue(queue)) await this.warnIfUnserved(taskQueue);
    return isNew;
  }

  /** Resolves once Temporal has the workflow for good. False if its id is taken. */
  async startOn(
    taskQueue: string,
    { workflowType, id, name, argument, trial, dryRun }: Launch,
  ): Promise<boolean> {
    try {
      await this.temporal.workflow.start(workflowType, {
        workflowId: id,
        taskQueue,
        args: [argument],
        // A frozen worker's polls each swallow a workflow task for this long. An embedded run has no other worker.
        workflowTaskTimeout: this.target.server ? undefined : '4s',
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        staticSummary: summaryOf(name),
        memo: {
          pipeline: summaryOf(name),
          ...(trial && { trial }),
          ...(dryRun && { dryRun }),
          ...proofOf(this.target.owner, 'workflow', id, argument),
        },
      });
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
    return true;
  }

  /** Another process's worker has its own options. A guard that would not hold must not be taken on trust. */
  checkOptionsAreMoot(): void {
    const whose = this.target.server ? '"fanfold dev"' : "the cluster's workers";
    if (this.options.allowedHosts)
      throw new FanfoldError(
        'USAGE',
        `This run is left to ${whose}, so the allowed hosts must be set there.`,
      );
    if (this.options.allowedBuckets)
      this.target.notify(`This run is left to ${whose}, so the buckets must be allowed there.`);
    if (this.options.root)
      this.target.notify(`This run is left to ${whose}, so the root given here has no effect.`);
  }

  async requireLastingWorker(what: string): Promise<void> {
    if (!this.target.server || (await this.target.server.hasDev())) return;
    throw new FanfoldError(
      'USAGE',
      `${what} needs a worker that outlives this command. Start "fanfold dev" first, or set TEMPORAL_ADDRESS.`,
    );
  }

  hasWorker(taskQueue: string): Promise<boolean> {
    return hasWorker(this.temporal, this.target, taskQueue);
  }

  async warnIfUnserved(taskQueue: string): Promise<void> {
    if (this.target.server || (await this.hasWorker(taskQueue))) return;
    this.target.notify(
      `No worker is polling the task queue "${taskQueue}". The run waits until "fanfold worker" is started.`,
    );
  }

  /** Before anything is written for other processes' workers. Without their codec, it would be left readable. */
  async compareCodecs(): Promise<void> {
    const { taskQueue, codecs, server } = this.target;
    if (performance.now() - this.codecsComparedAt < COMPARE_EVERY_MS) return;
    if (server && !(await server.hasDev())) return;
    const [latest] = await listPollers(this.temporal, taskQueue, 'workflow');
    const theyEncode = latest?.endsWith(HAS_CODEC_IDENTITY);
    const workers = `The workers on the task queue "${taskQueue}"`;
    if (theyEncode && !codecs.length)
      throw new FanfoldError('CODEC', `${workers} have a codec. Name it with --codec or FANFOLD_CODEC.`);
    if (theyEncode === false && codecs.length)
      this.target.notify(`${workers} have no codec. The run waits for a worker that has it.`);
    this.codecsComparedAt = performance.now();
  }

  /** A run's page in Temporal's UI. For a cluster, `TEMPORAL_UI_URL` says where that is. */
  temporalUrl(id: string, runId: string): string | undefined {
    const base = this.target.server?.uiUrl ?? process.env.TEMPORAL_UI_URL;
    const [namespace, workflow] = [this.target.namespace, id].map(encodeURIComponent);
    return base
      ? `${base.replace(/\/$/, '')}/namespaces/${namespace}/workflows/${workflow}/${runId}/history`
      : undefined;
  }

  async close(): Promise<void> {
    await Promise.all([this.workers, ...this.functions.values()].map(async (workers) => workers?.close()));
    await (await this.kept)?.close();
    await this.connection.close();
    this.store.close();
    await this.target.server?.leave();
  }
}

async function connectTo(target: Target): Promise<Connection> {
  const connection = Connection.lazy({
    ...target.connection,
    connectTimeout: CONNECT_TIMEOUT_MS,
    // By default, gRPC may take two minutes to notice that a long outage is over.
    channelArgs: { ...target.connection.channelArgs, 'grpc.max_reconnect_backoff_ms': 2000 },
  });
  try {
    await connection.ensureConnected();
    return connection;
  } catch (error) {
    await connection.close();
    throw error;
  }
}
