import type { Bulk } from '../plan';
import type { Group, Item } from '../run';

/** How often a group that is not full asks whether it is worth waiting. */
const LOOK_EVERY_MS = 5;

/** What groups need to know of their loop. */
export interface Supply {
  /** The items in flight, those that back off included. */
  readonly active: ReadonlyMap<number, Item>;
  /** Whether an item that has not begun may begin, though these many wait for a request. */
  mayStartMore(waiting: number): boolean;
  /** The most requests in flight. */
  requestsAtOnce(): number;
}

/** Settles some rows, and gives those that failed. It never rejects. */
type Send<Row> = (rows: Row[]) => Promise<Row[]>;

interface Gathering extends Bulk {
  send: Send<unknown>;
  /** Set if its rows shared a request that got no answer. They wait for each other, and take in no others. */
  isRepeat?: true;
  waiting: { item: Item; row: unknown; at: number }[];
  /** The items whose row has come, with the attempt in which it did. */
  seen: WeakMap<Item, number | undefined>;
}

/** Gathers the rows of one loop's items into requests, for each of its bulk nodes. */
export class Groups {
  private readonly groups = new Map<string, Gathering>();
  private inFlight = 0;
  private timer?: NodeJS.Timeout;

  constructor(private readonly supply: Supply) {}

  /** `earlier` is the request that the row was in, if that got no answer. */
  add<Row>(node: string, item: Item, row: Row, bulk: Bulk, send: Send<Row>, earlier?: Group): void {
    const own = this.gathering(node, bulk, send);
    const group = earlier
      ? this.gathering(`${earlier[0]} ${node}`, { size: earlier[1], maxWaitMs: Infinity }, send)
      : own;
    if (earlier) Object.assign(group, { isRepeat: true, seen: own.seen });
    group.seen.set(item, item.made);
    if (group.waiting.push({ item, row, at: performance.now() }) >= group.size) this.sendFull(group);
    this.timer ??= setTimeout(() => this.look(), LOOK_EVERY_MS);
  }

  /** Sends nothing more. */
  close(): void {
    clearTimeout(this.timer);
    this.groups.clear();
  }

  private gathering<Row>(name: string, bulk: Bulk, send: Send<Row>): Gathering {
    if (!this.groups.has(name))
      this.groups.set(name, { ...bulk, send: send as Send<unknown>, waiting: [], seen: new WeakMap() });
    return this.groups.get(name)!;
  }

  private look(): void {
    this.timer = undefined;
    for (const [name, group] of this.groups) {
      this.sendFull(group);
      const [first] = group.waiting;
      if (!first && group.isRepeat) this.groups.delete(name);
      if (!first) continue;
      const isDue = performance.now() - first.at >= group.maxWaitMs || !this.mayGrow(group);
      if (isDue && this.hasRoom) void this.send(group);
      else this.timer ??= setTimeout(() => this.look(), LOOK_EVERY_MS);
    }
  }

  private get hasRoom(): boolean {
    return this.inFlight < this.supply.requestsAtOnce();
  }

  private mayGrow({ seen }: Gathering): boolean {
    const waiting = [...this.groups.values()].reduce((count, group) => count + group.waiting.length, 0);
    if (this.supply.mayStartMore(waiting)) return true;
    for (const item of this.supply.active.values())
      if (!seen.has(item) || seen.get(item) !== item.made) return true;
    return false;
  }

  private sendFull(group: Gathering): void {
    while (group.waiting.length >= group.size && this.hasRoom) void this.send(group);
  }

  private async send(group: Gathering): Promise<void> {
    // In index order, the same rows make the same request under the same key, however they arrived.
    const taken = group.waiting.splice(0, group.size).sort((a, b) => a.item.index - b.item.index);
    this.inFlight++;
    const failed = new Set(await group.send(taken.map(({ row }) => row)));
    this.inFlight--;
    // A node's own retry brings such a row again within the same attempt.
    if (failed.size) for (const { item, row } of taken) if (failed.has(row)) group.seen.delete(item);
    for (const other of this.groups.values()) this.sendFull(other);
  }
}
