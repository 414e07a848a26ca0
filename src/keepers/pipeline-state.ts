import type { Packed } from '../platform/values/packed';
import type { JsonObject, List } from '../platform/values/value';
import type { Kept } from './kept';

/** A commit is repeated only when its answer was lost, so it is among the latest. */
const REMEMBERED_COMMITS = 200;

/** What a pipeline keeps between runs. */
export interface StateContent {
  values: Packed<JsonObject>;
  /** By loop: the items that failed, in the store. */
  carried: Record<string, Packed<List>>;
}

export interface StateView extends StateContent {
  /** The id of the commit that made it so. Null before the first. */
  head: string | null;
}

export interface StateCommit extends StateContent {
  /** The same id again is the same commit. */
  id: string;
  /** It is refused unless this is still the head. */
  after: string | null;
}

interface Checkpoint extends StateContent {
  version: 1;
  /** The ids of the latest commits, the head last. */
  commits: string[];
}

export const NO_STATE: StateView = { head: null, values: {}, carried: {} };

/** The state of one pipeline. Its one operation is compare-and-set. */
export class PipelineState implements Kept {
  constructor(private state: Checkpoint = { version: 1, commits: [], values: {}, carried: {} }) {}

  /** Whether it is committed. */
  apply({ id, after, values, carried }: StateCommit): boolean {
    const { commits } = this.state;
    if (commits.includes(id)) return true;
    if (after !== this.answer().head) return false;
    this.state = { version: 1, commits: [...commits, id].slice(-REMEMBERED_COMMITS), values, carried };
    return true;
  }

  answer(): StateView {
    const { commits, values, carried } = this.state;
    return { head: commits.at(-1) ?? null, values, carried };
  }

  checkpoint(): Checkpoint {
    return this.state;
  }
}
