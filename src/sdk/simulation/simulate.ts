import { randomUUID } from 'node:crypto';
import { Job } from '../../engine/item/job';
import { secretsReadBy } from '../../engine/item/needed-secrets';
import { readyPlan } from '../../engine/item/ready-plan';
import { Secrets } from '../../engine/item/secrets';
import type { Services } from '../../engine/item/services';
import { entryPages } from '../../engine/log/results';
import { acceptInput } from '../../language/schemas/input';
import { Environment } from '../../nodes/environment';
import { loadPlugins } from '../../nodes/plugins';
import { Registry } from '../../nodes/registry';
import { Store } from '../../platform/store/store';
import { withTime } from '../../platform/system/time';
import { FanfoldError } from '../../platform/values/errors';
import type { JsonObject, Value, ValueObject } from '../../platform/values/value';
import type { Manifest } from '../../protocol/pipeline';
import { newRunId } from '../client/ids';
import { textOf } from '../client/source';
import { holdsDataflow, planOf } from '../client/validate';
import { requestsIn } from '../runs/requests';
import type { PipelineSource, RunReport } from '../runs/types';
import { runHere } from './host';
import { JumpingTime } from './jumping-time';
import { MemoryDriver, MemoryKeepers } from './memory';
import { Mocks, plain } from './mocks';
import type { SimulateOptions, Simulation } from './types';

/**
 * Runs a pipeline in this process, with `mocks` for its calls. It needs no server, touches no network and no file, and
 * jumps over waits. It throws, with the `findings`, if the pipeline is not enabled.
 */
export async function simulate(pipeline: PipelineSource, options: SimulateOptions = {}): Promise<Simulation> {
  const { input, env, mocks = {}, plugins = [], secrets, state } = options;
  for (const [node, mock] of Object.entries(mocks))
    if (typeof mock !== 'function')
      throw new FanfoldError('USAGE', `The mock of "${node}" must be a function.`);
  if (holdsDataflow(pipeline))
    throw new FanfoldError('USAGE', 'simulate takes a pipeline, and not dataflow workflows.');

  const registry = new Registry((await loadPlugins(plugins)).nodes);
  const source = textOf(pipeline);
  const plan = planOf(source, registry, { environment: env });
  readyPlan(plan, registry);

  const time = new JumpingTime();
  const transport = new Mocks(mocks, time);
  // A secret may be wanted as a URL, and whatever else it is wanted as can be any text.
  const madeUp = secretsReadBy(plan).map((name) => [name, `https://secret.invalid/${name}`] as const);
  const services: Services = {
    store: new Store(new MemoryDriver(), { derivedPages: entryPages }),
    registry,
    transport,
    environment: new Environment({ root: process.cwd(), keepers: new MemoryKeepers() }),
    secrets: new Secrets(new Map([...madeUp, ...Object.entries(secrets ?? {})])),
    log() {},
    isOpen: async () => false,
    isSearchable: async () => false,
    shutdown: new AbortController().signal,
    chunkMs: Infinity,
  };
  const execution = randomUUID();
  const manifest: Manifest = {
    id: newRunId(plan.outline.name),
    execution,
    lineage: execution,
    startedAt: new Date(time.now()).toISOString(),
    pipeline: source.text,
    plan,
    input: await acceptInput(plan.inputSchema, input),
    state: plan.outline.hasState && { head: null, values: { ...plan.firstState, ...state }, carried: {} },
  };
  try {
    const report = await withTime(time, () => wholeReport(new Job(services, manifest)));
    report.durationMs = time.now() - Date.parse(manifest.startedAt);
    return { report, requests: transport.requests };
  } finally {
    time.close();
    await services.environment.close();
  }
}

async function wholeReport(job: Job): Promise<RunReport> {
  const { report, runs } = await runHere(job);
  for (const [node, run] of runs)
    for (const [name, request] of requestsIn(node, run)) report.nodes[name].request = request as ValueObject;
  const { startedAt, plan } = job.manifest;
  const whole = { ...report, startedAt, environment: plan.environment };
  return (await plain(whole as unknown as Value)) as JsonObject & RunReport;
}
