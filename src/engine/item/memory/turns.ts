import type { Keepers } from '../../../keepers/kinds';
import { StateKeeper } from './state-keeper';
import type { Store } from '../../../platform/store/store';
import type { Awaitable, JsonObject } from '../../../platform/values/value';
import type { Manifest } from '../../../protocol/pipeline';

/** The run whose turn it is at a loop. A retry has the lineage of the run that it repairs. */
export type Holder = Pick<Manifest, 'id' | 'execution' | 'lineage'>;

export interface LoopMemory {
  table?: string;
  /** The run that last wrote it. */
  writer?: Holder;
  holder?: Holder;
}

/** By loop. */
export type Memories = Record<string, LoopMemory>;

/** Where a pipeline's memories lie in the store, and whose turn it is at each. */
export class MemoryKeeper {
  private readonly keeper: StateKeeper;

  constructor(keepers: Keepers, store: Store, keptUnder: string) {
    this.keeper = new StateKeeper(keepers, store, keptUnder, 'memory');
  }

  async read(): Promise<Memories> {
    return (await this.keeper.read()).values as Memories;
  }

  /** `change` is called again if another got in between. It gives undefined to leave things as they are. */
  update(change: (memories: Memories) => Awaitable<Memories | undefined>): Promise<void> {
    return this.keeper.update((values) => change(values as Memories) as Awaitable<JsonObject | undefined>);
  }
}

/** Why a retry cannot go on from its run's own record of a loop's items, if it cannot. */
export function obstacleToRetry(
  loop: string,
  { writer, holder }: LoopMemory = {},
  lineage: string,
): string | undefined {
  const latest = holder ?? writer;
  if (!latest || latest.lineage === lineage) return undefined;
  return `the run ${latest.id} has gone on from what "${loop}" remembers. Retry that one, or run the pipeline again`;
}
