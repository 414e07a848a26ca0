// What keeps a new run, or a retry, from doing again what another run of the same job has done.

import { setTimeout as sleep } from 'node:timers/promises';
import { jobOf, earlierFrom, unasked } from '../../engine/item/memory/earlier';
import { type LoopMemory, MemoryKeeper, obstacleToRetry } from '../../engine/item/memory/turns';
import { hasWrites, type Plan, keptUnder } from '../../engine/plan';
import { itemsIn } from '../../engine/report';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { Manifest, Earlier, Repair } from '../../protocol/pipeline';
import type { RunRecord } from '../runs/history/record';
import { recentRuns } from '../runs/listing';
import { pastOf } from '../runs/repair/past';
import { refusal } from '../runs/repair/refusal';
import { reportOf } from '../runs/report';
import type { Session } from './session';
import type { RunHistory } from '../runs/history/run-history';

/** A run that ended short this long ago is taken for yesterday's job. */
const UNFINISHED_FOR_MS = 12 * 3_600_000;

const LOOK_EVERY_MS = 1000;

/** Finds a run. It is stranded if it is open and has no worker. */
export type Finder = (id: string) => Promise<{ record: RunRecord; isStranded: boolean } | undefined>;

const usage = (message: string): FanfoldError => new FanfoldError('USAGE', message);

function strandedRun(id: string, problem: string, ...more: string[]): FanfoldError {
  const ways = [`"fanfold resume ${id}" goes on with it`, `"fanfold stop ${id}" ends it`, ...more];
  return usage(`The run "${id}" ${problem}, and has no worker, so nothing was started. ${ways.join(', ')}.`);
}

/** The latest run of this job, if the new one is to continue it or must not repeat it. */
export async function earlierRun(
  session: Session,
  job: Pick<Manifest, 'plan' | 'input'>,
  continues: boolean,
  find: Finder,
): Promise<Earlier | undefined> {
  const { graph, isOneJob } = job.plan.outline;
  if (!continues && !graph.some((node) => node.kind === 'loop' && hasWrites(node))) return undefined;
  const wanted = await jobOf(job);
  /** The newest that failed before any item. Its nodes may have written all the same. */
  let withoutItems: RunRecord | undefined;
  for await (const [id, memo] of recentRuns(session)) {
    const latest = memo.job === wanted && !memo.dryRun && (await find(id));
    if (!latest) continue;
    const { record, isStranded } = latest;
    const { endedAt, begun } = record.history;
    if (!endedAt) {
      if (continues && !isStranded)
        throw usage(`The run "${id}" is still open, so it cannot be continued yet.`);
      if (!isStranded) return undefined;
      if (!graph.some(({ name, kind }) => kind === 'loop' && begun.has(name))) continue;
      throw strandedRun(id, 'of the same job is still open', '--again starts another all the same');
    }

    const { status, nodes, trial } = await reportOf(record);
    const items = itemsIn({ nodes });
    if (!items || (!items.succeeded && !items.failed && !items.interrupted && !items.skipped)) {
      if (status !== 'completed') withoutItems ??= record;
      continue;
    }
    const isUnfinished =
      trial ?? (status !== 'completed' && Date.now() - endedAt.getTime() < UNFINISHED_FOR_MS);
    // A pipeline with state finds its own way on.
    if (!continues && (!isUnfinished || isOneJob)) return undefined;
    return continues ? leftBy(record) : unasked(await leftBy(record), false);
  }
  if (!continues) return undefined;
  if (withoutItems) return leftBy(withoutItems);
  session.target.notify('No earlier run has this pipeline and input, so there is nothing to continue.');
}

async function leftBy(record: RunRecord): Promise<Earlier> {
  const past = await pastOf(record).catch((error: unknown) =>
    Promise.reject(
      usage(
        `It is not known what the latest run of this job did, and --again starts anew. ${messageOf(error)}`,
      ),
    ),
  );
  const trails = Object.fromEntries([...past.nodes].map(([name, { loop }]) => [name, loop]));
  return earlierFrom(past.manifest, trails, past.steps);
}

async function memoriesOf(session: Session, plan: Plan): Promise<[loop: string, LoopMemory][]> {
  const loops = plan.outline.graph.filter((node) => node.kind === 'loop' && node.policy.remember);
  if (!loops.length) return [];
  const memories = await new MemoryKeeper(await session.keepers(), session.store, keptUnder(plan)).read();
  return loops.map(({ name }) => [name, memories[name] ?? {}]);
}

/** On the embedded server nothing would ever end the wait for a run whose command has died. */
export async function checkTurns(session: Session, plan: Plan, find: Finder): Promise<void> {
  for (const [loop, { holder }] of session.target.server ? await memoriesOf(session, plan) : []) {
    if (holder && (await find(holder.id))?.isStranded)
      throw strandedRun(holder.id, `has its turn at "${loop}"`);
  }
}

/** A retry goes by its run's own record, which is out of date once another run has gone on from it. */
export async function checkNotOvertaken(
  session: Session,
  record: RunRecord,
  { loops }: Repair,
): Promise<void> {
  const { id, lineage, plan } = (await record.manifest())!;
  for (const [loop, memory] of await memoriesOf(session, plan)) {
    const obstacle = loops[loop] && obstacleToRetry(loop, memory, lineage);
    if (obstacle) throw refusal(id, `${obstacle}.`);
  }
  for await (const [other, { continues }] of recentRuns(session, record.history.startedAt)) {
    if (continues === lineage)
      throw refusal(id, `"${other}" has continued it. Retry that one: fanfold retry ${other}`);
  }
}

/** Says for which run one waits. If that one's command dies, it stops the wait, and gives the reason. */
export async function watchTurns(
  { target }: Session,
  run: { stop(): Promise<void> },
  history: RunHistory,
  find: Finder,
  signal: AbortSignal,
): Promise<FanfoldError | undefined> {
  for (let told: string | undefined; !signal.aborted;) {
    try {
      await sleep(LOOK_EVERY_MS, undefined, { signal, ref: false });
      const { compiled, waitsFor } = await history.update();
      if (compiled && !compiled.outline.graph.some((node) => node.kind === 'loop' && node.policy.remember))
        break;
      if (!waitsFor) continue;
      if (waitsFor !== told) target.notify(`Waiting for the run "${(told = waitsFor)}", whose turn it is.`);
      if (!target.server || !(await find(waitsFor))?.isStranded) continue;
      await run.stop();
      return strandedRun(waitsFor, 'has its turn');
    } catch {
      // Whoever waits for the run hears of a server that is away.
    }
  }
}
