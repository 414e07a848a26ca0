import { time } from '../../platform/system/time';
import type { Bulk } from '../plan';
import type { Group, Item } from '../run';

/** What groups need to know of their loop. Whenever that may have changed, the loop calls `lookSoon`. */
export interface Supply {
  /** The items in flight, those that back off included. */
  readonly active: ReadonlyMap<number, Item>;
  /** Whether an item that has not begun may begin, though these many wait for a request. */
  mayStartMore(waiting: number): boolean;
  /** The most requests in flight. */
  requestsAtOnce(): number;
  interrupted(): boolean;
}

interface Member {
  item: Item;
}

/** Settles some rows, and gives those that failed. It never rejects. */
type Send<Row> = (rows: Row[]) => Promise<Row[]>;

interface Gathering extends Bulk {
  send: Send<Member>;
  /** Set if its rows shared a request that got no answer. They wait for each other, and take in no others. */
  isRepeat?: true;
  waiting: { row: Member; at: number }[];
  /** The indexes of the items whose row has come, each with the attempt in which it did. */
  seen: Map<number, number>;
}

/** Gathers the rows of one loop's items into requests, for each of its bulk nodes. */
export class Groups {
  private readonly groups = new Map<string, Gathering>();
  private inFlight = 0;
  private waiting = 0;
  private isLookDue = false;
  private cancelTimer?: () => void;

  constructor(private readonly supply: Supply) {}

  /** `earlier` is the request that the row was in, if that got no answer. */
  add<Row extends Member>(node: string, row: Row, bulk: Bulk, send: Send<Row>, earlier?: Group): void {
    const own = this.gathering(node, bulk, send);
    const group = earlier
      ? this.gathering(`${earlier[0]} ${node}`, { size: earlier[1], maxWaitMs: Infinity }, send)
      : own;
    if (earlier) Object.assign(group, { isRepeat: true, seen: own.seen });
    see(group, row);
    this.waiting++;
    if (group.waiting.push({ row, at: time.elapsed() }) >= group.size) this.sendFull(group);
    this.lookSoon();
  }

  /** A request that is not full is sent only after all else that can happen at once has. */
  lookSoon(): void {
    if (!this.waiting || this.isLookDue) return;
    this.isLookDue = true;
    time.soon(() => this.look());
  }

  /** Sends nothing more. */
  close(): void {
    this.cancelTimer?.();
    this.groups.clear();
    this.waiting = 0;
  }

  private gathering<Row>(name: string, bulk: Bulk, send: Send<Row>): Gathering {
    let group = this.groups.get(name);
    if (!group) {
      group = { ...bulk, send: send as unknown as Send<Member>, waiting: [], seen: new Map() };
      this.groups.set(name, group);
    }
    return group;
  }

  private look(): void {
    this.isLookDue = false;
    this.cancelTimer?.();
    let soonestMs = Infinity;
    for (const [name, group] of this.groups) {
      this.sendFull(group);
      const [first] = group.waiting;
      if (!first && group.isRepeat) this.groups.delete(name);
      if (!first || !this.hasRoom) continue;
      const leftMs = first.at + group.maxWaitMs - time.elapsed();
      if (leftMs > 0 && this.mayGrow(group)) soonestMs = Math.min(soonestMs, leftMs);
      else void this.send(group);
    }
    if (soonestMs < Infinity) this.cancelTimer = time.after(Math.ceil(soonestMs), () => this.lookSoon());
  }

  /** After an interruption nothing is sent, and each row is only told so. */
  private get hasRoom(): boolean {
    return this.inFlight < this.supply.requestsAtOnce() || this.supply.interrupted();
  }

  private mayGrow({ seen }: Gathering): boolean {
    if (this.supply.interrupted()) return false;
    if (this.supply.mayStartMore(this.waiting)) return true;
    for (const { index, made = 0 } of this.supply.active.values()) if (seen.get(index) !== made) return true;
    return false;
  }

  private sendFull(group: Gathering): void {
    while (group.waiting.length >= group.size && this.hasRoom) void this.send(group);
  }

  private async send(group: Gathering): Promise<void> {
    const taken = group.waiting.splice(0, group.size).map(({ row }) => row);
    // In index order, the same rows make the same request under the same key, however they arrived.
    taken.sort((a, b) => a.item.index - b.item.index);
    this.waiting -= taken.length;
    this.inFlight++;
    const failed = await group.send(taken);
    this.inFlight--;
    this.forget(group, failed);
    for (const other of this.groups.values()) this.sendFull(other);
    this.lookSoon();
  }

  private forget({ seen }: Gathering, failed: Member[]): void {
    const { active } = this.supply;
    if (seen.size > 2 * active.size)
      for (const index of seen.keys()) if (!active.has(index)) seen.delete(index);
    if (!failed.length) return;
    // A node's own retry brings such a row again within the same attempt, unless it is back already.
    for (const { item } of failed) seen.delete(item.index);
    for (const group of this.groups.values()) for (const { row } of group.waiting) see(group, row);
  }
}

function see({ seen }: Gathering, { item }: Member): void {
  seen.set(item.index, item.made ?? 0);
}
