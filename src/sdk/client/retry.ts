import type { Registry } from '../../nodes/registry';
import type { Request } from '../../protocol/pipeline';
import type { RunRecord } from '../runs/history/record';
import { stateForRetry } from '../../keepers/state/retry';
import { textOf } from './source';
import type { RetryOptions } from '../runs/types';
import type { Json } from '../../platform/values/value';
import { planOf } from './validate';
import { chooseItems } from '../runs/repair/choice';
import { correctItems } from '../runs/repair/corrections';
import { pastOf } from '../runs/repair/past';
import { planRepair } from '../runs/repair/plan';
import { refusal } from '../runs/repair/refusal';
import type { Plan } from '../../engine/plan';

export function* retryIds(id: string, isRetry: boolean): Generator<string, never> {
  const [, stem = id, number = '0'] = (isRetry && /^(.*)-retry-(\d+)$/s.exec(id)) || [];
  for (let next = Number(number) + 1; ; next++) yield `${stem}-retry-${next}`;
}

/** The id of the run that repairs this one, if there is one. */
export async function retryOf(
  id: string,
  isRetry: boolean,
  find: (id: string) => Promise<RunRecord | undefined>,
): Promise<string | undefined> {
  for (const other of retryIds(id, isRetry)) {
    const taken = await find(other);
    if (!taken) return undefined;
    const manifest = await taken.manifest();
    if (manifest ? manifest.repair?.of === id : !taken.history.endedAt) return other;
  }
}

/** A run's line of retries. */
export interface Line {
  named: RunRecord;
  /** Only this one knows all that has succeeded. */
  latest: RunRecord;
  nextId: string;
  /** All its runs that Temporal still has, the latest first. */
  rounds(): AsyncIterable<RunRecord>;
}

/** The ids follow from each other, so that Temporal itself refuses a second retry of the same run. */
export async function lineOf(
  first: RunRecord,
  find: (id: string) => Promise<RunRecord | undefined>,
): Promise<Line> {
  const ids = retryIds(first.id, (await first.manifest())?.repair !== undefined);
  for (let latest = first; ;) {
    const nextId = ids.next().value;
    const taken = await find(nextId);
    if (!taken) return { named: first, latest, nextId, rounds: () => roundsBack(latest, find) };
    const manifest = await taken.manifest();
    if (!manifest && !taken.history.endedAt)
      throw refusal(first.id, `its retry "${nextId}" is waiting for a worker.`);
    if (manifest?.lineage === (await first.manifest())?.lineage) latest = taken;
  }
}

async function* roundsBack(
  latest: RunRecord,
  find: (id: string) => Promise<RunRecord | undefined>,
): AsyncIterable<RunRecord> {
  for (let round: RunRecord | undefined = latest; round;) {
    yield round;
    const repaired: string | undefined = (await round.manifest())?.repair?.of;
    round = repaired === undefined ? undefined : await find(repaired);
  }
}

/** What to start so as to repair a run. */
export async function repairRequest(
  record: RunRecord,
  registry: Registry,
  options: RetryOptions,
  fromFile: Record<string, Json> = {},
): Promise<Request & { pipeline: string; name: string; plan: Plan }> {
  const { pipeline, setItems = {} } = options;
  const past = await pastOf(record);
  const { input, limit, again, earlier, pipeline: given } = past.manifest;
  const { environment, defaultRepeat = 'always' } = past.manifest.plan;
  const source = pipeline
    ? textOf(pipeline)
    : { text: typeof given === 'string' ? given : JSON.stringify(given) };
  const plan = planOf(source, registry, { environment, defaultRepeat });
  await chooseItems(record.store, past, options);
  const repair = planRepair(past, plan, registry, options);
  const hasCommitted = record.history.recorded?.report.stateCommitted === true;
  const repaired = {
    manifest: past.manifest,
    hasCommitted,
    runOf: (name: string) => past.nodes.get(name)?.run,
  };
  repair.state = await stateForRetry(repaired, plan, Object.keys(repair.reused));
  await correctItems(record.store, past, [fromFile, setItems].flatMap(Object.entries<Json>));
  for (const [name, { loop }] of past.nodes) {
    if (loop?.repair.values && !repair.loops[name])
      throw refusal(record.id, `"${name}" does not go on from its items, so they cannot be corrected.`);
  }
  return {
    name: plan.outline.name,
    plan,
    pipeline: source.text,
    input,
    limit,
    env: environment,
    again,
    repair,
    earlier,
  };
}
