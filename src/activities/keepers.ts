import { WithStartWorkflowOperation, WorkflowNotFoundError, type Client } from '@temporalio/client';
import type { AnswerFrom, Keeper, Keepers, Kind, QuestionTo, RequestTo, ViewOf } from '../keepers/kinds';
import {
  FAILED_PRECONDITION,
  isOutage,
  persistently,
  statusCodeOf,
  type Patience,
} from '../platform/system/outage';
import { ANSWER_QUERY, APPLY_UPDATE, keeperWorkflow } from '../protocol/keeper';

const REQUESTS_IN_UPDATE = 100;
/** How long everyone waits if a worker dies in the middle of an answer. */
const TASK_TIMEOUT = '4s';

/** Temporal turns requests down while a workflow's tasks time out, as on a loaded machine, but also if they always fail. */
const NOT_READY_MS = 120_000;
const PATIENCE: Patience = {
  waitsOut: (error, waitedMs) =>
    isOutage(error) || (statusCodeOf(error) === FAILED_PRECONDITION && waitedMs < NOT_READY_MS),
};

export interface KeeperOptions {
  client: Client;
  /** Shared by all workers and clients of a deployment. */
  taskQueue: string;
  /** Makes sure that a worker polls that queue, and can run this workflow. Called before each use. */
  serve(workflowId: string): Promise<unknown>;
}

interface Queued {
  request: unknown;
  signal?: AbortSignal;
  resolve(answer: never): void;
  reject(error: unknown): void;
}

type Workflow = ReturnType<typeof keeperWorkflow>;

/** Keeps each thing in a workflow of its own, which the first request starts. */
export class TemporalKeepers implements Keepers {
  /** The requests that wait for the update in flight, by workflow id. */
  private readonly queues = new Map<string, Queued[]>();

  constructor(private readonly options: KeeperOptions) {}

  get<K extends Kind>(kind: K, ...name: string[]): Keeper<K> {
    const workflow = keeperWorkflow(this.options.taskQueue, kind, name);
    return {
      send: (request, signal) => this.send<K>(workflow, request, signal),
      ask: (question, signal) => this.ask<K>(workflow, question, signal),
    };
  }

  /** Requests that arrive while an update is in flight go together in the next, in their order. */
  private async send<K extends Kind>(
    workflow: Workflow,
    request: RequestTo<K>,
    signal?: AbortSignal,
  ): Promise<AnswerFrom<K>> {
    await this.options.serve(workflow.workflowId);
    return new Promise((resolve, reject) => {
      const queued = { request, signal, resolve, reject };
      const queue = this.queues.get(workflow.workflowId);
      if (queue) queue.push(queued);
      else void this.drain(workflow, [queued]);
    });
  }

  private async drain(workflow: Workflow, queue: Queued[]): Promise<void> {
    this.queues.set(workflow.workflowId, queue);
    while (queue.length) {
      const batch = queue.splice(0, REQUESTS_IN_UPDATE);
      try {
        await persistently(async () => {
          const wanted = batch.filter(({ signal }) => !signal?.aborted);
          const requests = wanted.map(({ request }) => request);
          const answers = requests.length ? await this.update(workflow, requests) : [];
          answers.forEach((answer, at) => wanted[at].resolve(answer));
        }, PATIENCE);
        for (const { signal, reject } of batch) if (signal?.aborted) reject(signal.reason);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.queues.delete(workflow.workflowId);
  }

  private update({ workflowType, workflowId, args }: Workflow, requests: unknown[]): Promise<never[]> {
    const { client, taskQueue } = this.options;
    return client.workflow.executeUpdateWithStart(APPLY_UPDATE, {
      args: [requests],
      startWorkflowOperation: new WithStartWorkflowOperation(workflowType, {
        workflowId,
        taskQueue,
        args,
        workflowTaskTimeout: TASK_TIMEOUT,
        workflowIdConflictPolicy: 'USE_EXISTING',
      }),
    });
  }

  private async ask<K extends Kind>(
    { workflowId }: Workflow,
    question: QuestionTo<K>,
    signal?: AbortSignal,
  ): Promise<ViewOf<K> | undefined> {
    await this.options.serve(workflowId);
    try {
      return await persistently(() => {
        signal?.throwIfAborted();
        return this.options.client.workflow
          .getHandle(workflowId)
          .query<ViewOf<K>, [unknown]>(ANSWER_QUERY, question);
      }, PATIENCE);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }
}
