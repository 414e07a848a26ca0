import { openTarget } from '../../platform/hosting/target';
import type { Client, ConnectOptions } from './client';

/** A server takes about as long to start as Temporal's client and worker take to load, so both go on at once. */
export async function openClient(options: ConnectOptions, willRun: boolean): Promise<Client> {
  const target = await openTarget(options, async () => {
    await import('./client.js');
    if (willRun) await import('../../platform/hosting/worker/embedded.js');
  });
  const { Client } = await import('./client.js');
  return Client.open(target, options);
}
