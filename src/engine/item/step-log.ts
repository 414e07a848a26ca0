import type { Awaitable } from '../../platform/values/value';
import type { Item, Step } from '../run';
import { stepOf } from '../steps';

/** Where a log is made durable: in a lane's checkpoint, or in an activity's heartbeat. */
export interface LogKeeper<Owner> {
  /** Resolves once the steps as they are now will survive a crash, or the work is interrupted. */
  save(item: Owner): Promise<void>;
  /** A quicker way to the same for a write that is about to be sent. False if there is none. */
  claim?(item: Owner, node: string): Awaitable<void> | false;
}

/** For steps that are kept by whoever is handed them afterwards. */
export const NO_KEEPER: LogKeeper<unknown> = { save: () => Promise.resolve() };

/** The steps of the item that is running, or of the run itself outside loops. */
export class StepLog<Owner extends Pick<Item, 'steps'> = Pick<Item, 'steps'>> {
  /** A write has finished, which a crash would turn into an unknown outcome. */
  hasUnsavedWrite = false;
  private unfinished?: (() => Promise<void>)[];

  constructor(
    public item: Owner,
    private readonly keeper: LogKeeper<Owner>,
  ) {}

  step(name: string): Step {
    return stepOf(this.item, name);
  }

  /** Puts off a part of the record until somebody needs it. An item that simply succeeds never does. */
  defer(work: () => Promise<void>): void {
    (this.unfinished ??= []).push(work);
  }

  /** Does all that was put off. */
  async complete(): Promise<void> {
    for (const work of this.unfinished?.splice(0) ?? []) await work();
  }

  async save(): Promise<void> {
    this.hasUnsavedWrite = false;
    await this.complete();
    await this.keeper.save(this.item);
  }

  /** After this, a crash cannot hide that the node may have sent its write. */
  saveSending(node: string): Awaitable<void> {
    const claimed = this.keeper.claim ? this.keeper.claim(this.item, node) : false;
    return claimed === false ? this.save() : claimed;
  }
}
