import {
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  type ScheduleDescription,
  type ScheduleOptions as TemporalSchedule,
} from '@temporalio/client';
import { keptUnder, type Plan } from '../../engine/plan';
import type { PipelineSource, ScheduleOptions } from '../runs/types';
import { proofOf } from '../../platform/hosting/trust/proof';
import { parseCron, scheduleIdMistake } from '../../platform/values/cron';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { didYouMean } from '../../platform/values/suggest';
import { idStem } from './ids';
import type { Session } from './session';
import { textOf } from './source';
import { planOf } from './validate';
import { statusCodeOf } from '../../platform/system/outage';
import type { CheckedPipeline } from './pipeline-type';

export interface ScheduleSummary {
  id: string;
  pipeline: string;
  cron: string;
  nextRunAt?: string;
}

/** gRPC's status code. */
const INVALID_ARGUMENT = 3;
/** A run may start this late. Of the times that were missed Temporal takes the first, and the rest overlap with it. */
const LATEST = { catchingUp: '3650 days', onTime: '1 minute' } as const;

/** A schedule's own memo cannot be changed, so that of its action, which can, goes before it. */
interface Labels {
  pipeline?: string;
  cron?: string;
  /** It comes from the pipeline's `triggers`, and goes when it is taken out of them. */
  declared?: true;
}

/** Temporal Schedules that start pipelines. A schedule keeps the pipeline as it was when it was created. */
export class Schedules {
  constructor(private readonly session: Session) {}

  async create<const Given extends PipelineSource>(
    pipeline: CheckedPipeline<Given>,
    options: ScheduleOptions,
  ): Promise<ScheduleSummary> {
    const source = textOf(pipeline);
    const plan = planOf(source, await this.session.registry(), { environment: this.session.environment });
    await this.session.requireLastingWorker('A schedule');
    const schedule = await this.definition(source.text, plan, options);
    if (!(await this.add(schedule))) {
      throw new FanfoldError(
        'USAGE',
        `There is a schedule "${schedule.scheduleId}" already. Delete it first, or give another id.`,
      );
    }
    const summary = await this.summary(schedule);
    if (summary.nextRunAt) return summary;
    await this.delete(summary.id);
    throw new FanfoldError('USAGE', `The schedule "${summary.cron}" names no time that is still to come.`);
  }

  /** @internal Makes a pipeline's schedules those of its `triggers`. One that is paused stays paused. */
  async declare(text: string, plan: Plan, triggers: ScheduleOptions[]): Promise<ScheduleSummary[]> {
    const declared: ScheduleSummary[] = [];
    for (const trigger of triggers) {
      const schedule = await this.definition(text, plan, trigger, { declared: true });
      if (!(await this.add(schedule))) await this.replace(schedule);
      declared.push(await this.summary(schedule));
    }
    for await (const description of this.descriptions(keptUnder(plan))) {
      const { scheduleId } = description;
      if (!labelsOf(description).declared || declared.some(({ id }) => id === scheduleId)) continue;
      await unlessGone(this.session.temporal.schedule.getHandle(scheduleId).delete());
      this.session.target.notify(`Deleted the schedule ${scheduleId}, which its pipeline no longer has.`);
    }
    return declared;
  }

  async list(): Promise<ScheduleSummary[]> {
    const schedules: ScheduleSummary[] = [];
    for await (const description of this.descriptions()) schedules.push(summaryOf(description));
    return schedules;
  }

  async delete(id: string): Promise<void> {
    try {
      await this.session.temporal.schedule.getHandle(id).delete();
    } catch (error) {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
      const ids = (await this.list()).map((schedule) => schedule.id);
      throw new FanfoldError('NOT_FOUND', `There is no schedule "${id}".${didYouMean(id, ids)}`);
    }
  }

  private async definition(
    text: string,
    plan: Plan,
    { cron, id: name = idStem(plan.outline.name), timezone, input, set, catchUp = true }: ScheduleOptions,
    more?: Labels,
  ): Promise<TemporalSchedule> {
    const { session } = this;
    const id = name && keptUnder({ ...plan, outline: { name } });
    const mistake = scheduleIdMistake(id);
    if (mistake) throw new FanfoldError('USAGE', mistake);
    const { scheduleSpec } = await import('./schedule-spec.js');
    const spec = scheduleSpec(parseCron(cron, timezone));
    const accepted = await session.acceptInput(plan, { input, set });
    const argument = await session.pipelineInput({ pipeline: text, input: accepted });
    const memo = { pipeline: keptUnder(plan), cron, ...more };
    return {
      scheduleId: id,
      spec,
      policies: { overlap: 'SKIP', catchupWindow: catchUp ? LATEST.catchingUp : LATEST.onTime },
      memo,
      action: {
        type: 'startWorkflow',
        workflowType: 'runPipeline',
        workflowId: id,
        taskQueue: session.target.taskQueue,
        args: [argument],
        memo: { ...memo, ...proofOf(session.target.owner, 'schedule', id, argument) },
      },
    };
  }

  /** False if its id is taken. */
  private async add(schedule: TemporalSchedule): Promise<boolean> {
    try {
      await this.session.temporal.schedule.create(schedule);
      return true;
    } catch (error) {
      if (error instanceof ScheduleAlreadyRunning) return false;
      throw explained(error, schedule);
    }
  }

  private async replace(schedule: TemporalSchedule): Promise<void> {
    const { scheduleId, spec, action, policies, memo } = schedule;
    await this.session.temporal.schedule
      .getHandle(scheduleId)
      .update((earlier) => {
        if (labelsOf(earlier).pipeline === memo!.pipeline)
          return { spec, action, policies, state: earlier.state };
        throw new FanfoldError(
          'USAGE',
          `The schedule "${scheduleId}" is not this pipeline's. Delete it first, or give the trigger another id.`,
        );
      })
      .catch((error: unknown) => Promise.reject(explained(error, schedule)));
  }

  private async summary({ scheduleId }: TemporalSchedule): Promise<ScheduleSummary> {
    return summaryOf(await this.session.temporal.schedule.getHandle(scheduleId).describe());
  }

  /** Those that start a pipeline, or this one. */
  private async *descriptions(pipeline?: string): AsyncIterable<ScheduleDescription> {
    const { schedule } = this.session.temporal;
    for await (const { scheduleId, memo } of schedule.list()) {
      const labels = (memo ?? {}) as Labels;
      if (!labels.cron || !labels.pipeline || labels.pipeline !== (pipeline ?? labels.pipeline)) continue;
      const description = await unlessGone(schedule.getHandle(scheduleId).describe());
      if (description) yield description;
    }
  }
}

function labelsOf({ memo, action }: ScheduleDescription): Labels {
  return { ...memo, ...action.memo };
}

function summaryOf(description: ScheduleDescription): ScheduleSummary {
  const { pipeline = '', cron = '' } = labelsOf(description);
  const [next] = description.info.nextActionTimes;
  return { id: description.scheduleId, pipeline, cron, nextRunAt: next?.toISOString() };
}

/** A schedule that was just deleted is still listed. */
function unlessGone<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) =>
    error instanceof ScheduleNotFoundError ? undefined : Promise.reject(error as Error),
  );
}

function explained(error: unknown, { memo }: TemporalSchedule): Error {
  if (!(error instanceof TypeError) && statusCodeOf(error) !== INVALID_ARGUMENT) return error as Error;
  const reason = messageOf((error as Error).cause ?? error);
  return new FanfoldError('USAGE', `Temporal refuses the schedule "${(memo as Labels).cron}": ${reason}`);
}
