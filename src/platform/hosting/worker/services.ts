import { WorkflowNotFoundError } from '@temporalio/client';
import { stat } from 'node:fs/promises';
import path from 'node:path';
import type { Client } from '@temporalio/client';
import type { Runtime } from '@temporalio/worker';
import type { Keepers } from '../../../keepers/kinds';
import { KeptAccumulators } from '../../../engine/item/accumulators';
import { Secrets } from '../../../engine/item/secrets';
import type { DataflowServices } from '../../../formats/dataflow/durable/services';
import { readConnectors } from '../../../formats/dataflow';
import type { Log } from '../logging';
import type { Target } from '../target';
import { Environment, type EnvironmentOptions } from '../../../nodes/environment';
import { loadPlugins } from '../../../nodes/plugins';
import { Registry } from '../../../nodes/registry';
import { ITEMS_METRIC } from '../../../protocol/loop';
import { SEARCH_ATTRIBUTES } from '../../../protocol/pipeline';
import type { Store } from '../../store/store';
import { FanfoldError } from '../../values/errors';
import type { ExecutionOptions } from './options';
import { persistently } from '../../system/outage';

const CHUNK_MS = 30_000;

/** The services that come from the user's options, and so are checked before anything is opened. */
type Settings = Pick<
  DataflowServices,
  'registry' | 'handlers' | 'connectors' | 'secrets' | 'chunkMs' | 'lostAfterMs'
> & {
  bounds: EnvironmentOptions;
};

/** What the worker has opened. */
interface Parts {
  target: Target;
  runtime: Runtime;
  client: Client;
  store: Store;
  log: Log;
  shutdown: AbortSignal;
  keepers: Keepers;
}

export async function readSettings(options: ExecutionOptions): Promise<Settings> {
  const { nodes, handlers } = await loadPlugins(options.plugins ?? []);
  return {
    handlers,
    connectors: await readConnectors(options.connectors),
    registry: new Registry(nodes),
    bounds: await boundsOf(options),
    secrets: Secrets.fromEnvironment(process.env, options.secrets),
    lostAfterMs: options.lostAfterMs ?? (Number(process.env.FANFOLD_LOST_AFTER_MS) || undefined),
    chunkMs: options.chunkMs ?? (Number(process.env.FANFOLD_CHUNK_MS) || CHUNK_MS),
  };
}

/** The caller must close their `environment`. */
export function createServices({ bounds, ...settings }: Settings, parts: Parts): DataflowServices {
  const { target, runtime, client, store, log, shutdown, keepers } = parts;
  const accumulators = new KeptAccumulators(keepers, store);
  const environment = new Environment({
    ...bounds,
    trials: path.join(target.home, 'trials'),
    accumulators,
    keepers,
  });
  return {
    ...settings,
    store,
    environment,
    log,
    shutdown,
    countItem: itemCounter(runtime, target),
    isOpen: (run) => isOpen(client, run),
    isSearchable: () => hasSearchAttributes(client),
  };
}

async function boundsOf(options: ExecutionOptions): Promise<EnvironmentOptions> {
  const root = path.resolve(options.root ?? '.');
  if (!(await stat(root).catch(() => undefined))?.isDirectory()) {
    throw new FanfoldError('USAGE', `The root ${root} is not a folder.`);
  }
  const listed = (name: string): string[] | undefined => process.env[name]?.match(/[^\s,]+/g) ?? undefined;
  return {
    root,
    allowedHosts: options.allowedHosts ?? listed('FANFOLD_ALLOWED_HOSTS'),
    allowedBuckets: options.allowedBuckets ?? listed('FANFOLD_ALLOWED_BUCKETS'),
  };
}

function isOpen(client: Client, { id, execution }: { id: string; execution: string }): Promise<boolean> {
  return persistently(() => client.workflow.getHandle(id, execution).describe()).then(
    ({ closeTime }) => !closeTime,
    (error: unknown) => (error instanceof WorkflowNotFoundError ? false : Promise.reject(error as Error)),
  );
}

/** Asks by a query, since listing the attributes takes an operator's rights. */
function hasSearchAttributes(client: Client): Promise<boolean> {
  const query = Object.values(SEARCH_ATTRIBUTES).map((name) => `${name} = ""`);
  return client.workflow.count(query.join(' AND ')).then(
    () => true,
    () => false,
  );
}

/** The labels are those that Temporal gives the same counter in a workflow. */
function itemCounter(
  { metricMeter }: Runtime,
  { namespace, taskQueue }: Target,
): DataflowServices['countItem'] {
  const counter = metricMeter
    .createCounter(ITEMS_METRIC)
    .withTags({ namespace, taskQueue, workflowType: 'runLoop' });
  return (loop, failed) => counter.add(1, { loop, status: failed ? 'failed' : 'completed' });
}
