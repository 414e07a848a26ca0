import type { Item } from '../run';

/** How many items may wait for their turn under `inOrderBy`. It bounds a loop's memory. */
const MOST_WAITING = 10_000;

/** Keeps the items that have the same `order` one at a time, in the order in which they come. */
export class Sequences {
  waiting = 0;
  /** The values whose item is running here. */
  private readonly running = new Set<string>();
  private elsewhere = new Set<string>();
  private readonly queues = new Map<string, Item[]>();

  get isFull(): boolean {
    return this.waiting >= MOST_WAITING;
  }

  /** True if the item may run now. Otherwise it is kept until its turn. */
  enter(item: Item): boolean {
    const order = item.order!;
    const queue = this.queues.get(order);
    if (!queue && !this.running.has(order) && !this.elsewhere.has(order)) return !!this.running.add(order);
    // One that another lane has handed back comes late, but goes first.
    if (queue) queue.splice(queue.findLastIndex(({ index }) => index < item.index) + 1, 0, item);
    else this.queues.set(order, [item]);
    this.waiting++;
    return false;
  }

  /** Gives the item whose turn it is after this one. */
  leave({ order }: Item): Item | undefined {
    if (order === undefined) return undefined;
    this.running.delete(order);
    return this.next(order);
  }

  /** Gives the items whose turn has come by that. */
  setBusyElsewhere(orders: string[]): Item[] {
    const before = [...this.elsewhere];
    this.elsewhere = new Set(orders);
    return before.flatMap((order) => this.next(order) ?? []);
  }

  private next(order: string): Item | undefined {
    const queue = this.queues.get(order);
    if (!queue || this.running.has(order) || this.elsewhere.has(order)) return undefined;
    if (queue.length === 1) this.queues.delete(order);
    this.running.add(order);
    this.waiting--;
    return queue.shift();
  }
}
