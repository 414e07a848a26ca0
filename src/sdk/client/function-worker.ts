import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { LocalWorkers } from '../../platform/hosting/local-workers';
import type { Target } from '../../platform/hosting/target';
import type { ExecutionOptions } from '../../platform/hosting/worker/options';
import { describe } from '../runs/history/describe';
import { functionNode, type ItemFunction } from './function-node';

const LOOK_EVERY_MS = 1000;

/** The task queue of a `forEach` and its retries. It follows from the id, so that a later process finds it. */
export function functionQueue({ taskQueue }: Target, id: string): string {
  return `${taskQueue}-function-${createHash('sha256').update(id).digest('hex').slice(0, 16)}`;
}

export function isFunctionQueue(queue: string | undefined): queue is string {
  return /-function-[0-9a-f]{16}$/.test(queue ?? '');
}

/** The worker for a function's queue. It runs only while a run is open, so that a program can have many. */
export class FunctionWorker {
  readonly workers: LocalWorkers;
  private readonly openRuns = new Set<string>();
  private readonly closed = new AbortController();

  constructor(
    private readonly temporal: Client,
    target: Target,
    options: ExecutionOptions,
    private readonly queue: string,
    /** Without one it can only wind up a run that has been stopped: an item then waits to be interrupted. */
    public call?: ItemFunction<never, unknown>,
  ) {
    const node = functionNode((row, context) =>
      this.call ? this.call(row, context) : new Promise(() => {}),
    );
    this.workers = new LocalWorkers(target, {
      ...options,
      plugins: [...(options.plugins ?? []), { nodes: [node] }],
    });
  }

  /** Serves the queue until this run has ended. False for as long as another process on the home does. */
  serve(id: string): Promise<boolean> {
    if (!this.openRuns.has(id)) {
      this.openRuns.add(id);
      void this.keepServing(id);
    }
    return this.workers.pickUp(this.queue);
  }

  close(): Promise<void> {
    this.closed.abort();
    return this.workers.close();
  }

  private async keepServing(id: string): Promise<void> {
    const { signal } = this.closed;
    while (!signal.aborted) {
      try {
        await sleep(LOOK_EVERY_MS, undefined, { signal });
        if ((await describe(this.temporal, id))?.workflowExecutionInfo?.closeTime) break;
        if (!signal.aborted) await this.workers.pickUp(this.queue);
      } catch {
        // Whoever waits for the run meets the same trouble, and reports it.
      }
    }
    this.openRuns.delete(id);
    if (!this.openRuns.size) await this.workers.close();
  }
}
