import type { Target, TargetOptions } from '../../platform/hosting/target';
import { FanfoldError } from '../../platform/values/errors';
import type { ExecutionOptions } from '../../platform/hosting/worker/options';
import { DataflowRun, launchDataflow, type DataflowOptions } from './dataflow';
import type { Execution } from './execution';
import { forEach, type ForEachOptions, type Rows } from './for-each';
import type { AsJson, ItemFunction } from './function-node';
import { newRunId } from './ids';
import { listRuns, unknownRun } from '../runs/listing';
import { prune, type PruneOptions, type PruneResult } from '../runs/prune';
import { Run } from './run';
import { Schedules } from './schedules';
import { Session } from './session';
import { textOf } from './source';
import { States } from './states';
import type { PipelineSource, RunFilter, RunSummary, StartOptions } from '../runs/types';
import { planOf } from './validate';
import type { PipelineInput } from '../../protocol/pipeline';
import { requireSecrets } from './secrets';
import { earlierRun, checkTurns } from './same-job';
import type { CheckedPipeline } from './pipeline-type';

/** On a cluster the workers have their own execution options, and `plugins` serves only to check pipelines. */
export type ConnectOptions = TargetOptions &
  ExecutionOptions & {
    /** The environment of its runs, schedules and state. Default: `FANFOLD_ENV`. */
    env?: string;
  };

/** Picking up a real run would send what a dry run must not, and a dry run's report must not pass for a real one's. */
function ofSameKind(run: Run, dryRun = false): Run {
  if (run.isDry === dryRun) return run;
  throw new FanfoldError(
    'USAGE',
    `The id "${run.id}" is taken by a ${run.isDry ? 'dry' : 'real'} run. Give this one another.`,
  );
}

export class Client {
  readonly schedules: Schedules;
  readonly state: States;
  private closing?: Promise<void>;

  private constructor(private readonly session: Session) {
    this.schedules = new Schedules(session);
    this.state = new States(session);
  }

  /** @internal Use `connect`. */
  static async open(target: Target, options: ExecutionOptions): Promise<Client> {
    return new Client(await Session.open(target, options));
  }

  /** Temporal's `host:port`. */
  get address(): string {
    return this.session.target.connection.address;
  }

  /** The address of Temporal's UI, if the server is the embedded one. */
  get temporalUiUrl(): string | undefined {
    return this.session.target.server?.uiUrl;
  }

  /** Starts a run. It throws, with the `findings`, if the pipeline is not enabled. */
  async start<const Given extends PipelineSource>(
    pipeline: CheckedPipeline<Given>,
    options: StartOptions = {},
  ): Promise<Run> {
    const { session } = this;
    const { input, set, id: givenId, limit, dryRun, detach } = options;
    const { env = session.environment, again, continue: continues, checkLatest } = options;
    if (limit !== undefined && !(Number.isInteger(limit) && limit >= 0)) {
      throw new FanfoldError('USAGE', `The limit must be a whole number of items, not ${limit}.`);
    }
    const existing = givenId ? await Run.find(session, givenId) : undefined;
    if (limit === undefined && existing?.isTrial) {
      const message = `"${givenId}" was a trial, which tried only the first items. Give the whole run an id of its own.`;
      throw new FanfoldError('USAGE', message);
    }
    if (existing) return this.attach(ofSameKind(existing, dryRun), detach);

    const source = textOf(pipeline);
    const plan = planOf(source, await session.registry(), { environment: env });
    await requireSecrets(session, plan);
    if (again && continues)
      throw new FanfoldError('USAGE', 'A run either continues the latest or does everything again.');
    const job = { plan, input: await session.acceptInput(plan, { input, set }) };
    const looksBack = continues ?? (checkLatest && !givenId && !again);
    const earlier = looksBack
      ? await earlierRun(session, job, continues === true, Run.finder(session))
      : undefined;
    await checkTurns(session, plan, Run.finder(session));
    const { name } = plan.outline;
    const id = givenId ?? newRunId(name);
    const request = await session.pipelineInput({
      pipeline: source.text,
      input: job.input,
      limit,
      env,
      again,
      earlier,
    });
    const argument: PipelineInput = dryRun ? { dryRunOf: request } : request;
    const trial = limit !== undefined || undefined;
    const isNew = await session.launch({
      workflowType: 'runPipeline',
      id,
      name,
      argument,
      detach,
      trial,
      dryRun: dryRun || undefined,
    });
    const run = await this.run(id);
    return isNew ? run : this.attach(run, detach);
  }

  /**
   * Starts a durable loop that calls a function for each row, in this process. The rows are read once, as JSON.
   * With the id of an earlier call, it goes on with that run if it is open, and otherwise runs only its failures.
   */
  async forEach<Row, Result>(
    rows: Rows<Row>,
    call: ItemFunction<AsJson<Row>, Result>,
    options: ForEachOptions<AsJson<Row>> = {},
  ): Promise<Run<AsJson<Result>>> {
    return (await forEach(this.session, rows, call, options)) as Run<AsJson<Result>>;
  }

  /** Starts dataflow-rs workflows on a message. It throws, with the `findings`, if they are refused. */
  async startDataflow(workflows: PipelineSource, options: DataflowOptions = {}): Promise<DataflowRun> {
    const existing = options.id ? await DataflowRun.find(this.session, options.id) : undefined;
    if (existing) return this.attach(existing, options.detach);
    const { id, isNew } = await launchDataflow(this.session, workflows, options);
    const run = await DataflowRun.find(this.session, id);
    if (!run)
      throw new FanfoldError(
        'USAGE',
        `The id "${id}" is taken by a run that is not one of dataflow workflows.`,
      );
    return isNew ? run : this.attach(run, options.detach);
  }

  /** The run with this id, of a pipeline or of dataflow workflows. */
  async anyRun(id: string): Promise<Run | DataflowRun> {
    return (await DataflowRun.find(this.session, id)) ?? this.run(id);
  }

  /** The run with this id, open or closed. */
  async run(id: string): Promise<Run> {
    const run = await Run.find(this.session, id);
    if (!run) throw await unknownRun(this.session, id);
    return run;
  }

  /** Runs, the open ones first and then the newest. */
  runs(filter: RunFilter = {}): Promise<RunSummary[]> {
    return listRuns(this.session, filter, async (id) => (await this.anyRun(id)).report());
  }

  /** Deletes the stored values that no kept run and no schedule needs. */
  prune(options: PruneOptions = {}): Promise<PruneResult> {
    return prune(this.session, options);
  }

  /** An embedded run that is still open stays where it is, until a client picks it up. */
  close(): Promise<void> {
    return (this.closing ??= this.session.close());
  }

  private async attach<Attached extends Execution>(run: Attached, detach = false): Promise<Attached> {
    this.session.target.notify(`The run "${run.id}" exists already, so no new one was started.`);
    if (!detach) await run.pickUp();
    return run;
  }
}
