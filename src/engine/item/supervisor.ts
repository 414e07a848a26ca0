import { StoreError } from '../../platform/store/objects';
import { time } from '../../platform/system/time';
import type { Awaitable } from '../../platform/values/value';
import { timeoutFailure } from '../graph';
import { INTERRUPTED, type NodeRun } from '../run';
import { Deadline } from './deadline';
import type { Interrupt } from './interrupt';

/** How long a Stop lets a write in flight wait for its answer. */
export const ANSWER_GRACE_MS = 10_000;

export interface Supervised {
  /** It has a write in flight, whose outcome would be unknown if it were cut short. */
  readonly awaitsAnswer: boolean;
  failed(error: unknown): NodeRun;
  /** Completes whatever run it ends with. */
  finish(run: NodeRun): Awaitable<NodeRun>;
}

/** Ends one attempt at a node at its timeout or an interruption, even if the node ignores its signal. */
export class Supervisor {
  private readonly deadline?: Deadline;
  private controller?: AbortController;
  private listeners: ((reason: unknown) => void)[] = [];
  private abort?: (run: NodeRun) => void;

  constructor(
    private readonly interruption: Interrupt,
    private readonly timeoutMs: number | undefined,
  ) {
    if (timeoutMs !== undefined) this.deadline = new Deadline(timeoutMs);
  }

  supervise(call: Supervised, work: Promise<NodeRun>): Promise<NodeRun> {
    return new Promise((resolve, reject) => {
      let unlisten: (() => void) | undefined = undefined;
      let cancelGrace: (() => void) | undefined;
      const end = (run: NodeRun): void => {
        this.deadline?.cancel();
        cancelGrace?.();
        unlisten?.();
        resolve(call.finish(run));
      };
      const abort = (this.abort = (run: NodeRun): void => {
        end(run);
        (this.controller ??= new AbortController()).abort();
        for (const listener of this.listeners.splice(0)) listener(this.controller.signal.reason);
      });
      this.deadline?.start(() => abort({ status: 'failed', error: timeoutFailure(this.timeoutMs!) }));
      unlisten = this.interruption.listen(() => {
        if (call.awaitsAnswer) cancelGrace = time.after(ANSWER_GRACE_MS, () => abort(INTERRUPTED));
        else abort(INTERRUPTED);
      });
      work.then(end, (error: unknown) => {
        if (!(error instanceof StoreError)) return end(call.failed(error));
        reject(error);
        end(INTERRUPTED);
      });
    });
  }

  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  onAbort(listener: (reason: unknown) => void): () => void {
    const signal = this.controller?.signal;
    if (signal?.aborted) listener(signal.reason);
    else this.listeners.push(listener);
    return () => (this.listeners = this.listeners.filter((other) => other !== listener));
  }

  untimed<T>(promise: Promise<T>): Promise<T> {
    return this.deadline?.untimed(promise) ?? promise;
  }

  /** A wait before the call. It is no part of the timeout, and nothing follows it once the work is interrupted. */
  waitFor(wait: Awaitable<void>): Awaitable<void> {
    if (wait) return this.untimed(wait).then(() => this.waitFor(undefined));
    if (this.interruption.fired || this.controller?.signal.aborted) return this.interrupt();
  }

  /** Ends the attempt as interrupted. The promise never settles, so that the work goes no further. */
  interrupt(): Promise<never> {
    this.abort?.(INTERRUPTED);
    return new Promise(() => {});
  }
}
