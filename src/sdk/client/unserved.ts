import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common/lib/time';
import { allNodes, isForeign, type Outline } from '../../engine/plan';
import { listPollers } from '../../platform/hosting/presence';
import { FOREIGN_ACTIVITY_ID, FOREIGN_MEMO } from '../../protocol/foreign';
import type { Deployment } from '../runs/deployment';
import { describe } from '../runs/history/describe';
import type { Description } from '../runs/history/events';

const LOOK_EVERY_MS = 2000;
/** A worker with a free slot takes a task at once, and then polls again. */
const PATIENCE_S = 6;
/** Of a workflow's children, so many are looked at. The items of a loop are alike. */
const CHILDREN_FOLLOWED = 4;
/** Temporal's `PENDING_ACTIVITY_STATE_SCHEDULED` and `PENDING_WORKFLOW_TASK_STATE_SCHEDULED`. */
const SCHEDULED = 1;

/** Says, once for each, what a run waits for on the user's own task queues. Temporal would wait in silence. */
export async function tellOfUnserved(
  { temporal, target }: Pick<Deployment, 'temporal' | 'target'>,
  run: { id: string; outline(): Promise<Outline | undefined> },
  signal: AbortSignal,
): Promise<void> {
  const told = new Set<string>();
  let outline: Outline | undefined;
  while (!signal.aborted) {
    try {
      await sleep(LOOK_EVERY_MS, undefined, { signal, ref: false });
      outline ??= await run.outline();
      if (!outline) continue;
      if (![...allNodes(outline.graph)].some(isForeign)) return;
      for (const id of [run.id, ...(await callsWithoutParent(temporal, run.id))]) {
        for await (const line of troubles(temporal, id)) {
          if (!told.has(line) && !signal.aborted) target.notify(line);
          told.add(line);
        }
      }
    } catch {
      // It is only advice. Whoever waits for the run hears of a server that is away.
    }
  }
}

/** The workflows of the calls that a run's activities make. A long id keeps only its start. */
async function callsWithoutParent({ workflowService, options }: Client, runId: string): Promise<string[]> {
  const query = "WorkflowType = 'runCall' AND ExecutionStatus = 'Running'";
  const { executions } = await workflowService.listWorkflowExecutions({
    namespace: options.namespace,
    query,
  });
  const ids = executions.flatMap(({ execution, parentExecution }) =>
    parentExecution ? [] : execution!.workflowId!,
  );
  return ids.filter((id) => id.startsWith(`${runId}/`.slice(0, 25))).slice(-CHILDREN_FOLLOWED);
}

async function* troubles(temporal: Client, workflowId: string): AsyncIterable<string> {
  const description = await describe(temporal, workflowId);
  if (!description) return;
  const {
    workflowExecutionInfo: info,
    pendingActivities,
    pendingChildren,
    pendingWorkflowTask: task,
  } = description;
  if (FOREIGN_MEMO in (info!.memo?.fields ?? {})) {
    const [type, queue] = [info!.type!.name!, info!.taskQueue!];
    if ((task?.attempt ?? 0) > 3) {
      yield `The workflow "${type}" on the task queue "${queue}" keeps failing its task, and the run waits. Its history in Temporal says why.`;
    } else if (task && isWaiting(task)) yield* unpolled(temporal, queue, 'workflow');
    return;
  }
  for (const queue of waitingQueues(pendingActivities)) yield* unpolled(temporal, queue, 'activity');
  const oldestFirst = (pendingChildren ?? []).toSorted(
    (one, other) => Number(one.initiatedId) - Number(other.initiatedId),
  );
  for (const child of oldestFirst.slice(0, CHILDREN_FOLLOWED)) yield* troubles(temporal, child.workflowId!);
}

type Pending = Pick<NonNullable<Description['pendingWorkflowTask']>, 'scheduledTime'> & {
  state?: number | null;
};

function isWaiting({ state, scheduledTime }: Pending): boolean {
  return state === SCHEDULED && Date.now() - (optionalTsToMs(scheduledTime) ?? Infinity) > PATIENCE_S * 1000;
}

function waitingQueues(activities: Description['pendingActivities']): Set<string> {
  const waiting = (activities ?? []).filter(
    (each) => each.activityId!.startsWith(FOREIGN_ACTIVITY_ID) && isWaiting(each),
  );
  return new Set(waiting.flatMap(({ activityOptions }) => activityOptions?.taskQueue?.name ?? []));
}

async function* unpolled(
  temporal: Client,
  queue: string,
  tasks: 'workflow' | 'activity',
): AsyncIterable<string> {
  if ((await listPollers(temporal, queue, tasks, PATIENCE_S)).length) return;
  yield `No worker is polling the task queue "${queue}" for ${tasks} tasks: there is none, or all are busy. The run waits.`;
}
