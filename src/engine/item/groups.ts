import type { Bulk } from '../plan';
import type { Item } from '../run';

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

interface Group extends Bulk {
  send: Send<unknown>;
  waiting: { item: Item; row: unknown; at: number }[];
  /** The items whose row has come, with the attempt in which it did. */
  seen: WeakMap<Item, number | undefined>;
}

/** Gathers the rows of one loop's items into requests, for each of its bulk nodes. */
export class Groups {
  private readonly groups = new Map<string, Group>();
  private inFlight = 0;
  private timer?: NodeJS.Timeout;

  constructor(private readonly supply: Supply) {}

  add<Row>(node: string, item: Item, row: Row, bulk: Bulk, send: Send<Row>): void {
    let group = this.groups.get(node);
    if (!group)
      this.groups.set(
        node,
        (group = { ...bulk, send: send as Send<unknown>, waiting: [], seen: new WeakMap() }),
      );
    group.seen.set(item, item.made);
    if (group.waiting.push({ item, row, at: performance.now() }) >= group.size) this.sendFull(group);
    this.timer ??= setTimeout(() => this.look(), LOOK_EVERY_MS);
  }

  /** Sends nothing more. */
  close(): void {
    clearTimeout(this.timer);
    this.groups.clear();
  }

  private look(): void {
    this.timer = undefined;
    for (const group of this.groups.values()) {
      this.sendFull(group);
      const [first] = group.waiting;
      if (!first) continue;
      const isDue = performance.now() - first.at >= group.maxWaitMs || !this.mayGrow(group);
      if (isDue && this.hasRoom) void this.send(group);
      else this.timer ??= setTimeout(() => this.look(), LOOK_EVERY_MS);
    }
  }

  private get hasRoom(): boolean {
    return this.inFlight < this.supply.requestsAtOnce();
  }

  private mayGrow({ waiting, seen }: Group): boolean {
    if (this.supply.mayStartMore(waiting.length)) return true;
    for (const item of this.supply.active.values())
      if (!seen.has(item) || seen.get(item) !== item.made) return true;
    return false;
  }

  private sendFull(group: Group): void {
    while (group.waiting.length >= group.size && this.hasRoom) void this.send(group);
  }

  private async send(group: Group): Promise<void> {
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
