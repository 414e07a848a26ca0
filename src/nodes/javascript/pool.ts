import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { timeoutFailure } from '../../engine/graph';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { stringifyIfPlain } from '../../platform/values/opaque';
import type { Json, JsonObject } from '../../platform/values/value';
import { lookupsIn } from './lookups';
import { Progress, SLICE_MS, type ScriptCall, type ScriptOutcome } from './messages';

/** At least two, so that one slow script does not hold up every other. */
const MOST_THREADS = Math.min(4, Math.max(2, availableParallelism() - 1));
const BATCH_CALLS = 64;
const BATCH_CHARACTERS = 256 * 1024;
const WATCH_MS = 5 * SLICE_MS;
/** How long after its timeout a script may take to stop by itself. */
const GRACE_MS = 250;
/** WebAssembly frames also take room on the thread's stack, which must outlast the one that QuickJS checks. */
const THREAD_STACK_MB = 32;

interface Pending {
  call: ScriptCall;
  signal: AbortSignal;
  resolve(outcome: ScriptOutcome): void;
  reject(reason: unknown): void;
}

interface Thread {
  worker: Worker;
  progress: Progress;
  /** Empty while it is idle. */
  batch: Pending[];
}

/**
 * Runs scripts on a few threads, each started when it is first needed. A script has no side effects, so the calls
 * that shared a batch with one that had to be killed are simply made again.
 */
export class ScriptPool {
  private readonly threads = new Set<Thread>();
  private queue: Pending[] = [];
  private dispatching = false;
  /** Runs while there is work, and keeps the process alive for it, which the threads never do. */
  private watchdog?: NodeJS.Timeout;

  /** The timeout counts from when the script starts, not from when it joins the queue. */
  async run(
    code: string,
    variables: JsonObject,
    { timeoutMs = Infinity, signal }: { timeoutMs?: number; signal: AbortSignal },
  ): Promise<Json> {
    signal.throwIfAborted();
    const plain = stringifyIfPlain(variables);
    const lookups = plain === undefined ? await lookupsIn(variables) : undefined;
    const call = { code, variables: plain ?? JSON.stringify(variables), lookups, timeoutMs };
    // Going in, the text is in the sandbox twice.
    if (Buffer.byteLength(call.variables) > LIMITS.scriptMemoryBytes / 2) throw outOfMemory();
    const outcome = await new Promise<ScriptOutcome>((resolve, reject) => {
      this.queue.push({ call, signal, resolve, reject });
      this.watchdog ??= setInterval(() => this.watch(), WATCH_MS);
      this.dispatchSoon();
    });
    return resultOf(outcome, timeoutMs);
  }

  async close(): Promise<void> {
    clearInterval(this.watchdog);
    this.watchdog = undefined;
    const threads = [...this.threads];
    this.threads.clear();
    for (const pending of [...this.queue.splice(0), ...threads.flatMap(({ batch }) => batch)])
      pending.reject(new FanfoldError('SCRIPT', 'the worker is shutting down', { transient: true }));
    await Promise.all(threads.map(({ worker }) => worker.terminate()));
  }

  /** Waits for the calls that other items are about to make, so that they share a message. */
  private dispatchSoon(): void {
    if (this.dispatching) return;
    this.dispatching = true;
    setImmediate(() => {
      this.dispatching = false;
      this.dispatch();
    });
  }

  private dispatch(): void {
    if (this.queue.length && !this.threads.size) this.startThread();
    const idle = [...this.threads].filter(({ batch }) => !batch.length);
    const share = Math.min(BATCH_CALLS, Math.ceil(this.queue.length / idle.length));
    for (const { batch, worker } of idle) {
      let characters = 0;
      while (this.queue.length && batch.length < share && characters < BATCH_CHARACTERS) {
        const pending = this.queue.shift()!;
        if (isAbandoned(pending)) continue;
        characters += pending.call.code.length + pending.call.variables.length;
        batch.push(pending);
      }
      if (batch.length) worker.postMessage(batch.map(({ call }) => call));
    }
  }

  private startThread(): void {
    const progress = new Progress();
    const worker = new Worker(join(__dirname, 'thread.js'), {
      workerData: progress.buffer,
      resourceLimits: { stackSizeMb: THREAD_STACK_MB },
    });
    const thread: Thread = { worker, progress, batch: [] };
    worker.on('message', (outcomes: ScriptOutcome[]) => {
      if (!this.threads.has(thread)) return;
      thread.batch.splice(0, outcomes.length).forEach((pending, place) => pending.resolve(outcomes[place]));
      this.requeue(thread, 0);
    });
    worker.on('error', (error) => {
      const message = `the sandbox crashed: ${messageOf(error)}`;
      this.kill(thread, progress.read()?.place ?? 0, { kind: 'threw', message, transient: false });
    });
    worker.unref();
    this.threads.add(thread);
  }

  private requeue({ batch }: Thread, from: number): void {
    this.queue.unshift(...batch.splice(from));
    if (this.queue.length) this.dispatchSoon();
  }

  private kill(thread: Thread, place: number, outcome: ScriptOutcome): void {
    if (!this.threads.delete(thread)) return;
    void thread.worker.terminate();
    thread.batch.splice(place, 1)[0]?.resolve(outcome);
    this.requeue(thread, 0);
  }

  /** QuickJS checks the time only between instructions, and one of those can be a sort of a million strings. */
  private watch(): void {
    this.queue = this.queue.filter((pending) => !isAbandoned(pending));
    let working = 0;
    for (const thread of [...this.threads]) {
      const current = thread.progress.read();
      const pending = current && thread.batch[current.place];
      if (!current || !pending) continue;
      if (isAbandoned(pending) || current.elapsedMs > pending.call.timeoutMs + GRACE_MS) {
        this.kill(thread, current.place, { kind: 'timeout' });
        continue;
      }
      working++;
      // Its slice is over, so it will not get to the calls behind this one.
      if (current.elapsedMs > SLICE_MS) this.requeue(thread, current.place + 1);
    }
    if (this.queue.length) {
      if (working === this.threads.size && working < MOST_THREADS) this.startThread();
      this.dispatch();
    } else if ([...this.threads].every(({ batch }) => !batch.length)) {
      clearInterval(this.watchdog);
      this.watchdog = undefined;
    }
  }
}

/** Rejects a call whose signal has fired. Looking now and then is cheaper than a listener for each call. */
function isAbandoned({ signal, reject }: Pending): boolean {
  if (signal.aborted) reject(signal.reason);
  return signal.aborted;
}

function outOfMemory(): FanfoldError {
  const limit = LIMITS.scriptMemoryBytes / 2 ** 20;
  return new FanfoldError('LIMIT', `the script needs more memory than the limit of ${limit} MiB`);
}

function resultOf(outcome: ScriptOutcome, timeoutMs: number): Json {
  switch (outcome.kind) {
    case 'returned':
      return JSON.parse(outcome.json) as Json;
    case 'threw':
      throw new FanfoldError('SCRIPT', outcome.message, { transient: outcome.transient });
    case 'memory':
      throw outOfMemory();
    case 'timeout': {
      const { code, message, transient } = timeoutFailure(timeoutMs);
      throw new FanfoldError(code, message, { transient });
    }
  }
}
