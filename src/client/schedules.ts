import { ScheduleAlreadyRunning, ScheduleNotFoundError } from '@temporalio/client';
import { FanfoldError, messageOf } from '../values/errors';
import { didYouMean } from '../values/suggest';
import { statusCodeOf } from '../runs/history/describe';
import { idStem } from './ids';
import type { Session } from './session';
import { textOf } from './source';
import type { PipelineSource, ScheduleOptions, ScheduleSummary } from '../runs/types';
import { planOf } from './validate';

/** gRPC's status code. */
const INVALID_ARGUMENT = 3;
/** A run's id may have 200 bytes, and Temporal adds a timestamp to the schedule's. */
const LONGEST_ID_BYTES = 175;

/** Temporal Schedules that start pipelines. A schedule keeps the pipeline as it was when it was created. */
export class Schedules {
  constructor(private readonly session: Session) {}

  async create(
    pipeline: PipelineSource,
    { cron, id: givenId, timezone, input, set }: ScheduleOptions,
  ): Promise<ScheduleSummary> {
    const { session } = this;
    const source = textOf(pipeline);
    const plan = planOf(source, await session.registry());
    const { name } = plan.outline;
    await session.requireLastingWorker('A schedule');
    const id = givenId ?? idStem(name);
    if (!id || id.includes('/') || Buffer.byteLength(id) > LONGEST_ID_BYTES) {
      throw new FanfoldError(
        'USAGE',
        `A schedule's id must have 1 to ${LONGEST_ID_BYTES} bytes and no slash, unlike "${id}".`,
      );
    }
    // Temporal would take a sixth field for the year, where other schedulers take the first for the seconds.
    if (/^[\d*]\S*(\s+[^\s#]+){5}$/.test(cron.trim())) {
      throw new FanfoldError(
        'USAGE',
        `The schedule "${cron}" has six fields. Give five, from the minute on, or seven, with seconds first and the year last.`,
      );
    }
    const argument = await session.pipelineInput({
      pipeline: source.text,
      input: await session.acceptInput(plan, { input, set }),
    });
    try {
      const handle = await session.temporal.schedule.create({
        scheduleId: id,
        spec: { cronExpressions: [cron], timezone },
        // Temporal's own default would make up for a year of missed runs after an outage.
        policies: { overlap: 'SKIP', catchupWindow: '1 minute' },
        memo: { pipeline: name, cron },
        action: {
          type: 'startWorkflow',
          workflowType: 'runPipeline',
          workflowId: id,
          taskQueue: session.target.taskQueue,
          args: [argument],
          memo: { pipeline: name },
        },
      });
      const [next] = (await handle.describe()).info.nextActionTimes;
      if (next) return { id, pipeline: name, cron, nextRunAt: next.toISOString() };
      await handle.delete();
      throw new FanfoldError('USAGE', `The schedule "${cron}" names no time that is still to come.`);
    } catch (error) {
      if (error instanceof ScheduleAlreadyRunning) {
        throw new FanfoldError(
          'USAGE',
          `There is a schedule "${id}" already. Delete it first, or give another id.`,
        );
      }
      if (!(error instanceof TypeError) && statusCodeOf(error) !== INVALID_ARGUMENT) throw error;
      throw new FanfoldError(
        'USAGE',
        `Temporal refuses the schedule "${cron}": ${messageOf((error as Error).cause ?? error)}`,
      );
    }
  }

  async list(): Promise<ScheduleSummary[]> {
    const schedules: ScheduleSummary[] = [];
    for await (const { scheduleId: id, memo, info } of this.session.temporal.schedule.list()) {
      const { pipeline, cron } = (memo ?? {}) as Partial<ScheduleSummary>;
      if (pipeline && cron)
        schedules.push({ id, pipeline, cron, nextRunAt: info.nextActionTimes[0]?.toISOString() });
    }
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
}
