import type { Kind } from '../keepers/kinds';
import type { Packed } from '../platform/values/packed';
import type { Value } from '../platform/values/value';
import { childId } from './ids';

/** Takes a list of requests, and gives the answer to each. */
export const APPLY_UPDATE = 'add';
export const ANSWER_QUERY = 'answer';

/** How the workflow of a kept thing is started. Buffers came first, and have a workflow type to themselves. */
export function keeperWorkflow(
  taskQueue: string,
  kind: Kind,
  name: string[],
): { workflowType: string; workflowId: string; args: unknown[] } {
  return kind === 'accumulator'
    ? { workflowType: 'accumulate', workflowId: name.reduce(childId, taskQueue), args: [] }
    : { workflowType: 'keep', workflowId: name.reduce(childId, `${taskQueue}:${kind}`), args: [kind] };
}

export interface KeeperActivities {
  /** Puts values in the store, and gives one reference to them all. */
  sealValues(values: Packed<Value>[]): Promise<Packed<unknown>>;
}
