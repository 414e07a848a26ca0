import { loadPlugins } from '../../nodes/plugins';
import type { DataflowInput, DataflowRecorded, DataflowReport } from '../../formats/dataflow/protocol';
import { compileDataflow, parseSettings, type GivenSettings, type Provisions } from '../../formats/dataflow';
import { materialize } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import type { Value } from '../../platform/values/value';
import { Execution } from './execution';
import { describe, throughOutage } from '../runs/history/describe';
import { EventReader, resultOf } from '../runs/history/events';
import { RunHistory } from '../runs/history/run-history';
import { newRunId } from './ids';
import { PLAIN_REQUEST_BYTES, type Session } from './session';
import { textOf } from './source';
import type { PipelineSource, StartOptions } from '../runs/types';
import { NotEnabledError, localProvisions } from './validate';

export interface DataflowOptions extends GivenSettings, Pick<StartOptions, 'id' | 'detach'> {}

/** One run of dataflow workflows. */
export class DataflowRun extends Execution {
  /** Undefined unless this id is that of a dataflow run. */
  static async find(session: Session, id: string): Promise<DataflowRun | undefined> {
    const description = await describe(session.temporal, id);
    return description?.workflowExecutionInfo?.type?.name === 'runDataflow'
      ? new DataflowRun(session, description)
      : undefined;
  }

  /** The report, once the run has ended. It resolves for every final status. */
  async result(): Promise<DataflowReport> {
    await this.end();
    return this.report();
  }

  /** The report as it is now. It is read from the event log and the store, with no worker. */
  async report(): Promise<DataflowReport> {
    const { id, session } = this;
    // By id alone, since the run may have continued as new.
    const description = await throughOutage(() => describe(session.temporal, id));
    if (!description) throw new FanfoldError('NOT_FOUND', `Temporal no longer has the run "${id}".`);
    const { execution, closeTime } = description.workflowExecutionInfo!;
    const runId = execution!.runId!;
    const events = closeTime
      ? await throughOutage(() => new EventReader(session.temporal, id, runId).next(description))
      : [];
    for (const event of events.toReversed()) {
      const result = resultOf<DataflowRecorded>(event);
      if (result?.kind !== 'dataflowReport') continue;
      return (await materialize(
        await session.store.unpack(result.report as unknown as Value),
      )) as unknown as DataflowReport;
    }
    const { failure, paused, stopping } = await new RunHistory(session.temporal, id, runId).update();
    if (!closeTime || !failure)
      return this.withPresence({
        id,
        status: 'running',
        message: null,
        ...(paused && { paused }),
        ...(stopping && { stopping }),
      });
    return { id, status: 'failed', error: failure.message, code: failure.code, message: null };
  }
}

/** What the worker will have. Only this process's own worker is known for certain; another refuses for itself. */
async function provisionsOf({ options, target }: Session): Promise<Provisions> {
  const { handlers } = await loadPlugins(options.plugins ?? []);
  if (!target.server || (await target.server.hasDev())) return {};
  return localProvisions([{ handlers }], options.secrets);
}

/** Gives the run's id, and whether it is new. It throws, with the `findings`, if the workflows are refused. */
export async function launchDataflow(
  session: Session,
  workflows: PipelineSource,
  { id: givenId, detach, ...settings }: DataflowOptions,
): Promise<{ id: string; isNew: boolean }> {
  const { text, file } = textOf(workflows);
  const families = parseSettings(settings).operator_families;
  const { program, document, findings } = compileDataflow(text, {
    ...(await provisionsOf(session)),
    families,
  });
  if (!program) throw new NotEnabledError(findings, file ?? 'The workflow');
  await session.compareCodecs();

  const requestText = JSON.stringify({ workflows: document, ...settings });
  const request = JSON.parse(requestText) as DataflowInput;
  const argument =
    requestText.length <= PLAIN_REQUEST_BYTES ? request : { packed: await session.store.pack(request, 0) };
  const name = program[0].id;
  const id = givenId ?? newRunId(name);
  return { id, isNew: await session.launch({ workflowType: 'runDataflow', id, name, argument, detach }) };
}
