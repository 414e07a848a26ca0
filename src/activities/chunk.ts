import { Context } from '@temporalio/activity';
import { Holds } from '../engine/loop/admission';
import { firstCheckpoint } from '../engine/loop/checkpoint';
import { Lane } from '../engine/loop/lane';
import type { Source } from '../engine/loop/loop-record';
import type { Orders } from '../engine/loop/orders';
import { failedOutcome } from '../engine/outcome';
import type { LoopNode } from '../engine/plan';
import { includes } from '../engine/loop/ranges';
import type { Item, Outcome, Scope } from '../engine/run';
import { WORKER_LOST, runsAlone } from '../engine/loop/suspicion';
import { CheckpointWriter } from '../engine/log/checkpoint-writer';
import { LANE_SIGNAL, WORKER_TAKEN, type LaneInput, type LaneMessage, type Progress } from '../protocol/loop';
import { DirectHost } from '../engine/item/host';
import { Interrupt } from '../engine/item/interrupt';
import type { Job } from '../engine/item/job';
import { DirectLoop, LOOSE_WINDOW } from '../engine/item/direct-loop';
import { readWork } from '../engine/item/per-item';
import { isHeld, type RunContext } from '../engine/item/context';
import type { Awaitable } from '../platform/values/value';
import { engineFailure, expectedFailure } from './failures';
import { Heartbeat } from './heartbeat';
import { isolate } from './isolation';
import { Steering } from './steering';
import type { LogKeeper } from '../engine/item/step-log';
import { SecretGate } from './secret-gate';

const LOOK_EVERY_MS = 50;
/** A new lane looks out for its first slots, which other lanes must let go of first, for this long. */
const JOINING_MS = 2000;
/** A lane that is due to end waits at most this share of its time for the items in flight. */
const DRAIN_SHARE = 1 / 100;
const LEAST_DRAIN_MS = 50;
/** A lane that has its loop to itself says how its servers are this often at most, for the report and the next lane. */
const TELL_HEALTHS_EVERY_MS = 2000;
/** A lane that finds its worker taken tries others quickly at first, and then often enough to find a new one. */
const SEARCH = { quickTries: 40, quickMs: 5, laterMs: 200 };

/** The loops of which this worker has a shared lane that starts items, by workflow id. */
const sharedLanes = new WeakMap<Job, Set<string>>();

/**
 * Runs a lane of many items in one activity, and checkpoints them into Temporal as heartbeat details. It always
 * returns its progress, even when it is cancelled: only a lost worker leaves it to the details.
 */
export async function runChunk(job: Job, input: LaneInput): Promise<Progress> {
  const { shared, loopId } = input;
  const activity = Context.current();
  if (!sharedLanes.has(job)) sharedLanes.set(job, new Set());
  const here = sharedLanes.get(job)!;
  if (shared && here.has(loopId)) {
    const delay = activity.info.attempt < SEARCH.quickTries ? SEARCH.quickMs : SEARCH.laterMs;
    throw expectedFailure(
      { code: WORKER_TAKEN, message: 'It is looking for a worker that has no lane of this loop' },
      undefined,
      delay,
    );
  }
  let isHere = shared && !!here.add(loopId);
  const makeRoom = (): void => void (isHere &&= !here.delete(loopId));

  const first: Progress = { kind: 'progress', checkpoint: firstCheckpoint(), inFlight: 0, reached: 0 };
  const heartbeat = new Heartbeat<Progress>(activity, first);
  try {
    const gate = SecretGate.of(job);
    if (gate.isShut({ inItem: true })) return await gate.wait().then(() => first);
    const { store } = job.services;
    const loop = job.node<LoopNode>(input.node);
    const [scope, source] = [
      await store.unpack<Scope>(input.opened.scope),
      await store.unpack<Source>(input.opened.source),
    ];
    const writer = await CheckpointWriter.open(store, loop, job.recording(loop), first.checkpoint);
    return await new Chunk(job, input, { scope, source, writer }, heartbeat, makeRoom).run();
  } catch (error) {
    throw engineFailure(error, (text) => job.services.secrets.hideText(text), heartbeat.details);
  } finally {
    heartbeat.stop();
    makeRoom();
  }
}

