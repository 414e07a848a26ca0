import { setTimeout as sleep } from 'node:timers/promises';
import { WithStartWorkflowOperation, isGrpcServiceError, type Client } from '@temporalio/client';
import type { Accumulators, Addition } from '../nodes/environment';
import {
  ACCUMULATOR_WORKFLOW,
  ADD_UPDATE,
  ANSWER_QUERY,
  type AccumulatorActivities,
  type Answer,
  type Entry,
  type Slice,
} from '../protocol/accumulator';
import { childId } from '../protocol/ids';
import { referenceIn, type Store } from '../store/store';
import { FanfoldError } from '../values/errors';
import type { Packed } from '../values/packed';
import type { List, Value } from '../values/value';

const INLINE_BYTES = 512;
const ENTRIES_IN_UPDATE = 100;
const FIRST_POLL_MS = 100;
const LONGEST_POLL_MS = 1000;
/** gRPC's DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED and UNAVAILABLE. */
const PASSING_TROUBLE = new Set([4, 8, 10, 14]);

export interface AccumulatorOptions {
  client: Client;
  store: Store;
  /** Shared by all the workers that may run one pipeline. */
  taskQueue: string;
  /** Makes sure that a worker polls that queue, with `accumulatorActivities`. Called before each use. */
  serve(): Promise<unknown>;
}

export function accumulatorActivities(store: Store): AccumulatorActivities {
  return { sealValues: (values) => store.seal<unknown>(values) };
}

interface Queued {
  entry: Entry;
  signal: AbortSignal;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** Keeps the state of each `buffer` and `aggregator` in a workflow of its own. */
export class TemporalAccumulators implements Accumulators {
  /** The entries that wait for the update in flight, by workflow id. */
  private readonly queues = new Map<string, Queued[]>();

  constructor(private readonly options: AccumulatorOptions) {}

  async add(addition: Addition, signal: AbortSignal): Promise<List | null> {
    const { store, taskQueue } = this.options;
    const { pipeline, node, type, value, ...settings } = addition;
    const workflowId = [pipeline, node, type].reduce(childId, taskQueue);
    await this.options.serve();
    const entry: Entry = { ...settings, value: await store.pack<Value>(value, INLINE_BYTES) };

    let answer = await this.send(workflowId, entry, signal);
    // A query adds nothing to the history, and Temporal would let only ten updates wait at once.
    for (let pause = FIRST_POLL_MS; entry.waits && !('flush' in answer); pause *= 1.5) {
      const dueInMs = answer.openedAt + (entry.maxWaitMs ?? Infinity) - Date.now();
      const pauseMs = Math.min(pause, LONGEST_POLL_MS);
      await sleep(Math.max(FIRST_POLL_MS, Math.min(pauseMs, dueInMs)), undefined, { signal });
      answer = await (dueInMs <= pauseMs
        ? this.send(workflowId, entry, signal)
        : this.ask(workflowId, entry, signal));
    }
    return 'flush' in answer ? store.collect(this.read(answer.flush)) : null;
  }

  /** Entries that arrive while an update is in flight go together in the next, in their order. */
  private send(workflowId: string, entry: Entry, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const queued = { entry, signal, resolve, reject };
      const queue = this.queues.get(workflowId);
      if (queue) queue.push(queued);
      else void this.drain(workflowId, [queued]);
    });
  }

  private async drain(workflowId: string, queue: Queued[]): Promise<void> {
    this.queues.set(workflowId, queue);
    while (queue.length) {
      const batch = queue.splice(0, ENTRIES_IN_UPDATE);
      try {
        await persistently(async () => {
          // A node that was interrupted must not take a flush.
          const wanted = batch.filter(({ signal }) => !signal.aborted);
          const entries = wanted.map(({ entry }) => entry);
          const answers = entries.length ? await this.update(workflowId, entries) : [];
          answers.forEach((answer, at) => wanted[at].resolve(answer));
        });
        for (const { signal, reject } of batch) if (signal.aborted) reject(signal.reason);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.queues.delete(workflowId);
  }

  private update(workflowId: string, entries: Entry[]): Promise<Answer[]> {
    const { client, taskQueue } = this.options;
    return client.workflow.executeUpdateWithStart(ADD_UPDATE, {
      args: [entries],
      startWorkflowOperation: new WithStartWorkflowOperation(ACCUMULATOR_WORKFLOW, {
        workflowId,
        taskQueue,
        workflowIdConflictPolicy: 'USE_EXISTING',
      }),
    });
  }

  private async ask(workflowId: string, { key }: Entry, signal: AbortSignal): Promise<Answer> {
    const answer = await persistently(() => {
      signal.throwIfAborted();
      return this.options.client.workflow
        .getHandle(workflowId)
        .query<Answer | null, [string]>(ANSWER_QUERY, key);
    });
    if (answer) return answer;
    throw new FanfoldError(
      'FAILED',
      `the workflow ${workflowId}, which held its value, was ended while it waited`,
    );
  }

  private async *read(slices: Slice[]): AsyncIterable<Value[]> {
    const { store } = this.options;
    for (const slice of slices) {
      for (const value of 'values' in slice ? slice.values : await this.unseal(slice)) {
        yield [await store.unpack<Value>(value)];
      }
    }
  }

  /** `unpack` would load every large value in the array, and not only those of this flush. */
  private async unseal({ sealed, from, to }: Extract<Slice, { sealed: unknown }>): Promise<Packed<Value>[]> {
    const { value: key } = referenceIn(sealed) as { value: string };
    return (JSON.parse(await this.options.store.objects.get(key)) as Packed<Value>[]).slice(from, to);
  }
}

/** A server that is busy or restarting is no fault of the item, and each call is safe to repeat. */
async function persistently<T>(call: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      const { cause } = error as Error;
      if (!isGrpcServiceError(cause) || !PASSING_TROUBLE.has(cause.code)) throw error;
      await sleep(LONGEST_POLL_MS);
    }
  }
}
