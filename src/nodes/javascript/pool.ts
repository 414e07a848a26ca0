import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { timeoutFailure } from '../../engine/graph';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { stringifyIfPlain } from '../../platform/values/opaque';
import type { Json, JsonObject } from '../../platform/values/value';
import { lookupsIn, type SharedLookup } from './lookups';
import { Progress, SLICE_MS, type Answer, type ScriptCall, type ScriptOutcome } from './messages';

/** At least two, so that one slow script does not hold up every other. */
const MOST_THREADS = Math.min(4, Math.max(2, availableParallelism() - 1));
const BATCH_CALLS = 64;
const BATCH_CHARACTERS = 256 * 1024;
/** Batches that take less than this are not worth sharing out, since each share costs two messages. */
const QUICK_BATCH_MS = 2;
const WATCH_MS = 5 * SLICE_MS;
/** How long after its timeout a script may take to stop by itself. */
const GRACE_MS = 250;
/** WebAssembly frames also take room on the thread's stack, which must outlast the one that QuickJS checks. */
const THREAD_STACK_MB = 32;

/** Making a signal costs more than a short script does, so it is read only for a call that takes a while. */
interface Caller {
  timeoutMs?: number;
  readonly signal: AbortSignal;
}

interface Pending {
  call: ScriptCall;
  caller: Caller;
  resolve(result: Json): void;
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
  private isOneThreadEnough = false;
  /** Runs while there is work, and keeps the process alive for it, which the threads never do. */
  private watchdog?: NodeJS.Timeout;

  /** The timeout counts from when the script starts, not from when it joins the queue. */
  run(code: string, variables: JsonObject, caller: Caller): Promise<Json> {
    const plain = stringifyIfPlain(variables);
    if (plain !== undefined) return this.enqueue(code, plain, caller);
    return lookupsIn(variables).then((lookups) =>
      this.enqueue(code, JSON.stringify(variables), caller, lookups),
    );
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

  private enqueue(code: string, variables: string, caller: Caller, lookups?: SharedLookup[]): Promise<Json> {
    return new Promise((resolve, reject) => {
      // Going in, the text is in the sandbox twice.
      if (Buffer.byteLength(variables) > LIMITS.scriptMemoryBytes / 2) throw outOfMemory();
      const call = { code, variables, lookups, timeoutMs: caller.timeoutMs ?? Infinity };
      this.queue.push({ call, caller, resolve, reject });
      this.watchdog ??= setInterval(() => this.watch(), WATCH_MS);
      this.dispatchSoon();
    });
  }

  /** Waits for the calls that other items are about to make, so that they share a message. */
  private dispatchSoon(): void {
    if (this.dispatching) return;
    this.dispatching = true;
    setImmediate(() => {
      this.dispatching = false;
      this.dispatch(1);
    });
  }

  /** A share that is held back keeps a thread busy while the items of its first share go on. */
  private dispatch(heldBack = 0): void {
    if (this.queue.length && !this.threads.size) this.startThread();
    const idle = [...this.threads]
      .slice(0, this.isOneThreadEnough ? 1 : undefined)
      .filter(({ batch }) => !batch.length);
    const share = Math.min(BATCH_CALLS, Math.ceil(this.queue.length / (idle.length + heldBack)));
    for (const { batch, worker } of idle) {
      let characters = 0;
      while (this.queue.length && batch.length < share && characters < BATCH_CHARACTERS) {
        const pending = this.queue.shift()!;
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
    worker.on('message', ({ outcomes, ms }: Answer) => {
      if (!this.threads.has(thread)) return;
      // A thread that is on a long script must not have the others wait for it.
      this.isOneThreadEnough =
        ms < QUICK_BATCH_MS && [...this.threads].every((other) => other === thread || !other.batch.length);
      const answered = thread.batch.splice(0, outcomes.length);
      this.queue.unshift(...thread.batch.splice(0));
      this.dispatch();
      answered.forEach((pending, place) => settle(pending, outcomes[place]));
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
    for (const pending of thread.batch.splice(place, 1)) settle(pending, outcome);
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
      if (current.elapsedMs <= SLICE_MS) continue;
      this.isOneThreadEnough = false;
      this.requeue(thread, current.place + 1);
    }
    if (this.queue.length) {
      if (!this.isOneThreadEnough && working === this.threads.size && working < MOST_THREADS)
        this.startThread();
      this.dispatch();
    } else if ([...this.threads].every(({ batch }) => !batch.length)) {
      clearInterval(this.watchdog);
      this.watchdog = undefined;
    }
  }
}

/** Rejects a call whose signal has fired. Looking now and then is cheaper than a listener for each call. */
function isAbandoned({ caller: { signal }, reject }: Pending): boolean {
  if (signal.aborted) reject(signal.reason);
  return signal.aborted;
}

function outOfMemory(): FanfoldError {
  const limit = LIMITS.scriptMemoryBytes / 2 ** 20;
  return new FanfoldError('LIMIT', `the script needs more memory than the limit of ${limit} MiB`);
}

function settle({ call, resolve, reject }: Pending, outcome: ScriptOutcome): void {
  try {
    resolve(resultOf(outcome, call.timeoutMs));
  } catch (error) {
    reject(error);
  }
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
