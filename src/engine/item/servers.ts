import { hash, randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../clock';
import {
  UNKNOWN_HEALTH,
  WAITER_KNOWN_MS,
  hasAnsweredSince,
  laterExchange,
  mergeHealth,
  outageIn,
  turnIn,
  type Exchange,
  type Health,
  type Healths,
  type Outage,
} from '../loop/health';
import { SystemClock } from './clock';
import type { Holds } from '../loop/admission';
import type { Interrupt } from './interrupt';

const MOST_SERVERS = 1000;

export interface Waiter {
  holds: Holds;
  interrupt: Interrupt;
}

/** One server as a run knows it on this worker. During an outage it lets one request through at a time. */
export class Server {
  health: Health = { ...UNKNOWN_HEALTH, answered: {} };
  inFlight = 0;
  /** How long its latest success took. */
  latencyMs = 0;
  /** Since when it has refused requests, and answered none well. */
  refusingSince?: number;
  /** Those that wait for the end of an outage, longest first, and whether a failure would cost each nothing. */
  private readonly queue = new Map<object, boolean>();
  private probe = { at: 0, isInFlight: false };
  private stampedAt = 0;
  readonly firstCalledAt: number;

  constructor(
    readonly key: string,
    readonly clock: Clock,
    private readonly worker: string,
  ) {
    this.firstCalledAt = clock.now();
    this.learn({ workers: { [worker]: this.firstCalledAt } });
  }

  get outage(): Outage | undefined {
    return this.health.misses.length ? outageIn(this.health, this.clock.now()) : undefined;
  }

  get hasOtherWorkers(): boolean {
    return Object.keys(this.health.workers).length > 1;
  }

  /** The time, but never the same twice, so that it tells what came first. */
  stamp(): number {
    return (this.stampedAt = Math.max(this.clock.now(), this.stampedAt + 0.001));
  }

  learn(news: Partial<Health>): void {
    this.health = mergeHealth(this.health, { ...UNKNOWN_HEALTH, ...news });
    if (hasAnsweredSince(this.health, this.refusingSince)) this.refusingSince = undefined;
    this.clock.notify();
  }

  noteAnswer(node: string, exchange: Exchange): void {
    const { answered, misses } = this.health;
    this.latencyMs = exchange.endedAt - exchange.sentAt;
    this.refusingSince = undefined;
    // If another of its routes is still down, this has not used up the turn.
    this.probe.at = 0;
    if (misses.length || !Object.hasOwn(answered, node)) this.learn({ answered: { [node]: exchange } });
    else answered[node] = laterExchange(answered[node], exchange);
  }

  /** Waits until the outage is over, or the turn to try the server has come: then it gives true, and `endProbe` must follow. */
  async awaitProbe(waiter: Waiter, isCovered: boolean, giveUpAt = Infinity): Promise<boolean> {
    const { clock, queue, worker } = this;
    const place = {};
    const mayProbe = (): boolean => {
      const { outage, probe } = this;
      if (!outage || probe.isInFlight || waiter.holds.paused || this.nextInQueue() !== place) return false;
      const turn = turnIn(this.health, outage, clock.now());
      return turn.worker === worker && turn.from > probe.at;
    };
    queue.set(place, isCovered);
    try {
      for (let outage; (outage = this.outage) && !waiter.interrupt.fired && clock.now() < giveUpAt;) {
        const now = clock.now();
        if (!(this.health.workers[worker] >= Math.max(outage.since, now - WAITER_KNOWN_MS / 2)))
          this.learn({ workers: { [worker]: Math.max(now, outage.since) } });
        if (mayProbe()) return (this.probe = { at: now, isInFlight: true }).isInFlight;
        const wakeAt = Math.min(turnIn(this.health, outage, now).to, outage.until, giveUpAt);
        await this.until(waiter, () => this.outage?.since !== outage!.since || mayProbe(), wakeAt - now);
      }
      return false;
    } finally {
      queue.delete(place);
    }
  }

  endProbe(): void {
    this.probe.isInFlight = false;
    this.clock.notify();
  }

  /** An interruption ends the wait too. */
  async until({ holds, interrupt }: Waiter, isOver: () => boolean, timeoutMs: number): Promise<void> {
    const notify = (): void => this.clock.notify();
    const listening = [holds.listen(notify), interrupt.listen(notify)];
    await this.clock.until(() => interrupt.fired || isOver(), Math.ceil(timeoutMs));
    for (const unlisten of listening) unlisten();
  }

  private nextInQueue(): object | undefined {
    for (const [place, isCovered] of this.queue) if (isCovered) return place;
    return this.queue.keys().next().value;
  }
}

/** The servers that one run calls from this worker. */
export class Servers {
  private readonly known = new LRUCache<string, Server>({ max: MOST_SERVERS });
  private readonly worker = randomUUID().slice(0, 8);
  private heard?: Healths;

  constructor(private readonly newClock: () => Clock = () => new SystemClock()) {}

  /** An address may be a secret, so other workers know a server by a hash of it. */
  at(address: string): Server {
    let server = this.known.get(address);
    if (server) return server;
    server = new Server(hash('sha256', address).slice(0, 16), this.newClock(), this.worker);
    this.known.set(address, server);
    if (this.heard?.[server.key]) server.learn(this.heard[server.key]);
    return server;
  }

  get hasOutage(): boolean {
    return [...this.known.values()].some((server) => server.outage);
  }

  hear(healths: Healths | undefined): void {
    if (!healths || healths === this.heard) return;
    this.heard = healths;
    for (const server of this.known.values()) if (healths[server.key]) server.learn(healths[server.key]);
  }

  /** What other workers may need to know. The misses of a server that has never answered can make no outage. */
  healths({ onlyOutages = false } = {}): Healths {
    const healths: Healths = {};
    for (const { key, health, outage } of this.known.values()) {
      const hasMissesToTell = onlyOutages ? outage : hasAnsweredSince(health);
      healths[key] = {
        ...health,
        answered: { ...health.answered },
        ...(!hasMissesToTell && { misses: [] }),
      };
    }
    return healths;
  }
}
