// What workflows had done when they ended without saying so, as when they were terminated. It is all still there: in
// their histories, and in the last heartbeats of their activities, which record each write before it is sent.

import type { Client } from '@temporalio/client';
import { tsToMs } from '@temporalio/common/lib/time';
import { CheckpointWriter, mergeCheckpoints } from '../../../engine/log/checkpoint-writer';
import { copyOfSteps, recordingFor } from '../../../engine/log/records';
import { addStepFromRun } from '../../../engine/log/upgrade';
import { spansIn } from '../../../engine/loop/fold';
import type { LoopRecord, Source } from '../../../engine/loop/loop-record';
import { includes, union } from '../../../engine/loop/ranges';
import { outputName, type Graph, type LoopNode, type Plan } from '../../../engine/plan';
import { retryDelay } from '../../../engine/retry';
import type { Item, NodeRun, Outcome, Scope, Steps } from '../../../engine/run';
import { rememberRun } from '../../../engine/steps';
import type { Store } from '../../../platform/store/store';
import { FanfoldError } from '../../../platform/values/errors';
import { LANE_SIGNAL, type LaneMessage, type LoopInput, type OpenedLoop } from '../../../protocol/loop';
import { NOT_FOUND, statusCodeOf } from '../../../platform/system/outage';
import { describe, throughOutage } from './describe';
import { decode, type HistoryEvent } from './events';
import { LaneHistory } from './lane-history';
import { tasksIn, type Task } from './tasks';
import { childId } from '../../../protocol/ids';

export const UNTOLD = 'NOT_RETRYABLE';

export interface SalvagedLoop {
  startedAt: number;
  /** Its checkpoint has all that its lanes had. */
  opened: OpenedLoop;
  /** Its End had begun, and may have committed. */
  isClosing: boolean;
}

export interface SalvagedGraph {
  steps: Steps;
  /** By name: the loops that gave no record of their own. */
  loops: Map<string, SalvagedLoop & { trail: LoopRecord }>;
}

interface Ended {
  history: LaneHistory;
  events: HistoryEvent[];
  tasks: Task[];
}

export class Salvage {
  constructor(
    private readonly temporal: Client,
    private readonly store: Store,
    private readonly plan: Plan,
  ) {}

  /** For the workflow of a run or of an item, which began with the steps in `before`. */
  async graph(workflowId: string, graph: Graph, before: Steps | undefined): Promise<SalvagedGraph> {
    const { store, plan } = this;
    const found: SalvagedGraph = { steps: (await this.unpacked(before)) ?? {}, loops: new Map() };
    const isItem = graph !== plan.outline.graph;
    const scope: Scope = { outputs: {} };
    for (const task of (await this.end(workflowId)).tasks) {
      const node = graph.find(({ name }) => name === task.node);
      if (!node) continue;
      if (task.isUntold && node.callsOut) throw untold(`"${node.name}"`);
      Object.assign(found.steps, await this.unpacked(task.steps));
      let run = task.result?.kind === 'node' ? task.result.run : undefined;
      const isUnrecorded = node.kind === 'loop' && task.child && (!run || (run.dispatch && !run.trail));
      const loop = isUnrecorded ? await this.loop(task.child!, node) : undefined;
      if (loop) {
        const { total, source, checkpoint } = loop.opened;
        const trail = { total, journal: checkpoint.journal, source: await store.unpack<Source>(source) };
        found.loops.set(node.name, { ...loop, trail });
        run = { status: 'interrupted', trail };
      }
      if (!run || !isItem) continue;

      // An item's workflow adds this to what the activity recorded.
      run = await store.unpack<NodeRun>(run);
      addStepFromRun(plan, found.steps, node, run);
      rememberRun(node, scope, run, found, task.at);
      Object.assign(scope.outputs, run.exports, run.output && { [outputName(node)]: run.output });
    }
    return found;
  }

