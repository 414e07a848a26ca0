import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { keptUnder, type Plan } from '../engine/plan';
import type { Report } from '../engine/report';
import type { NodeRun, PriorLoop, Steps } from '../engine/run';
import { compile, summarizeFindings } from '../language/pipeline';
import type { Answered } from '../protocol/approval';
import type { Compiled, Earlier, Manifest, PipelineInput, Recorded, Request } from '../protocol/pipeline';
import type { RunState, StateOutcome, StateTask } from '../protocol/state';
import { commitRun } from '../keepers/state/commit';
import { StateKeeper } from '../engine/item/memory/state-keeper';
import { Heartbeat } from './heartbeat';
import { packRun, packSteps } from './pack-run';
import { acceptInput } from '../language/schemas/input';
import { Job } from '../engine/item/job';
import type { Services } from '../engine/item/services';
import type { Packed } from '../platform/values/packed';
import { readyPlan } from '../engine/item/ready-plan';
import { unasked, earlierFrom, jobOf } from '../engine/item/memory/earlier';
import type { LoopRecord } from '../engine/loop/loop-record';

/** The activities that begin and end a run. */
export function runActivities(services: Services) {
  const { store, registry } = services;
  const keeperFor = (plan: Plan, ...part: ['unfinished'] | []): StateKeeper =>
    new StateKeeper(services.environment.keepers, store, keptUnder(plan), ...part);

  /** A pipeline with state is one long job, so a run goes on from the latest unless that one committed. */
  async function uncommittedRun(plan: Plan, job: string): Promise<Earlier | undefined> {
    const { run } = (await keeperFor(plan, 'unfinished').read()).values;
    return run ? unasked(await store.read<Earlier>(run as string), true, job) : undefined;
  }

  async function leaveForNextRun(manifest: Manifest, { runs, steps }: StateTask): Promise<string> {
    const trails: Record<string, PriorLoop | undefined> = { ...manifest.repair?.loops };
    for (const [position, node] of manifest.plan.outline.graph.entries()) {
      const trail = await store.unpack<LoopRecord | undefined>(runs[position].trail);
      if (trail && node.kind === 'loop')
        trails[node.name] = { names: node.body.map(({ name }) => name), trail };
    }
    return store.write(await earlierFrom(manifest, trails, await store.unpack<Steps>(steps ?? {})));
  }

  async function stateAtStart(plan: Plan, repair: Request['repair']): Promise<RunState | undefined> {
    if (!plan.outline.hasState) return undefined;
    const state = repair?.state ?? (await keeperFor(plan).read());
    return { ...state, values: { ...plan.firstState, ...state.values } };
  }

  return {
    async compile(
      argument: PipelineInput,
      run: Pick<Manifest, 'id' | 'execution' | 'startedAt'>,
    ): Promise<Compiled> {
      const given = argument.dryRunOf ?? argument;
      const { pipeline, input, limit, env, again, repair, earlier }: Request = given.packed
        ? await store.unpack<Request>(given.packed)
        : given;
      if (pipeline === undefined)
        throw invalid('runPipeline takes {pipeline, input}, and was given no pipeline.');
      const { plan, findings } = compile(pipeline, registry, {
        environment: env,
        defaultRepeat: repair && (repair.defaultRepeat ?? 'always'),
      });
      if (!plan) {
        throw invalid(summarizeFindings('The pipeline is not enabled.', findings));
      }
      readyPlan(plan, registry, { isDry: argument.dryRunOf !== undefined });

      const lineage = repair?.lineage ?? run.execution;
      const paged = await store.page(await acceptInput(plan.inputSchema, input));
      const state = await stateAtStart(plan, repair);
      const manifest: Manifest = {
        ...run,
        lineage,
        pipeline,
        plan,
        state,
        input: paged,
        limit,
        again,
        repair,
        earlier,
      };
      const jobId = await jobOf(manifest);
      if (plan.outline.isOneJob && !repair && !earlier && !again)
        manifest.earlier = await uncommittedRun(plan, jobId);
      const continues =
        manifest.earlier?.isContinued && !manifest.repair && !argument.dryRunOf
          ? manifest.earlier.lineage
          : undefined;
      if (argument.dryRunOf) manifest.dryRun = true;
      const job = new Job(services, manifest);
      const inlineBytes = job.inlineBytes('top');
      const reused: Compiled['reused'] = {};
      for (const [name, nodeRun] of Object.entries(repair?.reused ?? {}))
        reused[name] = await packRun(store, nodeRun, inlineBytes);
      return {
        kind: 'compiled',
        job: await store.write(manifest),
        outline: plan.outline,
        reused,
        steps: await packSteps(store, repair?.steps ?? manifest.earlier?.steps, inlineBytes),
        labels: { environment: plan.environment, job: jobId, continues },
        dryRun: manifest.dryRun,
        trialFolder:
          job.divertsFiles && !manifest.dryRun ? services.environment.trialFolder(run.id) : undefined,
        lostAfterMs: services.lostAfterMs,
        searchable: await services.isSearchable(),
      };
    },

    /** A local activity, whose result puts the answer where readers of the history look for a node's end. */
    recordAnswer: (answered: Answered): Promise<Answered> => Promise.resolve(answered),

    async commitState(task: StateTask): Promise<StateOutcome> {
      const heartbeat = new Heartbeat(Context.current(), null);
      try {
        const manifest = await store.read<Manifest>(task.job);
        const { plan, dryRun } = manifest;
        const outcome = task.isCutShort
          ? { committed: false, warnings: [] }
          : await commitRun(keeperFor(plan), store, manifest, task.runs);
        if (!plan.outline.isOneJob || dryRun) return outcome;
        const run = outcome.committed ? null : await leaveForNextRun(manifest, task);
        await keeperFor(plan, 'unfinished').update((values) =>
          (values.run ?? null) === run ? undefined : { run },
        );
        return outcome;
      } finally {
        heartbeat.stop();
      }
    },

    /** A cancelled workflow has no result and loses its details, so the report is kept as this activity's result. */
    async recordReport(report: Report, runs: NodeRun[], steps: Steps = {}): Promise<Recorded> {
      // The report matters most when the store is what failed. Only a retry needs the rest.
      const seal = async <T>(value: T): Promise<Packed<T>> =>
        report.code === 'STORE' ? (value as Packed<T>) : store.seal(value);
      return { kind: 'report', report, runs: await seal(runs), steps: await seal(steps) };
    },
  };
}

function invalid(message: string): ApplicationFailure {
  return Object.assign(ApplicationFailure.nonRetryable(message, 'INVALID'), { stack: '' });
}
