import { Archive, DataflowRegistry, dataflowActivities } from '../../../src/activities/dataflow-activities';
import { DirectHost } from '../../../src/engine/item/host';
import { Holds } from '../../../src/engine/loop/admission';
import { Interrupt } from '../../../src/engine/item/interrupt';
import { Jobs } from '../../../src/engine/item/job';
import { Secrets } from '../../../src/engine/item/secrets';
import { readConnectors, type Handler } from '../../../src/formats/dataflow';
import { Environment } from '../../../src/nodes/environment';
import { Registry } from '../../../src/nodes/registry';
import { packRun } from '../../../src/activities/pack-run';
import { entryPages } from '../../../src/engine/log/results';
import { Store } from '../../../src/platform/store/store';
import { materialize } from '../../../src/platform/values/collection';

export interface Options {
  handlers?: Record<string, Handler>;
  connectors?: any;
  secrets?: Record<string, string>;
  allowedHosts?: string[];
  /** Every activity runs as on a new worker, which knows only what is in the store. */
  forgetful?: boolean;
  [setting: string]: unknown;
}

const overTheWire = (value: unknown) => JSON.parse(JSON.stringify(value ?? null));

/** Does what `runDataflow` does, with the real activities and the engine's direct host in place of Temporal. */
export async function run(workflows: unknown, options: Options = {}) {
  const { handlers = {}, connectors, secrets = {}, allowedHosts, forgetful, ...settings } = options;
  const objects = new Map<string, Buffer>();
  const driver: any = {
    put: async (key, content) => void objects.set(key, content),
    get: async (key) => objects.get(key),
  };
  const logs: string[] = [];
  const environment = new Environment({ root: '.', allowedHosts });
  const shared = {
    registry: new Registry(),
    handlers,
    connectors: await readConnectors(connectors),
    environment,
    secrets: new Secrets(new Map(Object.entries(secrets))),
    log: (level, line) => logs.push(`${level}: ${line}`),
    isSearchable: async () => false,
    shutdown: new AbortController().signal,
    chunkMs: 1000,
  };
  function newWorker() {
    const services = { ...shared, store: new Store(driver, { derivedPages: entryPages }) };
    const archive = new Archive(services.store);
    const jobs = new Jobs({ ...services, registry: new DataflowRegistry(services, archive) });
    return { ...dataflowActivities(services, archive), jobs, store: services.store };
  }
  const first = newWorker();
  const worker = () => (forgetful ? newWorker() : first);

  try {
    const start = { id: 'run', execution: 'execution', startedAt: '2026-01-02T03:04:05.000Z' };
    let { turn } = await worker().loadDataflow(overTheWire({ workflows, ...settings }), start);
    let callouts = 0;
    while (!turn.done) {
      let called;
      if (turn.next) {
        callouts++;
        const { jobs, store } = worker();
        const host = new DirectHost({
          job: await jobs.get(turn.next.job),
          interrupt: new Interrupt(),
          holds: new Holds(),
        });
        called = await packRun(store, await host.run(turn.next.node, { outputs: {} }), 1024);
      }
      turn = await worker().advanceDataflow(turn, overTheWire(called), false);
    }
    const storedBytes = [...objects.values()].reduce((sum, content) => sum + content.length, 0);
    const packed = (await worker().reportDataflow('run', turn, null)).report;
    const report = overTheWire(await materialize(await worker().store.unpack(packed as any)));
    const { context, errors, audit_trail: audit } = report.message;
    const stored = () => Buffer.concat([...objects.values()]).toString();
    return { ...report, ...context, errors, audit, logs, callouts, storedBytes, stored };
  } finally {
    await environment.close();
  }
}

export const task = (id: string, name: string, input: unknown = {}, more = {}) => ({
  id,
  name: id,
  function: { name, input },
  ...more,
});
export const map = (id: string, mappings: unknown[], more = {}) => task(id, 'map', { mappings }, more);
/** A task that writes `true` to `data.<id>`. */
export const mark = (id: string, more = {}) => map(id, [{ path: `data.${id}`, logic: true }], more);
export const workflow = (tasks: unknown[], more = {}) => ({ id: 'w', name: 'w', tasks, ...more });
export const codes = ({ errors }) => errors.map(({ code }) => code);
export const range = (length: number) => Array.from({ length }, (_, index) => index);
export const withoutTimes = (value: unknown) =>
  JSON.parse(
    JSON.stringify(value, (key, member) =>
      /^(id|timestamp|started_at|duration_us)$/.test(key) ? undefined : member,
    ),
  );
