import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { ftruncateSync, writeFileSync } from 'node:fs';
import fs from 'node:fs/promises';
import path from 'node:path';
import { WorkerLock, queueFile } from './presence';
import type { Target } from './target';
import { FanfoldError } from '../values/errors';
import { parseJson } from '../values/json';
import type { ExecutionOptions, Worker } from './worker/options';

/** What a queue's file remembers of its worker, for whoever picks up or retries one of its runs. */
type Remembered = {
  root?: string;
  plugins?: string[];
  connectors?: string;
  allowedHosts?: string[];
  allowedBuckets?: string[];
};

/**
 * The workers in an embedded client's own process. Each client has a task queue to itself, so that clients
 * with different plugins, roots and secrets do not take each other's work. A queue's worker holds a lock
 * on a file in the home, which a killed process cannot keep: so others can tell that its runs need picking up.
 * On a cluster only a function's queue is served in this way, with no lock.
 */
export class LocalWorkers {
  private readonly serving = new Map<
    string,
    Promise<{ worker: Worker; running: Promise<void> } | undefined>
  >();
  /** By the options that each is served with. */
  private readonly ownQueues = new Map<string, string>();
  private closing?: Promise<unknown>;
  private readonly trouble = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly target: Target,
    private readonly options: ExecutionOptions,
  ) {}

  /** Rejects when a worker breaks or its store is out, so that nobody waits for its runs in vain. */
  async untilTrouble(signal?: AbortSignal): Promise<never> {
    const [error] = (await once(this.trouble, 'trouble', { signal })) as [Error];
    throw error;
  }

  /** The task queue for a new run, with a worker on it. `like` is the queue of a run that the new one repairs. */
  async queueForNewRun(like?: string): Promise<string> {
    if (await this.target.server?.hasDev()) return this.target.taskQueue;
    const options = await this.optionsFor(like);
    const key = JSON.stringify(rememberedOf(options));
    if (!this.ownQueues.has(key))
      this.ownQueues.set(key, `${this.target.taskQueue}-${randomUUID().slice(0, 13)}`);
    await this.serve(this.ownQueues.get(key)!, options);
    return this.ownQueues.get(key)!;
  }

  /** Serves a queue whose worker is gone. True if this client serves it now. */
  async pickUp(queue: string): Promise<boolean> {
    if (queue === this.target.taskQueue && (await this.target.server?.hasDev())) return false;
    return this.serve(queue, await this.optionsFor(queue));
  }

  /** This client's options, or where it was given none, those that a queue was last served with. */
  async optionsFor(queue: string | undefined): Promise<ExecutionOptions> {
    const text = queue && (await fs.readFile(this.fileOf(queue), 'utf8').catch(() => ''));
    const { root, plugins, connectors, allowedHosts, allowedBuckets } = text
      ? (parseJson(text) as Remembered)
      : ({} as Remembered);
    const { options } = this;
    return {
      ...options,
      root: options.root ?? root,
      allowedHosts: options.allowedHosts ?? allowedHosts,
      allowedBuckets: options.allowedBuckets ?? allowedBuckets,
      connectors: options.connectors ?? connectors,
      plugins: options.plugins?.length ? options.plugins : plugins,
    };
  }

  /** Deletes the files of the queues that are neither served nor among those given. */
  async forgetExcept(queues: Set<string>): Promise<void> {
    const kept = new Set([...queues].map((queue) => this.fileOf(queue)));
    const folder = path.dirname(this.fileOf(''));
    for (const file of (await fs.readdir(folder).catch(() => [])).map((name) => path.join(folder, name))) {
      const held = kept.has(file) ? undefined : await lock(file);
      if (held) await fs.rm(file).finally(() => held.close());
    }
  }

  /** Stops the workers. A queue that is needed again gets a new one. */
  async close(): Promise<void> {
    const stopped = Promise.allSettled([
      this.closing,
      ...[...this.serving.values()].map(async (serving) => {
        const { worker, running } = (await serving) ?? {};
        worker?.shutdown();
        await running;
      }),
    ]);
    this.serving.clear();
    this.closing = stopped;
    const done = new AbortController();
    await Promise.race([stopped, this.untilTrouble(done.signal).catch(() => {})]).finally(() => done.abort());
  }

  private fileOf(queue: string): string {
    return queueFile(this.target.home, queue);
  }

  private async serve(taskQueue: string, options: ExecutionOptions): Promise<boolean> {
    if (!this.serving.has(taskQueue)) this.serving.set(taskQueue, this.start(taskQueue, options));
    let isServed = false;
    try {
      isServed = (await this.serving.get(taskQueue)) !== undefined;
      return isServed;
    } finally {
      if (!isServed) this.serving.delete(taskQueue);
    }
  }

  private async start(
    taskQueue: string,
    options: ExecutionOptions,
  ): Promise<{ worker: Worker; running: Promise<void> } | undefined> {
    await this.closing;
    const held = this.target.server && (await lock(this.fileOf(taskQueue)));
    if (this.target.server && !held) return undefined;
    try {
      if (held) {
        ftruncateSync(held.fd);
        writeFileSync(held.fd, JSON.stringify(rememberedOf(options)));
        held.keepTouching();
      }
      const { createEmbeddedWorker } = await import('./worker/embedded.js');
      const fail = (error: unknown): void => void this.trouble.emit('trouble', error);
      const worker = await createEmbeddedWorker({ ...this.target, taskQueue }, options, ({ code, message }) =>
        fail(new FanfoldError(code, `${message} Nothing is lost: "fanfold resume" goes on with the run.`)),
      );
      return {
        worker,
        running: worker
          .run()
          .catch(fail)
          .finally(() => held?.close()),
      };
    } catch (error) {
      held?.close();
      throw error;
    }
  }
}

function rememberedOf({
  root = '.',
  plugins = [],
  connectors,
  allowedHosts,
  allowedBuckets,
}: ExecutionOptions): Remembered {
  return {
    allowedHosts,
    allowedBuckets,
    root: path.resolve(root),
    plugins: plugins.filter((plugin) => typeof plugin === 'string'),
    connectors: typeof connectors === 'string' ? path.resolve(connectors) : undefined,
  };
}

/** Undefined if another holds it. */
async function lock(file: string): Promise<WorkerLock | undefined> {
  await fs.mkdir(path.dirname(file), { recursive: true });
  const held = new WorkerLock(file);
  if (await held.acquireUnlessOwned()) return held;
  held.close();
}
