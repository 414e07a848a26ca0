// After a crash it must be known which writes may have been sent. A record ahead of each would cost a round trip to
// the server. So for an item's first write, a lane's checkpoint only claims the items that may send it before the next.

import { orderOf } from '../graph';
import { type LoopNode, type StepNode, hasWrites } from '../plan';
import type { Group, Item } from '../run';
import { type Range, toRanges } from './ranges';

export interface Claim {
  node: string;
  ranges: Range[];
  /** The bulk request that they share. */
  group?: Group;
}

/** The node whose writes a loop claims: its first that does more than compute, if that is a write. */
export function claimedNodeOf({ body }: LoopNode): StepNode | undefined {
  const first = orderOf(body)
    .map((position) => body[position])
    .find((node) => node.kind !== 'step' || !node.quick);
  return first?.kind === 'step' && !first.once && hasWrites({ ...first, undo: undefined })
    ? first
    : undefined;
}

/** Whether a claim says all that a record would: the item has done nothing else, and its request reads no time. */
export function fitsClaim({ revision, steps = {} }: Item, node: string): boolean {
  for (const name in steps) if (name !== node) return false;
  return revision === undefined && steps[node].now === undefined && !steps[node].execution;
}

/** An item that has a record needs no claim, since from then on each of its writes is recorded ahead. */
export function claimsOn({ name: node, bulk }: StepNode, items: Item[]): Claim[] {
  const bare = items.filter(({ revision }) => revision === undefined);
  if (!bulk) return [{ node, ranges: toRanges(bare.map(({ index }) => index)) }];
  const groups = new Map<Group, number[]>();
  for (const { index, steps } of bare) {
    const group = steps?.[node]?.group;
    if (group) (groups.get(group) ?? groups.set(group, []).get(group)!).push(index);
  }
  return [...groups].map(([group, indexes]) => ({ node, ranges: toRanges(indexes), group }));
}

/** The items of a lane that was lost, with the steps that its claims stand for. */
export function* claimedItems(claims: Claim[] = []): Generator<Item> {
  for (const { node, ranges, group } of claims) {
    for (const [from, to] of ranges) {
      for (let index = from; index < to; index++)
        yield {
          index,
          value: null,
          hasBegun: true,
          steps: { [node]: { state: 'sent', kind: 'write', group } },
        };
    }
  }
}
