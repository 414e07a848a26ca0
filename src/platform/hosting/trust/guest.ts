import { existsSync } from 'node:fs';
import fs from 'node:fs/promises';
import path from 'node:path';
import { KeptAccumulators } from '../../../engine/item/accumulators';
import { Secrets } from '../../../engine/item/secrets';
import { entryPages } from '../../../engine/log/results';
import type { DataflowServices } from '../../../formats/dataflow/durable/services';
import { Connectors } from '../../../formats/dataflow/integrations/connectors';
import type { NodeDefinition } from '../../../nodes/define';
import { Environment, type Resource } from '../../../nodes/environment';
import { Registry } from '../../../nodes/registry';
import { isKey, type Driver } from '../../store/driver';
import { Store } from '../../store/store';
import { FanfoldError } from '../../values/errors';

function refuse(what: string): never {
  throw new FanfoldError(
    'UNTRUSTED',
    `this run was not started with the home's token, so it gets no ${what}. Start it with Fanfold's command or SDK, or give "fanfold dev" --trust-local`,
    { noEffect: true },
  );
}

/**
 * What a worker gives the runs that its owner did not start. The caller must close their `environment`.
 * `folder` has a file for each stored value that such a run wrote.
 */
export function guestServices(owners: DataflowServices, folder: string): DataflowServices {
  const { driver, codec, onOutage } = owners.store.objects;
  const store = new Store(ownValuesOnly(driver, folder), { codec, onOutage, derivedPages: entryPages });
  const { keepers, allowedHosts } = owners.environment;
  const accumulators = new KeptAccumulators(keepers, store);
  const environment = new GuestEnvironment({ root: '', trials: '', allowedHosts, keepers, accumulators });
  const builtIn = new Registry().all();
  const plugged = owners.registry.all().filter((node) => !builtIn.includes(node));
  return {
    ...owners,
    store,
    environment: Object.defineProperty(environment, 'root', { get: () => refuse('files') }),
    secrets: new NoSecrets(new Map()),
    registry: new Registry(plugged.map(withheld)),
    handlers: Object.fromEntries(Object.keys(owners.handlers).map((name) => [name, noPlugins])),
    connectors: new NoConnectors(),
    vouchFor: undefined,
  };
}

const noPlugins = (): never => refuse('plugins');

function withheld(node: NodeDefinition): NodeDefinition {
  if ('batch' in node) return { ...node, batch: { ...node.batch, commit: noPlugins } };
  return { ...node, run: noPlugins, runBulk: node.runBulk && noPlugins };
}

class NoSecrets extends Secrets {
  override get = (): never => refuse('secrets');
  /** No wait would get it one, so the node that needs one fails. */
  override lacking = (): string[] => [];
  override only = (): Secrets => this;
}

class NoConnectors extends Connectors {
  override http = (): never => refuse('connectors');
  override kafka = (): never => refuse('connectors');
}

class GuestEnvironment extends Environment {
  /** PostgreSQL's driver logs in as the worker's user, with `PGPASSWORD`, `.pgpass` or any key file that a URL names. */
  override shared<T>(key: string, resource: Resource<T>): Promise<T> {
    return key.startsWith('sql ') ? refuse('databases') : super.shared(key, resource);
  }
}

/** Histories show the keys of the owner's stored values, which hold whole files, and of the owner's manifests. */
function ownValuesOnly(driver: Driver, folder: string): Driver {
  const isOwn = (key: string): boolean => isKey(key) && existsSync(path.join(folder, key));
  return {
    location: driver.location,
    async put(key, content) {
      await driver.put(key, content);
      await fs.mkdir(folder, { recursive: true });
      await fs.writeFile(path.join(folder, key), '');
    },
    get: async (key) => (isOwn(key) ? driver.get(key) : undefined),
    stat: async (key) => (isOwn(key) ? driver.stat(key) : undefined),
    list: () => refuse('list of the store'),
    delete: () => refuse('leave to delete from the store'),
    close() {},
  };
}
