import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { type Plan } from '../engine/plan';
import type { Report } from '../engine/report';
import type { NodeRun, Steps } from '../engine/run';
import { compile, summarizeFindings } from '../language/pipeline';
import type { Answered } from '../protocol/approval';
import type { Compiled, Manifest, PipelineInput, Recorded, Request } from '../protocol/pipeline';
import type { RunState, StateOutcome, StateTask } from '../protocol/state';
import { commitRun } from '../keepers/state/commit';
import { StateKeeper } from '../keepers/state/keeper';
import { Heartbeat } from './heartbeat';
import { packRun, packSteps } from './pack-run';
import { acceptInput } from '../language/schemas/input';
import { Job } from '../engine/item/job';
import type { Services } from '../engine/item/services';
import type { Packed } from '../platform/values/packed';
import { readyPlan } from '../engine/item/ready-plan';

/** The activities that begin and end a run. */
export function runActivities(services: Services) {
  const { store, registry } = services;
  const keeperFor = ({ outline }: Plan): StateKeeper =>
    new StateKeeper(services.environment.keepers, store, outline.name);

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
      const { pipeline, input, limit, repair }: Request = given.packed
        ? await store.unpack<Request>(given.packed)
        : given;
      if (pipeline === undefined)
        throw invalid('runPipeline takes {pipeline, input}, and was given no pipeline.');
      const { plan, findings } = compile(
        pipeline,
        registry,
        repair && { defaultRepeat: repair.defaultRepeat ?? 'always' },
      );
      if (!plan) {
        throw invalid(summarizeFindings('The pipeline is not enabled.', findings));
      }
      readyPlan(plan, registry, { isDry: argument.dryRunOf !== undefined });

      const lineage = repair?.lineage ?? run.execution;
      const paged = await store.page(await acceptInput(plan.inputSchema, input));
      const state = await stateAtStart(plan, repair);
      const manifest: Manifest = { ...run, lineage, pipeline, plan, state, input: paged, limit, repair };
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
        steps: await packSteps(store, repair?.steps, inlineBytes),
        dryRun: manifest.dryRun,
        trialFolder: job.divertsFiles ? services.environment.trialFolder(run.id) : undefined,
        lostAfterMs: services.lostAfterMs,
        searchable: await services.isSearchable(),
      };
    },

    /** A local activity, whose result puts the answer where readers of the history look for a node's end. */
    recordAnswer: (answered: Answered): Promise<Answered> => Promise.resolve(answered),

    async commitState({ job, runs }: StateTask): Promise<StateOutcome> {
      const heartbeat = new Heartbeat(Context.current(), null);
      try {
        const manifest = await store.read<Manifest>(job);
        return await commitRun(keeperFor(manifest.plan), store, manifest, runs);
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
