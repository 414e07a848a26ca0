import { firstCheckpoint } from '../loop/checkpoint';
import { conflictIn, withinWindow } from '../loop/limits';
import type { Source } from '../loop/loop-record';
import { limitsIn, type LoopLimits, type LoopNode, type SourceConfig } from '../plan';
import { itemsOf, type NodeRun, type Scope, type Step } from '../run';
import { limitsFrom, loopLimitsSchema, sourceConfigSchema } from '../../language/pipeline';
import { FanfoldError } from '../../platform/values/errors';
import type { Value, ValueObject } from '../../platform/values/value';
import { Call } from './call';
import { carryInto } from './carry-over';
import { checkFields } from './check-fields';
import { settleDuplicates } from './duplicates';
import { parseConfig } from './prepared-node';
import { reopen, type Reopened } from './reopen';
import { sourceOf } from './source';
import type { RunContext } from './context';
import { dryLimits } from './dry-run';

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
  const { limit, repair } = itemsOf(scope).length ? {} : job.manifest;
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
    await checkFields(job, loop, scope, source, call.scopeVariables);
    return source;
  }

  async function open(call: Call): Promise<Reopened> {
    const prior = repair?.loops[loop.name];
    if (prior) return reopen(job, loop, scope, { prior, repair: prior.repair ?? {} });
    const source = await readSource(call);
    if (carried) return carryInto(job, loop, scope, { fresh: source, carried, limit });
    if (!step?.items) return { source, checkpoint: firstCheckpoint() };
    // What a transaction's items did was rolled back.
    const isDue = context.transaction !== undefined || (step.isDue && !step.repair);
    return reopen(job, loop, scope, { prior: step.items, fresh: source, repair: step.repair, isDue });
  }

  const run = await Call.make(context, loop, scope, async (call) => {
    const given = await readLimits(call, loop);
    const limits = call.isDryRun ? dryLimits(loop, given) : given;
    opening = { ...(await settleDuplicates(job, loop, scope, await open(call), call.signal)), limits };
    return { status: 'completed' };
  });
  return run.status === 'completed' ? opening! : run;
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
