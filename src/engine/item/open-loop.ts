import { time } from '../../platform/system/time';
import { firstCheckpoint } from '../loop/checkpoint';
import { conflictIn, withinWindow } from '../loop/limits';
import type { Source } from '../loop/loop-record';
import { hasWrites, limitsIn, type LoopLimits, type LoopNode, type SourceConfig } from '../plan';
import { itemsOf, type NodeRun, type Scope, type Step } from '../run';
import { limitsFrom, loopLimitsSchema, sourceConfigSchema } from '../../language/pipeline';
import { ALREADY_DONE, FanfoldError } from '../../platform/values/errors';
import type { Value, ValueObject } from '../../platform/values/value';
import { Call } from './call';
import { checkFields } from './check-fields';
import { idOf } from './digest';
import { settleDuplicates } from './duplicates';
import { parseConfig } from './prepared-node';
import { reopen, type Reopened } from './reopen';
import { sourceOf } from './source';
import type { RunContext } from './context';
import { dryLimits } from './dry-run';
import type { Manifest } from '../../protocol/pipeline';
import { obstacleToReuse } from '../log/repair';
import { carriedFirst, tableOfCarried } from './memory/carry-over';
import { earlierLoop, goOnFrom, tableOfRun, refuseRepeats } from './memory/earlier-run';
import { startFromMemory } from './memory/recall';
import { endTurn, takeTurn } from './memory/take-turn';
import type { LoopMemory, Holder } from './memory/turns';

export interface Opening extends Reopened {
  limits: LoopLimits;
}

/**
 * Reads a loop's source and its limits. It gives a run instead if the loop is skipped, or those cannot be read.
 * `step` is an inner loop's record in its outer item.
 */
export async function openLoop(
  context: RunContext,
  loop: LoopNode,
  scope: Scope,
  step?: Step,
): Promise<Opening | NodeRun> {
  const { job } = context;
  const { store } = job.services;
  const { limit, repair, earlier } = itemsOf(scope).length ? {} : job.manifest;
  const prior = repair?.loops[loop.name];
  const before = earlier && earlierLoop(earlier, loop, job.plan.outline);
  const carried = loop.policy.carryOver && job.manifest.state?.carried[loop.name];
  let opening: Opening | undefined;

  async function readSource(call: Call): Promise<Source> {
    const { sourceArray, ...rest } = await call.prepared.config(call.scopeVariables);
    // Its items may hold placeholders, as long as it is known which they are.
    call.requireReal([rest, typeof sourceArray === 'string' && sourceArray]);
    const config = parseConfig(sourceConfigSchema, { sourceArray, ...rest });
    const source = await sourceOf(config as SourceConfig<Value>, store.collect, carried ? undefined : limit);
    // A view is computed as it is read. Fix it now, so that a bad item fails the loop before any has run.
    if (!Array.isArray(source.items)) source.items = await store.unpack(await store.pack(source.items, 0));
    if (repair?.outdated?.includes(loop.name)) source.salt = idOf(job.manifest.id);
    await checkFields(job, loop, scope, source, call.scopeVariables);
    return carried ? carriedFirst(call, source, carried, limit) : source;
  }

  async function open(call: Call, memory?: LoopMemory): Promise<Reopened> {
    const settled = (opened: Reopened): Promise<Reopened> =>
      settleDuplicates(job, loop, scope, opened, call.signal);
    if (prior) return settled(await reopen(job, loop, scope, { prior, repair: prior.repair ?? {} }));
    const source = await readSource(call);
    if (!memory) return settled(await start(call, source));
    if (before && !memory.table) await refuseRepeats(call, source, before);
    return startFromMemory(call, source, memory.table);
  }

  async function start(call: Call, source: Source): Promise<Reopened> {
    if (before && earlier.isContinued) {
      // A dry run records everything, but only of the items that would run.
      const { historyDetail } = call.isDryRun ? before : job.plan.outline;
      const obstacle = obstacleToReuse(before, loop, historyDetail);
      if (!obstacle) return goOnFrom(call, source, await tableOfRun(call, before));
      const message = `the items of ${before.id} that succeeded cannot be reused, since ${obstacle}. --again sends everything anew`;
      throw new FanfoldError(ALREADY_DONE, message);
    }
    if (before && hasWrites(loop)) await refuseRepeats(call, source, before);
    if (carried) return goOnFrom(call, source, await tableOfCarried(call, carried));
    if (!step?.items) return { source, checkpoint: firstCheckpoint() };
    const isRolledBack = context.transaction !== undefined;
    const isDue = isRolledBack || (step.isDue && !step.repair);
    return reopen(job, loop, scope, {
      prior: step.items,
      fresh: source,
      repair: step.repair,
      isDue,
      isRolledBack,
    });
  }

  const run = await Call.make(context, loop, scope, async (call) => {
    const given = await readLimits(call, loop);
    const limits = call.isDryRun ? dryLimits(loop, given) : given;
    const memory = loop.policy.remember && (await takeTurn(job, loop));
    if (memory?.holder) return waitFor(memory.holder, job.manifest);
    try {
      opening = { ...(await open(call, memory)), limits };
    } catch (error) {
      // A retry that has not merged its run's items must not let another run go on without them.
      if (memory && !prior) await endTurn(job, loop);
      throw error;
    }
    return { status: 'completed' };
  });
  return run.status === 'completed' && !run.again ? opening! : run;
}

/** The run's workflow does the waiting, so that a Stop ends it. The longer it has waited, the less often it asks. */
function waitFor({ id }: Holder, { startedAt }: Manifest): NodeRun {
  const holdMs = Math.ceil(Math.min(Math.max((time.now() - Date.parse(startedAt)) / 20, 1000), 300_000));
  return { status: 'completed', again: true, holdMs, waitsFor: id };
}

async function readLimits(call: Call, { policy }: LoopNode): Promise<LoopLimits> {
  const { limits: templates } = call.prepared.source;
  if (!templates) return limitsIn(policy);
  const evaluated = (await call.evaluate(templates)) as ValueObject;
  call.requireReal(evaluated);
  const limits = withinWindow(limitsFrom(parseConfig(loopLimitsSchema, evaluated)), policy);
  const [field, reason] = conflictIn(limits, policy) ?? [];
  if (field) throw new FanfoldError('EXPRESSION', `config.${field}: ${reason}`);
  return call.transaction ? { ...limits, concurrency: 1 } : limits;
}