  /** Undefined if it had not read its source. */
  async loop(workflowId: string, loop: LoopNode): Promise<SalvagedLoop | undefined> {
    const { store } = this;
    const own = await this.end(workflowId);
    const { opened, whole, lanes } = own.history;
    if (!opened) return undefined;
    const all = [own];
    const handedIn = lanesThatEnded(workflowId, own.events);
    for (const id of lanes) {
      // Temporal forgets a lane in time, which does no harm once the loop has all that it had.
      if (!handedIn.has(id) || (await describe(this.temporal, id))) all.push(await this.end(id));
    }

    let checkpoint = whole!;
    for (const { history } of all) {
      history.forget(union(spansIn(whole!.fold)));
      for (const part of history.checkpoints)
        checkpoint = await mergeCheckpoints(store, loop, checkpoint, part);
    }

    const tasks = all.flatMap((ended) => ended.tasks).sort((a, b) => a.at - b.at);
    if (loop.callsOut && tasks.some(({ isUntold, item }) => isUntold && !item))
      throw untold(`a chunk of "${loop.name}"`);
    const counted = union(spansIn(checkpoint.fold));
    const writer = await CheckpointWriter.open(store, loop, recordingFor(this.plan, loop), checkpoint);
    for (const [index, task] of new Map(tasks.map((task) => [task.item?.index, task])))
      if (index !== undefined && !includes(counted, index)) writer.add(...(await this.item(loop, task)));
    checkpoint = await writer.checkpoint(checkpoint.fold, checkpoint.pace, { final: true });

    const [first] = own.events;
    const { continued } = decode<LoopInput>(first.workflowExecutionStartedEventAttributes!.input)!;
    return {
      startedAt: continued?.startedAt ?? tsToMs(first.eventTime),
      opened: { ...opened, checkpoint },
      isClosing: own.events.some(
        (event) => event.activityTaskScheduledEventAttributes?.activityType?.name === 'closeLoop',
      ),
    };
  }

  private async item(loop: LoopNode, task: Task): Promise<[Item, Outcome?]> {
    const { result, child, at } = task;
    if (task.isUntold && loop.callsOut) throw untold(`item ${task.item!.index} of "${loop.name}"`);
    const steps =
      child && !result
        ? (await this.graph(child, loop.body, task.steps)).steps
        : await this.unpacked(task.steps);
    const { outcome, waiting } = result?.kind === 'item' ? result : {};
    const isFinal =
      outcome &&
      retryDelay(loop.policy.itemRetry, outcome.fatal, outcome.attempts, Math.random) === undefined;
    if (isFinal) return this.store.unpack([{ ...task.item!, steps }, outcome]);
    // As a revision, the time outranks any record that the item had before.
    const progress = {
      made: outcome?.attempts ?? task.made,
      hasBegun: true,
      revision: at,
      ...waiting,
    } as const;
    return [{ ...task.item!, ...progress, steps }];
  }

  private async unpacked(steps: Steps | undefined): Promise<Steps | undefined> {
    return copyOfSteps(await this.store.unpack(steps));
  }

  /** Lanes outlive their loop. So whatever is still open is ended first, after which it can send nothing more. */
  private end(workflowId: string): Promise<Ended> {
    const { temporal, store } = this;
    return throughOutage(async () => {
      if (!(await describe(temporal, workflowId))?.workflowExecutionInfo?.closeTime) {
        await temporal.workflowService
          .terminateWorkflowExecution({
            namespace: temporal.options.namespace,
            workflowExecution: { workflowId },
            reason: 'The workflow that started it has ended',
          })
          .catch((error: unknown) => statusCodeOf(error) === NOT_FOUND || Promise.reject(error as Error));
      }
      const history = new LaneHistory(temporal, store, workflowId);
      const read = await history.update();
      if (!read) throw untold(`the workflow "${workflowId}"`);
      return { history, events: read.events, tasks: tasksIn(read.events, read.description) };
    });
  }
}

function lanesThatEnded(loopId: string, events: HistoryEvent[]): Set<string> {
  const ids = events.flatMap(({ workflowExecutionSignaledEventAttributes: signal }) => {
    const message = signal?.signalName === LANE_SIGNAL ? decode<LaneMessage>(signal.input) : undefined;
    return message?.end ? [childId(loopId, message.lane)] : [];
  });
  return new Set(ids);
}

function untold(what: string): FanfoldError {
  return new FanfoldError(UNTOLD, `Temporal no longer has the record of what ${what} had sent.`);
}