class Chunk {
  private readonly activity = Context.current();
  private readonly loop: LoopNode;
  private readonly context: RunContext;
  private readonly host: DirectHost;
  private readonly items: DirectLoop;
  private readonly lane: Lane;
  /** Its own loop gives the orders, and the outermost one the holds. */
  private readonly steering: Steering;
  private readonly outermost: Steering;
  private readonly startedAt = Date.now();
  private dueAt: number;
  private toldAt = Date.now();
  private drainUntil = 0;
  private suspicion: Orders['suspicion'];
  private alone?: number;
  private publishing = Promise.resolve();

  constructor(
    private readonly job: Job,
    private readonly input: LaneInput,
    { scope, source, writer }: { scope: Scope; source: Source; writer: CheckpointWriter },
    private readonly heartbeat: Heartbeat<Progress>,
    private readonly makeRoom: () => void,
  ) {
    const { name, shared, opened, others, pace, orders } = input;
    const loop = (this.loop = job.node<LoopNode>(input.node));
    this.dueAt = this.startedAt + job.services.chunkMs;
    this.steering = Steering.of(this.activity, input.job, input.loopId);
    this.outermost = Steering.of(this.activity, input.job, input.outermost);
    this.context = { job, interrupt: new Interrupt(), holds: new Holds() };
    if (job.mindsServers && this.hasCompany)
      this.context.compareNotes = () => this.outermost.compareNotes(job.servers);
    this.host = new DirectHost(this.context);
    this.items = new DirectLoop(this.context, loop, {
      ...{ scope, total: opened.total, writer, pace: { ...pace }, others },
      runner: {
        attemptItem: (_, itemScope, keeper) => this.attempt(itemScope, keeper),
        undoItem: (...undoing) => this.host.undoItem(...undoing),
      },
      makesClaims: true,
      publish: (checkpoint) => this.publish({ checkpoint }),
      isReady: () => !this.drainUntil,
      hasMore: () => this.lane.hasMore,
    });
    const host: ConstructorParameters<typeof Lane>[4] = {
      handsIn: false,
      read: (ranges, journal) => readWork(job, loop, { scope, source }, ranges, journal),
      send: async (report) => {
        const message: LaneMessage = { lane: name, report: report() };
        await this.steering.signal(LANE_SIGNAL, message);
        this.steering.hurry();
      },
    };
    this.lane = new Lane(name, shared, loop, this.items.driver, host, this.withWindow(orders));
  }

  async run(): Promise<Progress> {
    const { activity, context, items, lane, steering, outermost } = this;
    const { interrupt, holds } = context;
    activity.cancellationSignal.addEventListener('abort', () => interrupt.fire());
    if (activity.cancellationSignal.aborted) interrupt.fire();
    const takeHold = (): void => holds.update({ until: outermost.holds.until, by: outermost.holds.by });
    const timer = setInterval(() => this.look(), LOOK_EVERY_MS);
    const cleanUp = [
      () => clearInterval(timer),
      steering.listen({
        onRead: () => this.takeOrders(),
        isHurried: () =>
          lane.awaitsOrders || (!items.admission.slots && Date.now() - this.startedAt < JOINING_MS),
      }),
      outermost.listen({ servers: context.compareNotes && this.job.servers }),
      outermost.holds.listen(() => takeHold()),
      holds.listen(() => this.shareHold()),
    ];
    try {
      await Promise.all([steering.refresh(), outermost.refresh()]);
      takeHold();
      this.job.servers.hear(outermost.healths);
      this.takeOrders();
      await items.run(() => lane.run());
    } finally {
      // Even if the engine has failed, a retry must know what has finished.
      await this.finish().finally(() => cleanUp.forEach((step) => step()));
    }
    return this.heartbeat.details;
  }

  private async finish(): Promise<void> {
    const checkpoint = await this.items.checkpoint({ final: true });
    this.heartbeat.details = {
      kind: 'progress',
      checkpoint,
      inFlight: 0,
      reached: this.items.driver.reached,
    };
  }

  /** A lane that has its loop to itself keeps a hold in its checkpoints, which adds nothing to the loop's history. */
  private shareHold(): void {
    const { until, by } = this.context.holds;
    this.outermost.holds.update({ until, by });
    if (this.hasCompany || this.lane.isClosing) void this.outermost.tellHold();
  }

