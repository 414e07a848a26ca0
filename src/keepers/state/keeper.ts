import type { Keepers } from '../kinds';
import { NO_STATE, type StateContent } from '../pipeline-state';
import type { RunState } from '../../protocol/state';
import type { Store } from '../../platform/store/store';
import { checkStateSize } from '../../platform/values/check';
import type { JsonObject, List } from '../../platform/values/value';

/** Reads and commits one pipeline's state. The values lie in Temporal itself, and the carried items in the store. */
export class StateKeeper {
  constructor(
    private readonly keepers: Keepers,
    private readonly store: Store,
    private readonly pipeline: string,
  ) {}

  async read(): Promise<RunState> {
    const { store } = this;
    const { head, values, carried } = (await this.keepers.get('state', this.pipeline).ask(null)) ?? NO_STATE;
    const lists: RunState['carried'] = {};
    for (const [loop, items] of Object.entries(carried)) lists[loop] = await store.unpack<List>(items);
    return { head, values: await store.unpack<JsonObject>(values), carried: lists };
  }

  /** False if `head` is no longer the latest commit. It is safe to repeat under one `id`. */
  async commit(id: string, { head, values, carried }: RunState): Promise<boolean> {
    const { store } = this;
    const packed: StateContent = { values: await store.pack(checkStateSize(values), Infinity), carried: {} };
    for (const [loop, items] of Object.entries(carried))
      if (items.length) packed.carried[loop] = await store.pack(items, 0);
    return this.keepers.get('state', this.pipeline).send({ id, after: head, ...packed });
  }
}
