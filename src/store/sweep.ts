import type { Driver } from './driver';

export interface Swept {
  deleted: number;
  deletedBytes: number;
  kept: number;
}

/** All that may be a key in some text. */
export function keysIn(text: string): string[] {
  return text.match(/(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])/g) ?? [];
}

/** Deletes the objects written before a time that neither the roots nor any younger object lead to. */
export async function sweep(
  driver: Driver,
  roots: Iterable<string>,
  { before, dryRun }: { before: number; dryRun?: boolean },
): Promise<Swept> {
  const unreached = new Set<string>();
  const reached: string[] = [];
  for await (const { key, modifiedAt } of driver.list()) {
    if (modifiedAt.getTime() < before) unreached.add(key);
    else reached.push(key);
  }
  const total = unreached.size + reached.length;
  const reach = (keys: Iterable<string>): void => {
    for (const key of keys) if (unreached.delete(key)) reached.push(key);
  };
  reach(roots);
  while (reached.length && unreached.size)
    reach(keysIn((await driver.get(reached.pop()!))?.toString('latin1') ?? ''));

  const swept = { deleted: 0, deletedBytes: 0 };
  for (const key of unreached) {
    // A run that has begun meanwhile may have stored the same content again.
    const object = await driver.stat(key);
    if (!object || object.modifiedAt.getTime() >= before) continue;
    if (!dryRun) await driver.delete(key);
    swept.deleted++;
    swept.deletedBytes += object.bytes;
  }
  return { ...swept, kept: total - swept.deleted };
}
