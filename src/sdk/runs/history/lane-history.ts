import type { Client } from '@temporalio/client';
import type { Checkpoint } from '../../../engine/loop/checkpoint';
import { includes, type Range } from '../../../engine/loop/ranges';
import type { Item, Outcome } from '../../../engine/run';
import type { Calls } from '../../../protocol/foreign';
import type {
  ItemResult,
  LaneInput,
  LoopInput,
  Merged,
  NodeTask,
  OpenedLoop,
  Progress,
} from '../../../protocol/loop';
import type { Store } from '../../../platform/store/store';
import { describe } from './describe';
import { EventReader, argumentOf, decode, resultOf, type Description, type HistoryEvent } from './events';
import type { Waiting } from '../types';
import { waitingIn } from './waiting';
import { childId } from '../../../protocol/ids';

/** What the latest execution of one workflow of a loop says: the loop's own, or that of a lane. */
export class LaneHistory {
  /** Only the loop's own has these three. */
  opened?: OpenedLoop;
  whole?: Checkpoint;
  /** The workflow ids of its lanes. */
  readonly lanes = new Set<string>();
  /** What its lanes have finished, whether or not the loop has that yet. */
  private parts: Checkpoint[] = [];
  private heartbeat?: Progress;
  /** The items that have finished as activities or children. */
  readonly recent = new Map<number, [Item, Outcome]>();
  readonly started = new Set<number>();
  isClosed = false;
  waiting?: Waiting;
  private isLane = false;
  private reader?: EventReader;

  constructor(
    private readonly temporal: Client,
    private readonly store: Store,
    private readonly workflowId: string,
  ) {}

  get checkpoints(): Checkpoint[] {
    return this.heartbeat ? [...this.parts, this.heartbeat.checkpoint] : this.parts;
  }

  get inFlight(): number {
    return this.heartbeat?.inFlight ?? this.started.size;
  }

  /** Gives what it has read, if Temporal has the workflow. */
  async update(): Promise<{ description: Description; events: HistoryEvent[] } | undefined> {
    const description = await describe(this.temporal, this.workflowId);
    if (!description) return undefined;
    const { execution, historyLength, closeTime } = description.workflowExecutionInfo!;
    if (this.reader?.runId !== execution!.runId)
      this.reader = new EventReader(this.temporal, this.workflowId, execution!.runId!);
    const events = await this.reader!.next(description);
    // The heartbeat was read first, so it comes before any event that has been added since.
    for (const event of events) if (Number(event.eventId) <= Number(historyLength)) await this.take(event);
    this.takeHeartbeat(description);
    for (const event of events) if (Number(event.eventId) > Number(historyLength)) await this.take(event);
    this.isClosed = Boolean(closeTime);
    this.waiting = waitingIn(description);
    return { description, events };
  }

  /** Forgets what the loop's checkpoint has. An item is counted once, so one item tells that of a whole part. */
  forget(counted: Range[]): void {
    const isNew = ({ fold: { spans } }: Checkpoint): boolean =>
      !spans!.length || !includes(counted, spans![0][0]);
    this.parts = this.parts.filter(isNew);
    if (this.heartbeat && !isNew(this.heartbeat.checkpoint)) this.heartbeat = undefined;
    for (const index of this.recent.keys()) if (includes(counted, index)) this.recent.delete(index);
  }

  private takeHeartbeat({ pendingActivities }: Description): void {
    const chunk = pendingActivities?.find(({ activityType }) => activityType?.name === 'runChunk');
    const progress = decode<Progress>(chunk?.heartbeatDetails);
    this.heartbeat = progress?.checkpoint.fold.spans && progress;
    if (progress && !this.heartbeat) this.whole = progress.checkpoint;
  }

  private async take(event: HistoryEvent): Promise<void> {
    const child = event.childWorkflowExecutionStartedEventAttributes;
    if (child?.workflowType?.name === 'runLane') this.lanes.add(child.workflowExecution!.workflowId!);
    const index = argumentOf<Partial<NodeTask>>(event)?.scope?.item?.index;
    if (index !== undefined && (this.opened ?? this.isLane)) this.start(index);

    const input = decode<Partial<LoopInput & LaneInput>>(
      event.workflowExecutionStartedEventAttributes?.input,
    );
    this.isLane ||= input?.kind === 'lane';
    for (const name of Object.keys(input?.continued?.lanes?.open ?? {}))
      this.lanes.add(childId(this.workflowId, name));
    const result =
      input?.continued?.opened ?? resultOf<OpenedLoop | Merged | Progress | Calls | ItemResult>(event);
    for (const each of result?.kind === 'calls' ? result.results : []) {
      if (each.kind === 'call') this.start(each.index!);
      if (each.kind === 'item') await this.takeItem(each);
    }
    if (result?.kind === 'item') return this.takeItem(result);
    if (result?.kind === 'opened') this.opened = result;
    if (result?.kind !== 'opened' && result?.kind !== 'merged' && result?.kind !== 'progress') return;
    this.heartbeat = undefined;
    // Under version 1, each checkpoint was the whole loop's.
    if (result.kind === 'progress' && result.checkpoint.fold.spans)
      return void this.parts.push(result.checkpoint);
    this.whole = result.checkpoint;
    if (result.kind === 'merged') return;
    this.recent.clear();
    this.started.clear();
  }

  private start(index: number): void {
    this.recent.delete(index);
    this.started.add(index);
  }

  private async takeItem({ item, outcome, steps }: ItemResult): Promise<void> {
    this.started.delete(item.index);
    if (outcome)
      this.recent.set(item.index, await this.store.unpack<[Item, Outcome]>([{ ...item, steps }, outcome]));
  }
}
