import { FanfoldError } from '../values/errors';
import type { Driver } from './driver';
import type { Objects } from './objects';
import { isOwnerKey, ownerKey } from './owners';

export interface Swept {
  deleted: number;
  deletedBytes: number;
  kept: number;
}

export interface SweepOptions {
  before: number;
  /** The namespace that the roots are from. */
  namespaceId: string;
  /** Goes on although other namespaces use the store, and forgets them. */
  takeOver?: boolean;
  dryRun?: boolean;
}

/** All that may be a key in some text. */
export function keysIn(text: string): string[] {
  return text.match(/(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])/g) ?? [];
}

/** Deletes the objects written before a time that neither the roots nor any younger object lead to. */
export async function sweep(
  objects: Objects,
  roots: Iterable<string>,
  { before, namespaceId, takeOver, dryRun }: SweepOptions,
): Promise<Swept> {
  const { driver } = objects;
  const unreached = new Set<string>();
  const reached: string[] = [];
  const otherOwners: string[] = [];
  for await (const { key, modifiedAt } of driver.list()) {
    if (key === ownerKey(namespaceId)) continue;
    if (isOwnerKey(key)) otherOwners.push(key);
    else if (modifiedAt.getTime() < before) unreached.add(key);
    else reached.push(key);
  }
  if (otherOwners.length && !takeOver) throw await sharedWith(driver, otherOwners);

  const total = unreached.size + reached.length;
  const reach = (keys: Iterable<string>): void => {
    for (const key of keys) if (unreached.delete(key)) reached.push(key);
  };
  reach(roots);
  while (reached.length && unreached.size)
    reach(keysIn((await objects.inspect(reached.pop()!))?.toString('latin1') ?? ''));
  // Whoever lacks the codec of a page may also have missed what leads to it. This throws if so.
  if (!objects.codec) for (const key of unreached) await objects.inspect(key);

  const swept = { deleted: 0, deletedBytes: 0 };
  for (const key of unreached) {
    // A run that has begun meanwhile may have stored the same content again.
    const object = await driver.stat(key);
    if (!object || object.modifiedAt.getTime() >= before) continue;
    if (!dryRun) await driver.delete(key);
    swept.deleted++;
    swept.deletedBytes += object.bytes;
  }
  if (!dryRun) for (const key of otherOwners) await driver.delete(key);
  return { ...swept, kept: total - swept.deleted };
}

async function sharedWith(driver: Driver, ownerKeys: string[]): Promise<FanfoldError> {
  const owners = await Promise.all(ownerKeys.map((key) => driver.get(key)));
  return new FanfoldError(
    'USAGE',
    `Nothing was deleted: the store at ${driver.location} has been used by ${owners.join(' and ')}, ` +
      'whose runs cannot be seen from here. Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and FANFOLD_STORE. ' +
      'If those runs are no longer needed, use --take-over.',
  );
}
