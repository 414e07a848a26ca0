import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { Holds } from '../engine/loop/admission';
import type { Orders } from '../engine/loop/orders';
import {
  HEALTH_MEMO,
  HEALTH_SIGNAL,
  HELD_BY_MEMO,
  HELD_MEMO,
  HOLD_SIGNAL,
  ORDERS_MEMO,
} from '../protocol/control';
import { describeCaughtUp, isPaused } from './catch-up';
import type { Servers } from '../engine/item/servers';
import { type Healths, hasNews, mergeHealths } from '../engine/loop/health';
import { persistently } from '../platform/system/outage';

// Signals do not reach activities, so they learn of a pause, a hold, their servers' health and their orders from a workflow's memo.

const READ_EVERY_MS = 300;
const HURRIED_READ_EVERY_MS = 20;
/** A hold is passed on only if it outlasts the one that the loop knows of by this much. */
const HOLD_STEP_MS = 100;
/** A loop that takes longer than this to show what it was told is not waited for. */
const ECHO_WITHIN_MS = 3000;

export interface Listener {
  /** Called after each reading. */
  onRead?(): void;
  /** It is waiting for an answer. */
  isHurried?(): boolean;
  /** What is known of these is exchanged with the other workers after each reading. */
  servers?: Servers;
}

/** What one worker knows of one workflow's memo. All its activities that need it share the readings. */
export class Steering {
  readonly holds = new Holds();
  orders?: Orders;
  healths?: Healths;
  /** The workflow has ended. */
  isClosed = false;
  private readonly listeners = new Set<Listener>();
  private readAt = -Infinity;
  private reading?: Promise<void>;
  private hasCaughtUp = false;
  private timer?: NodeJS.Timeout;
  /** The latest hold that the workflow knows of. */
  private told = 0;
  private telling?: Promise<void>;
  /** What it knows of the servers, or soon will. */
  private toldHealths?: Healths;
  private tellingHealths?: Promise<void>;

  private constructor(
    private readonly client: Client,
    private readonly workflowId: string,
  ) {}

  private static readonly known = new LRUCache<string, Steering>({ max: 10_000 });

  /** `job` tells apart two runs that had one workflow id. */
  static of({ client }: Context, job: string, workflowId: string): Steering {
    const key = `${job} ${workflowId}`;
    if (!this.known.has(key)) this.known.set(key, new Steering(client, workflowId));
    return this.known.get(key)!;
  }

  /** Resolves once what it says is recent. If the server does not answer, it goes on saying what it did. */
  async refresh(): Promise<void> {
    if (performance.now() - this.readAt > READ_EVERY_MS * 1.5) await this.read();
  }

  /** Keeps it recent. Gives the function that ends that. */
  listen(listener: Listener = {}): () => void {
    this.listeners.add(listener);
    if (!this.timer) this.schedule();
    return () => {
      this.listeners.delete(listener);
      if (this.listeners.size) return;
      clearTimeout(this.timer);
      this.timer = undefined;
    };
  }

  /** Looks again soon, since a listener has begun to wait for an answer. */
  hurry(): void {
    if (this.listeners.size) this.schedule();
  }

  /** Passes on a hold that began on this worker, and resolves once the loop has it. */
  async tellHold(): Promise<void> {
    while (this.holds.until > Math.max(this.told + HOLD_STEP_MS, Date.now())) {
      const { until, by } = this.holds;
      await (this.telling ??= this.signal(HOLD_SIGNAL, until, by).then(() => {
        this.told = Math.max(this.told, until);
        this.telling = undefined;
      }));
    }
  }

  /** Takes in what other workers have said of the servers, and passes on what this one can add. */
  async tellHealths(servers: Servers, { onlyOutages = false } = {}): Promise<void> {
    while (this.tellingHealths) await this.tellingHealths;
    servers.hear(this.healths);
    const mine = servers.healths({ onlyOutages });
    if (!hasNews(this.toldHealths, mine)) return;
    this.toldHealths = mergeHealths(this.toldHealths, mine);
    this.tellingHealths = this.signal(HEALTH_SIGNAL, this.toldHealths);
    await this.tellingHealths;
    this.tellingHealths = undefined;
  }

  /** Resolves once this worker knows all that the loop had heard of the servers when it heard from this one. */
  async compareNotes(servers: Servers): Promise<void> {
    await this.tellHealths(servers);
    const [told = {}, giveUpAt] = [this.toldHealths, Date.now() + ECHO_WITHIN_MS];
    while (hasNews(this.healths, told) && !this.isClosed && Date.now() < giveUpAt) {
      await sleep(HURRIED_READ_EVERY_MS);
      await this.read();
    }
    servers.hear(this.healths);
  }

  /** It waits out a server that is down, for as long as anything here needs the workflow. */
  async signal(name: string, ...args: unknown[]): Promise<void> {
    if (this.isClosed) return;
    const waitsOut = (error: unknown): boolean =>
      !(error instanceof WorkflowNotFoundError) && !this.isClosed && this.listeners.size > 0;
    const handle = this.client.workflow.getHandle(this.workflowId);
    await persistently(() => handle.signal(name, ...args), { waitsOut }).catch(() => {});
  }

  private schedule(): void {
    const isHurried = [...this.listeners].some((listener) => listener.isHurried?.());
    clearTimeout(this.timer);
    this.timer = setTimeout(
      () => void this.read().then(() => this.hurry()),
      isHurried ? HURRIED_READ_EVERY_MS : READ_EVERY_MS,
    );
  }

  private read(): Promise<void> {
    return (this.reading ??= this.describe().finally(() => (this.reading = undefined)));
  }

  private async describe(): Promise<void> {
    try {
      const handle = this.client.workflow.getHandle(this.workflowId);
      const description = await (this.hasCaughtUp ? handle.describe() : describeCaughtUp(handle));
      this.hasCaughtUp = true;
      const { status, memo = {} } = description;
      const until = (memo[HELD_MEMO] as number | undefined) ?? 0;
      this.isClosed = status.name !== 'RUNNING' && status.name !== 'CONTINUED_AS_NEW';
      this.orders = memo[ORDERS_MEMO] as Orders | undefined;
      this.told = Math.max(this.told, until);
      this.healths = memo[HEALTH_MEMO] as Healths | undefined;
      this.toldHealths = mergeHealths(this.healths, this.toldHealths);
      this.holds.update({
        paused: isPaused(description),
        until,
        by: memo[HELD_BY_MEMO] as string | undefined,
      });
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) return;
      this.isClosed = true;
    }
    this.readAt = performance.now();
    for (const listener of this.listeners) listener.onRead?.();
    for (const servers of new Set([...this.listeners].map((each) => each.servers)))
      if (servers) void this.tellHealths(servers);
  }
}
