import { randomUUID } from 'node:crypto';
import type { Keeper, Keepers } from '../../../keepers/kinds';
import { NO_STATE, type StateContent } from '../../../keepers/pipeline-state';
import type { RunState } from '../../../protocol/state';
import type { Store } from '../../../platform/store/store';
import { checkStateSize } from '../../../platform/values/check';
import type { Awaitable, JsonObject, List } from '../../../platform/values/value';

/** Reads and commits one pipeline's state. The values lie in Temporal itself, and the carried items in the store. */
export class StateKeeper {
  private readonly keeper: Keeper<'state'>;

  /** A `part` is one more such set of values, which the engine keeps for itself beside the pipeline's own. */
  constructor(
    keepers: Keepers,
    private readonly store: Store,
    keptUnder: string,
    ...part: ['memory' | 'unfinished'] | []
  ) {
    this.keeper = keepers.get('state', keptUnder, ...part);
  }

  /** `change` is called again if another got in between. It gives undefined to leave the values as they are. */
  async update(change: (values: JsonObject) => Awaitable<JsonObject | undefined>): Promise<void> {
    for (;;) {
      const state = await this.read();
      const values = await change(state.values);
      if (!values || (await this.commit(randomUUID(), { ...state, values }))) return;
    }
  }

  async read(): Promise<RunState> {
    const { store } = this;
    const { head, values, carried } = (await this.keeper.ask(null)) ?? NO_STATE;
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
    return this.keeper.send({ id, after: head, ...packed });
  }
}