  /** Other activities may be running items of its outermost loop. */
  private get hasCompany(): boolean {
    return this.input.shared || this.input.outermost !== this.input.loopId;
  }

  /** Misses that make no outage are of no use to a later lane, and would only fill the loop's history. */
  private tellHealths(now: number): void {
    const { job, outermost, context } = this;
    if (!job.mindsServers || context.compareNotes || now < this.toldAt + TELL_HEALTHS_EVERY_MS) return;
    this.toldAt = now;
    void outermost.tellHealths(job.servers, { onlyOutages: true });
  }

  private takeOrders(): void {
    const { orders, isClosed } = this.steering;
    if (orders?.lanes[this.input.name]) this.lane.follow(this.withWindow(orders));
    if (isClosed && orders?.lanes[this.input.name]) this.context.interrupt.fire();
  }

  /** Where nobody can see an item run twice, it need not wait for checkpoints, unless it may be killing workers. */
  private withWindow(orders: Orders): Orders {
    const { name } = this.input;
    this.suspicion = orders.suspicion ?? this.suspicion;
    const isTight = this.suspicion ?? this.loop.body.some(({ callsOut, undo }) => callsOut || undo);
    return isTight
      ? orders
      : { ...orders, lanes: { [name]: { ...orders.lanes[name], window: LOOSE_WINDOW } } };
  }

  /** Ends the lane when that is called for. Its loop starts another if there is more to do. */
  private look(): void {
    const { lane, input } = this;
    const { driver, admission } = this.items;
    const { shutdown, chunkMs } = this.job.services;
    const now = Date.now();
    if (lane.isClosing) this.makeRoom();
    this.tellHealths(now);
    // What only waits has no reason to hold up a worker that is shutting down.
    if (shutdown.aborted && isHeld(this.context)) this.context.interrupt.fire();
    if (shutdown.aborted || (this.context.holds.paused && !admission.running))
      return driver.close({ letsGo: true });
    if (now < this.dueAt || !driver.reached) return;
    if (input.shared) return lane.close();
    // Ending now and then puts the checkpoint in the loop's history. That is not worth waiting for a slow item.
    if (!admission.taken) return driver.close({ letsGo: true });
    this.drainUntil ||= now + Math.max(LEAST_DRAIN_MS, chunkMs * DRAIN_SHARE);
    if (now < this.drainUntil) return;
    this.drainUntil = 0;
    this.dueAt = now + Math.max(chunkMs, 1000, (now - this.startedAt) / 20);
    lane.reportSoon();
  }

  private attempt(scope: Scope, keeper: LogKeeper<Item>): Awaitable<Outcome | undefined> {
    const { loop, suspicion } = this;
    const { index, made = 0 } = scope.item!;
    const attempt = (): Awaitable<Outcome | undefined> => this.host.attemptItem(loop, scope, keeper);
    if (!suspicion || !includes(suspicion.ranges, index)) return attempt();
    if (index === suspicion.guilty) return failedOutcome(loop.body, index, made + 1, WORKER_LOST);

    return runsAlone(this.input.orders.suspicion) ? this.attemptAlone(index, attempt) : attempt();
  }

  private async attemptAlone(
    index: number,
    attempt: () => Awaitable<Outcome | undefined>,
  ): Promise<Outcome | undefined> {
    const leave = await isolate(this.job, true, this.context.interrupt);
    try {
      this.alone = index;
      await this.publish({});
      return await attempt();
    } finally {
      // The next suspect may kill this worker before the next checkpoint.
      this.alone = undefined;
      await this.publish({}).finally(leave);
    }
  }

  private publish(change: Partial<Progress>): Promise<void> {
    const { heartbeat } = this;
    return (this.publishing = this.publishing.then(async () => {
      const { reached, admission } = this.items.driver;
      const progress = {
        ...heartbeat.details,
        ...change,
        inFlight: admission.taken,
        reached,
        alone: this.alone,
      };
      if ((await heartbeat.record(progress)) !== 'recorded') this.context.interrupt.fire();
    }));
  }
}
