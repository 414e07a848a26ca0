import path from 'node:path';
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { createActivities } from '../../../activities';
import type { DataflowServices } from '../../../formats/dataflow/durable/services';
import type { Target } from '../target';
import { guestServices } from './guest';
import { Origins } from './origins';
import { proofOf } from './proof';

type Activities = Record<string, (...args: never[]) => Promise<unknown>>;

/**
 * The embedded server has no login, so its workers have two sets of activities: one for the workflows of the home's
 * owner, and one for all others. Who asks decides, and not what an argument says, since that can be copied.
 */
export function activitiesByOrigin(
  services: DataflowServices,
  client: Client,
  { home, owner }: Pick<Target, 'home' | 'owner'>,
): { activities: Activities; close(): Promise<void> } {
  const origins = new Origins(client, owner!, path.join(home, 'proofs'));
  const guest = guestServices(services, path.join(home, 'guest-values'));
  const forGuests: Activities = createActivities(guest);
  const forOwner: Activities = createActivities({
    ...services,
    vouchFor: (id, argument) => proofOf(owner, 'workflow', id, argument),
  });
  const activities: Activities = {};
  for (const name of Object.keys(forOwner)) {
    activities[name] = async (...args) => {
      const isOwners = await origins.isOwners(Context.current().info.workflowExecution);
      return (isOwners ? forOwner : forGuests)[name](...args);
    };
  }
  return { activities, close: () => guest.environment.close() };
}
