import { CancelledFailure } from '@temporalio/common';
import { Archive, DataflowRegistry, dataflowActivities } from './dataflow-activities';
import { foreignActivities } from './foreign-activities';
import { lookUpActivities } from './foreign-look-ups';
import { itemActivities } from './item-activities';
import { Jobs } from '../engine/item/job';
import { loopActivities } from './loop-activities';
import { nodeActivities } from './node-activities';
import { runActivities } from './run-activities';
import type { DataflowServices } from '../formats/dataflow/durable/services';
import { engineFailure } from './failures';
import { salvageActivities } from './salvage-activities';

export type Activities = ReturnType<typeof allActivities>;

function allActivities(services: DataflowServices) {
  const archive = new Archive(services.store);
  const jobs = new Jobs({ ...services, registry: new DataflowRegistry(services, archive) });
  return {
    ...runActivities(services),
    ...nodeActivities(jobs),
    ...loopActivities(jobs),
    ...itemActivities(jobs),
    ...foreignActivities(jobs, services.store),
    ...lookUpActivities(),
    ...salvageActivities(jobs),
    ...dataflowActivities(services, archive),
  };
}

export function createActivities(services: DataflowServices): Activities {
  const activities = Object.entries<(...args: never[]) => Promise<unknown>>(allActivities(services));
  const rethrow = (error: unknown): never => {
    throw error instanceof CancelledFailure
      ? error
      : engineFailure(error, (text) => services.secrets.hideText(text));
  };
  return Object.fromEntries(
    activities.map(([name, activity]) => [name, (...args: never[]) => activity(...args).catch(rethrow)]),
  ) as unknown as Activities;
}
