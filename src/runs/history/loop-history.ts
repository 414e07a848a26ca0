import type { Client } from '@temporalio/client';
import type { Checkpoint, LoopRecord } from '../../engine/checkpoint';
import { absorb, comparePaths, observe, type Live } from '../../engine/live';
import { allNodes, type Dispatch, type HistoryDetail, type LoopNode } from '../../engine/plan';
import type { Item, Outcome } from '../../engine/run';
import { childId } from '../../protocol/ids';
import type { ItemInput, ItemResult, LoopInput, OpenedLoop, NodeTask, Progress } from '../../protocol/loop';
import { liveOf } from '../../journal/checkpoint-writer';
import { recordWriter } from '../../journal/records';
import type { Store } from '../../store/store';
import { describe, throughOutage } from './describe';
import { EventReader, argumentOf, decode, resultOf, type Description, type HistoryEvent } from './events';

/** Of a loop's items in flight, this many are followed into their inner loops. Each costs a request. */
const ITEMS_FOLLOWED = 4;

/** A loop as a watcher sees it. */
export interface LoopView {
  total: number;
  dispatch?: Dispatch;
  inFlight: number;
  live: Live;
  /** By body node: no iteration below this path is still to come. */
  settled(node: string): number[];
}

/**
 * What the event log says of a loop that has not ended: its latest checkpoint, from an event or a heartbeat,
 * and the items that have finished since. A checkpoint leads to all before it, so only the latest execution
 * of the loop's workflow is read.
 */
export class LoopHistory {
  private reader?: EventReader;
  private opened?: OpenedLoop;
  private checkpoint?: Checkpoint;
  private chunkInFlight = 0;
  private readonly recent = new Map<number, [Item, Outcome]>();
  private readonly inFlight = new Set<number>();
  private inner = new Map<string, LoopHistory>();

  constructor(
    private readonly temporal: Client,
    private readonly store: Store,
    private readonly workflowId: string,
    private readonly loop: LoopNode,
  ) {}

  /** Undefined until the loop has read its source. */
  async view(): Promise<LoopView | undefined> {
    if (!(await this.update())) return undefined;
    const { total, dispatch } = this.opened!;
    const live = await liveOf(this.store, this.checkpoint!);
    for (const [, outcome] of this.recent.values()) observe(live, this.loop.body, outcome);
    let next = this.checkpoint!.fold.next;
    while (this.recent.has(next)) next++;

    const bounds = new Map<string, number[]>();
    for (const [index, loop, view] of await this.innerViews()) {
      absorb(live, view.live, [index]);
      if (index !== next) continue;
      for (const { name } of allNodes(loop.body)) bounds.set(name, [index, ...view.settled(name)]);
    }
    const inFlight = this.chunkInFlight || this.inFlight.size;
    return { total, dispatch, inFlight, live, settled: (node) => bounds.get(node) ?? [next] };
  }

  /** The record of the items so far. Undefined until the loop has read its source. */
  async trail(detail: HistoryDetail): Promise<LoopRecord | undefined> {
    if (!(await this.update())) return undefined;
    const { journal, fold } = this.checkpoint!;
    const toRecord = recordWriter(this.loop, detail);
    const tail = journal.tail ? [journal.tail] : [];
    for (const [item, outcome] of this.recent.values())
      tail.push(await this.store.encode(toRecord(item, outcome)));
    return {
      total: this.opened!.total,
      journal: { ...journal, tail: tail.join(',') },
      stoppedAt: fold.stop?.index,
    };
  }

  private async innerViews(): Promise<[index: number, LoopNode, LoopView][]> {
    const views: [number, LoopNode, LoopView][] = [];
    const followed = new Map<string, LoopHistory>();
    const indexes = this.opened!.dispatch === 'child' ? [...this.inFlight].slice(0, ITEMS_FOLLOWED) : [];
    for (const loop of this.loop.body.filter((node) => node.kind === 'loop')) {
      for (const index of indexes) {
        const id = childId(childId(this.workflowId, index), loop.name);
        followed.set(id, this.inner.get(id) ?? new LoopHistory(this.temporal, this.store, id, loop));
        const view = await followed.get(id)!.view();
        if (view) views.push([index, loop, view]);
      }
    }
    this.inner = followed;
    return views;
  }

  private update(): Promise<boolean> {
    return throughOutage(async () => {
      const description = await describe(this.temporal, this.workflowId);
      if (!description) return false;
      const runId = description.workflowExecutionInfo!.execution!.runId!;
      if (this.reader?.runId !== runId) this.reader = new EventReader(this.temporal, this.workflowId, runId);
      const events = await this.reader.next(description);
      // The heartbeat was read first, so it comes before any event that has been added since.
      const described = Number(description.workflowExecutionInfo!.historyLength);
      for (const event of events) if (Number(event.eventId) <= described) await this.take(event);
      this.takeHeartbeat(description);
      for (const event of events) if (Number(event.eventId) > described) await this.take(event);
      return this.opened !== undefined;
    });
  }

  private takeHeartbeat({ pendingActivities }: Description): void {
    const chunk = pendingActivities?.find(({ activityType }) => activityType?.name === 'runChunk');
    const progress = decode<Progress>(chunk?.heartbeatDetails);
    if (progress) this.restart(progress.checkpoint, progress.inFlight);
  }

  private async take(event: HistoryEvent): Promise<void> {
    const index = argumentOf<Partial<NodeTask | ItemInput>>(event)?.scope?.item?.index;
    const startsItem = index !== undefined && this.opened !== undefined;
    if (startsItem) {
      this.recent.delete(index);
      this.inFlight.add(index);
    }

    const result =
      decode<LoopInput>(event.workflowExecutionStartedEventAttributes?.input)?.continued?.opened ??
      resultOf<OpenedLoop | Progress | ItemResult>(event);
    if (result?.kind === 'opened') this.opened = result;
    if (result?.kind === 'opened' || result?.kind === 'progress') this.restart(result.checkpoint, 0);
    if (result?.kind !== 'item') return;
    this.inFlight.delete(result.item.index);
    if (result.outcome)
      this.recent.set(result.item.index, await this.store.unpack([result.item, result.outcome]));
  }

  private restart(checkpoint: Checkpoint, chunkInFlight: number): void {
    this.checkpoint = checkpoint;
    this.chunkInFlight = chunkInFlight;
    this.recent.clear();
    this.inFlight.clear();
  }
}

/** Whether no iteration of the node below this one is still to come. */
export function isSettled(view: LoopView, node: string, path: number[]): boolean {
  return comparePaths(path, view.settled(node)) < 0;
}
