import type { Client } from '@temporalio/client';
import type { Checkpoint } from '../../../engine/loop/checkpoint';
import { addCost, spansIn } from '../../../engine/loop/fold';
import { absorb, comparePaths, observe } from '../../../engine/loop/live';
import type { Live, LoopRecord, Source } from '../../../engine/loop/loop-record';
import { allNodes, limitsIn, type Dispatch, type LoopLimits, type LoopNode } from '../../../engine/plan';
import { includes, toRanges, union } from '../../../engine/loop/ranges';
import type { Item, Outcome } from '../../../engine/run';
import { liveOf } from '../../../engine/log/checkpoint-writer';
import { joinJournals } from '../../../engine/log/journal';
import { recordWriter, type Recording } from '../../../engine/log/records';
import { childId } from '../../../protocol/ids';
import type { Store } from '../../../platform/store/store';
import { throughOutage } from './describe';
import { LaneHistory } from './lane-history';
import type { Waiting } from '../types';

/** Of a loop's items in flight, this many are followed into their inner loops. Each costs a request. */
const ITEMS_FOLLOWED = 4;

/** A loop as a watcher sees it. */
export interface LoopView {
  total: number;
  dispatch?: Dispatch;
  inFlight: number;
  live: Live;
  /** While it is open: its limits before any tuning, and the sum of its items' costs. */
  limits?: LoopLimits;
  spent?: number;
  waiting?: Waiting;
  /** By body node: no iteration below this path is still to come. */
  settled(node: string): number[];
}

/** All that has finished, each item once. */
interface Finished {
  /** The loop's own comes first. */
  checkpoints: Checkpoint[];
  recent: [Item, Outcome][];
}

/**
 * What the event log says of a loop that has not ended: its latest checkpoint, and what its lanes have finished
 * since. A checkpoint leads to all before it, so only the latest execution of the loop's workflow is read.
 */
export class LoopHistory {
  private readonly own: LaneHistory;
  private readonly lanes = new Map<string, LaneHistory>();
  private inner = new Map<string, LoopHistory>();

  constructor(
    private readonly temporal: Client,
    private readonly store: Store,
    private readonly workflowId: string,
    private readonly loop: LoopNode,
  ) {
    this.own = new LaneHistory(temporal, store, workflowId);
  }

  /** Undefined until the loop has read its source. */
  async view(): Promise<LoopView | undefined> {
    const finished = await this.update();
    if (!finished) return undefined;
    const { checkpoints, recent } = finished;
    const { total, dispatch, limits = limitsIn(this.loop.policy) } = this.own.opened!;
    const live: Live = { counts: {}, samples: {} };
    for (const checkpoint of checkpoints) absorb(live, await liveOf(this.store, checkpoint), []);
    for (const [, outcome] of recent) observe(live, this.loop.body, outcome);
    const [first] = union(
      ...checkpoints.map(({ fold }) => spansIn(fold)),
      toRanges(recent.map(([{ index }]) => index)),
    );
    const next = first?.[0] === 0 ? first[1] : 0;

    const bounds = new Map<string, number[]>();
    for (const [index, loop, view] of await this.innerViews()) {
      absorb(live, view.live, [index]);
      if (index !== next) continue;
      for (const { name } of allNodes(loop.body)) bounds.set(name, [index, ...view.settled(name)]);
    }
    const inFlight = this.histories.reduce((sum, history) => sum + history.inFlight, 0);
    const costs = [...checkpoints.map(({ fold }) => fold.spent), ...recent.map(([, { cost }]) => cost)];
    const spent =
      limits.budget === undefined ? undefined : costs.reduce<number>((sum, cost) => addCost(sum, cost), 0);
    const settled = (node: string): number[] => bounds.get(node) ?? [next];
    return { total, dispatch, inFlight, live, limits, spent, waiting: this.own.waiting, settled };
  }

  /** The record of the items so far. Undefined until the loop has read its source. */
  async trail(recording: Recording): Promise<LoopRecord | undefined> {
    const finished = await this.update();
    if (!finished) return undefined;
    const { store, own } = this;
    const journals = finished.checkpoints.map(({ journal }) => journal);
    const toRecord = recordWriter(this.loop, recording);
    for (const [item, outcome] of finished.recent)
      journals.push({ pages: [], tail: await store.encode(toRecord(item, outcome)) });
    const { total, source } = own.opened!;
    return {
      total,
      journal: await joinJournals(store, journals),
      stoppedAt: own.whole!.fold.stop?.index,
      source: await store.unpack<Source>(source),
    };
  }

  private get histories(): LaneHistory[] {
    return [this.own, ...this.lanes.values()];
  }

  private async innerViews(): Promise<[index: number, LoopNode, LoopView][]> {
    const views: [number, LoopNode, LoopView][] = [];
    const followed = new Map<string, LoopHistory>();
    const started =
      this.own.opened!.dispatch === 'child' ? this.histories.flatMap((history) => [...history.started]) : [];
    for (const loop of this.loop.body.filter((node) => node.kind === 'loop')) {
      for (const index of started.slice(0, ITEMS_FOLLOWED)) {
        const id = childId(childId(this.workflowId, index), loop.name);
        followed.set(id, this.inner.get(id) ?? new LoopHistory(this.temporal, this.store, id, loop));
        const view = await followed.get(id)!.view();
        if (view) views.push([index, loop, view]);
      }
    }
    this.inner = followed;
    return views;
  }

  /** The loop is read before its lanes, so that what a lane hands in meanwhile is still found in the lane. */
  private update(): Promise<Finished | undefined> {
    const { own, lanes } = this;
    return throughOutage(async () => {
      await own.update();
      if (!own.whole) return undefined;
      for (const id of own.lanes) lanes.set(id, new LaneHistory(this.temporal, this.store, id));
      own.lanes.clear();
      for (const lane of lanes.values()) if (!lane.isClosed) await lane.update();

      for (const history of this.histories) history.forget(union(spansIn(own.whole.fold)));
      for (const [id, { isClosed, checkpoints }] of lanes)
        if (isClosed && !own.isClosed && checkpoints.every(({ fold }) => !fold.spans!.length))
          lanes.delete(id);
      const checkpoints = [own.whole, ...this.histories.flatMap((history) => history.checkpoints)];
      const counted = union(...checkpoints.map(({ fold }) => spansIn(fold)));
      const recent = new Map(this.histories.flatMap((history) => [...history.recent]));
      return { checkpoints, recent: [...recent.values()].filter(([{ index }]) => !includes(counted, index)) };
    });
  }
}

/** Whether no iteration of the node below this one is still to come. */
export function isSettled(view: LoopView, node: string, path: number[]): boolean {
  return comparePaths(path, view.settled(node)) < 0;
}
