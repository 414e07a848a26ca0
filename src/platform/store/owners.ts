import type { Driver } from './driver';

// Pruning asks one Temporal namespace what is needed, so it must know whether others use the store too.
// Each namespace's workers leave a mark, whose key is its UUID after a run of zeros that no hash has.

const PREFIX = '0'.repeat(32);

/** `description` is for people: it is shown when a prune is refused. */
export function markOwner(driver: Driver, namespaceId: string, description: string): Promise<void> {
  return driver.put(ownerKey(namespaceId), Buffer.from(description));
}

export function ownerKey(namespaceId: string): string {
  return PREFIX + namespaceId.replaceAll('-', '');
}

export function isOwnerKey(key: string): boolean {
  return key.startsWith(PREFIX);
}
