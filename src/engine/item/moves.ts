// An inner loop's source is read anew each time, and a line may have been dropped from it or added. The items after
// that line are the same ones in other places, and must keep their records and their idempotency keys.

import { isDeepStrictEqual } from 'node:util';
import { materialize } from '../../platform/values/collection';
import { PastReader, SourceReader } from '../log/source-reader';
import type { Source } from '../loop/loop-record';
import type { LoopNode } from '../plan';
import type { Item, Scope } from '../run';
import type { Job } from './job';
import { Identities } from './memory/identity';

/** By an item's old index: its new one, or null if it is gone. Those that have stayed are left out. */
export type Moves = Map<number, number | null>;

export function placeOf(moves: Moves, index: number): number | null {
  return moves.has(index) ? moves.get(index)! : index;
}

export async function haveSameValue(a: Item | undefined, b: Item | undefined): Promise<boolean> {
  return (
    !!a && !!b && a.key === b.key && isDeepStrictEqual(await materialize(a.value), await materialize(b.value))
  );
}

/** Items are known by their `itemKey`, or else by their value. */
export async function findMoves(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  old: Source,
  fresh: Source,
): Promise<Moves> {
  const [before, after] = [new SourceReader(old), new SourceReader(fresh)];
  const identities = new Identities(job, loop, scope, fresh.items.length);
  const idOf = async (item: Item | undefined): Promise<string | undefined> =>
    item && (await identities.of(item))?.id;
  const left = new Map<string | undefined, number[]>();
  const arrived: [index: number, id: string | undefined][] = [];
  for (let index = 0; index < Math.max(old.items.length, fresh.items.length); index++) {
    const [was, is] = [await before.at(index), await after.at(index)];
    if (await haveSameValue(was, is)) continue;
    const [oldId, id] = [await idOf(was), await idOf(is)];
    if (id !== undefined && id === oldId) continue;
    if (was) (left.get(oldId) ?? left.set(oldId, []).get(oldId)!).push(index);
    if (is) arrived.push([index, id]);
  }

  const moves: Moves = new Map();
  const free: number[] = [];
  for (const [index, id] of arrived) {
    const from = id === undefined ? undefined : left.get(id)?.shift();
    if (from === undefined) free.push(index);
    else moves.set(from, index);
  }
  // The rest may be the same items with other values, so their steps must still be heard. Only a retry corrects a key.
  const areGone = identities.hasKeys && !job.manifest.repair;
  const unmatched = moves.size || areGone ? [...left.values()].flat().sort((a, b) => a - b) : [];
  unmatched.forEach((from, at) => moves.set(from, areGone ? null : (free[at] ?? null)));
  return moves;
}

/** Gives each item of the fresh source the number that its keys are made of, which no other item has had. */
export async function numberItems(
  job: Job,
  old: Source,
  total: number,
  moves: Moves,
): Promise<Pick<Source, 'past' | 'numbered'>> {
  if (!moves.size && !old.past && total >= old.items.length) return {};
  const pasts = new PastReader(old);
  const numbers: number[] = [];
  for (let index = 0; index < old.items.length; index++) {
    const number = (await pasts.at(index))?.origin?.[1] ?? index;
    const place = placeOf(moves, index);
    if (place !== null) numbers[place] = number;
  }
  const { lineage } = job.manifest;
  let numbered = old.numbered ?? old.items.length;
  const page = Array.from({ length: total }, (_, index) => ({
    origin: [lineage, numbers[index] ?? numbered++],
  }));
  return { past: await job.services.store.collect([page]), numbered };
}
