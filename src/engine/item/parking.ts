// A bulk node has thousands of items waiting at once, and a chain of promises for each costs more than all their
// other work. So an item's body is gone through twice: up to its row, and again once the row has its answer.

import { StoreError } from '../../platform/store/objects';
import { andThen, type Awaitable } from '../../platform/values/value';
import type { Graph, PlanNode } from '../plan';
import type { NodeRun } from '../run';

/** What a node gives on the first pass, in place of a promise of its run. */
export const PARKED: NodeRun = Object.freeze({ status: 'interrupted' });

const places = new WeakMap<Graph, number>();

/** The position of a bulk node at which a body can wait, since nothing else in it can go on meanwhile. Or else -1. */
export function parkingPlaceIn(body: Graph): number {
  if (places.has(body)) return places.get(body)!;
  const at = body.findIndex(
    (node) => node.kind !== 'step' || !node.quick || node.waits || node.undo || node.retry,
  );
  const node = body[at] as PlanNode | undefined;
  const isInLine = ({ after }: PlanNode, position: number): boolean =>
    after.length > 0 === position > 0 &&
    after.every(({ from }) => (position > at ? from >= at : from === position - 1));
  const fits = node?.kind === 'step' && node.bulk && !node.retry && !node.once && body.every(isInLine);
  places.set(body, fits ? at : -1);
  return places.get(body)!;
}

/** The call whose row waits for its answer. */
export interface Parked {
  readonly prepared: { node: PlanNode };
  failed(error: unknown): NodeRun;
  finish(run: NodeRun): Awaitable<NodeRun>;
}

/** One attempt at an item of such a body. */
export class Parking {
  private isOpen = true;
  private call?: Parked;
  private answer?: NodeRun;
  private isSettled = false;
  /** The runs of the first pass. */
  private before?: NodeRun[];
  private waiting?: { goOn(): void; reject(error: unknown): void };

  constructor(
    private readonly body: Graph,
    private readonly place: number,
  ) {}

  /** Goes through the body with `walk`, twice if need be, and gives the runs to `end`. */
  run<T>(walk: () => Awaitable<NodeRun[]>, end: (runs: NodeRun[]) => Awaitable<T>): Awaitable<T> {
    const runs = walk();
    this.isOpen = false;
    if (!this.call) return andThen(runs, end);
    this.before = runs as NodeRun[];
    return new Promise((resolve, reject) => {
      this.waiting = { goOn: () => resolve(andThen(walk(), end)), reject };
    });
  }

  /** False if the first pass has met a promise already. The answer must not come before that pass is over. */
  park(call: Parked): boolean {
    if (!this.isOpen || call.prepared.node !== this.body[this.place]) return false;
    this.call = call;
    return true;
  }

  /** As with a promise, only the first of this and `reject` counts. */
  resolve(run: NodeRun): void {
    if (this.isSettled) return;
    this.isSettled = true;
    this.answer = run;
    try {
      this.waiting!.goOn();
    } catch (error) {
      this.waiting!.reject(error);
    }
  }

  reject(error: unknown): void {
    if (!(error instanceof StoreError)) return this.resolve(this.call!.failed(error));
    this.isSettled = true;
    this.waiting!.reject(error);
  }

  /** The second pass has not come to the row yet. Nothing may cut it short, or the answer would be lost. */
  get isReplaying(): boolean {
    return this.answer !== undefined;
  }

  /** On the second pass: the run of a node that came before the row. */
  replay(node: PlanNode): NodeRun | undefined {
    if (!this.answer || node === this.body[this.place]) return undefined;
    return this.before![this.body.indexOf(node)];
  }

  /** On the second pass, once: the call that was parked, and its run. */
  unpark(): [Parked, Awaitable<NodeRun>] | undefined {
    const { call, answer } = this;
    this.answer = undefined;
    return answer && [call!, call!.finish(answer)];
  }
}
