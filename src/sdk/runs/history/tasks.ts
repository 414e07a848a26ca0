import { tsToMs } from '@temporalio/common/lib/time';
import type { Item } from '../../../engine/run';
import type { Calls } from '../../../protocol/foreign';
import {
  LANE_SIGNAL,
  type ItemInput,
  type ItemResult,
  type LaneMessage,
  type NodeTask,
  type UndoResult,
} from '../../../protocol/loop';
import type { NodeResult } from '../../../protocol/pipeline';
import { TRIES_SIGNAL, type Tries } from '../../../protocol/tries';
import { includes } from '../../../engine/loop/ranges';
import { argumentOf, decode, resultOf, startOf, type Description, type HistoryEvent } from './events';

/** The activities that may send something. */
const SENDING = ['runNode', 'runItem', 'undoItem', 'runChunk'];
const CHILDREN = ['runItem', 'runLoop'];

type Result = NodeResult | ItemResult | UndoResult;

/** The last that is known of a node or an item that a workflow has handed out. */
export interface Task extends Partial<Pick<Tries, 'id' | 'made' | 'steps'>> {
  /** When it was last heard of. */
  at: number;
  node?: string;
  item?: Item;
  result?: Result;
  /** The id of its workflow, if that has started. */
  child?: string;
  /** It is an activity whose heartbeats are gone, and that gave nothing in their place. */
  isUntold?: boolean;
}

/** The tasks of an execution that has ended, in order. Those that a lane has handed back to its loop are left out. */
export function tasksIn(events: HistoryEvent[], { pendingActivities }: Description): Task[] {
  const tasks = new Map<number | Task, Task>();
  const pending = new Map(pendingActivities?.map((activity) => [activity.activityId, activity]));
  const heartbeats = new Map<Task, Tries | undefined>();

  for (const event of events) {
    const at = tsToMs(event.eventTime);
    const { activityId, activityType, input } = event.activityTaskScheduledEventAttributes ?? {};
    const { workflowType } = event.startChildWorkflowExecutionInitiatedEventAttributes ?? {};
    const given = argumentOf<Partial<NodeTask & ItemInput>>(event);
    if (
      given &&
      (SENDING.includes(activityType?.name ?? '') || CHILDREN.includes(workflowType?.name ?? ''))
    ) {
      const { node = given.loop!.name, scope, made, steps } = given;
      const task: Task = { at, node, item: scope?.item, made, steps, ...decode<Tries>(input, 1) };
      if (activityId) task.isUntold = !pending.has(activityId);
      if (scope && pending.has(activityId))
        heartbeats.set(task, decode(pending.get(activityId)!.heartbeatDetails));
      tasks.set(Number(event.eventId), task);
    }

    const task = tasks.get(startOf(event));
    if (task) follow(task, event, at);
    else for (const local of localTasks(event, at)) tasks.set(local, local);

    const heard = event.workflowExecutionSignaledEventAttributes;
    if (heard?.signalName === TRIES_SIGNAL) {
      const tries = decode<Tries>(heard.input)!;
      Object.assign([...tasks.values()].findLast(({ id }) => id === tries.id) ?? {}, tries);
    }
    const said = event.signalExternalWorkflowExecutionInitiatedEventAttributes;
    const keeps = said?.signalName === LANE_SIGNAL && decode<LaneMessage>(said.input)!.report?.keeps;
    if (keeps) for (const [id, { item }] of tasks) if (item && !includes(keeps, item.index)) tasks.delete(id);
  }
  for (const [task, tries] of heartbeats) Object.assign(task, tries);
  return [...tasks.values()];
}

function follow(task: Task, event: HistoryEvent, at: number): void {
  const timeout = event.activityTaskTimedOutEventAttributes?.failure?.timeoutFailureInfo;
  const cancel = event.activityTaskCanceledEventAttributes;
  const failure = event.activityTaskFailedEventAttributes?.failure?.applicationFailureInfo;
  const details = decode<{ tries?: Tries; last?: Tries } | null>(cancel?.details ?? failure?.details);
  Object.assign(task, details?.tries ?? details?.last ?? decode<Tries>(timeout?.lastHeartbeatDetails), {
    at,
  });
  task.child ??=
    event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId ?? undefined;
  task.result = resultOf<Result>(event);
  task.steps = task.result?.steps ?? task.steps;
  if (task.result ?? details ?? timeout ?? cancel) task.isUntold = false;
}

/** What a local activity has done: a quick node, or the parts before and after a call to a user's own worker. */
function localTasks(event: HistoryEvent, at: number): Task[] {
  const found = event.markerRecordedEventAttributes && resultOf<Calls | NodeResult>(event);
  if (found?.kind !== 'calls' && found?.kind !== 'node') return [];
  return (found.kind === 'calls' ? found.results : [found]).map((result): Task => {
    const { steps } = result;
    if (result.kind === 'item') return { at, steps, result, item: result.item };
    if (result.kind === 'node') return { at, steps, result, node: result.node };
    const { node, index } = result;
    return { at, steps, node, item: index === undefined ? undefined : { index, value: null } };
  });
}
