import { CancellationScope, condition, continueAsNew, sleep, workflowInfo } from '@temporalio/workflow';
import type { DataflowInput, Loaded, PackedReport, Turn } from '../formats/dataflow/protocol';
import type { Failure } from '../platform/values/errors';
import { local } from './proxies';
import { Control, onCancel } from './control';
import { causeOf, workflowFailure } from './failures';
import { TemporalHost } from './host';
import { label } from './label';

/** Takes a run from turn to turn. Activities know what the workflows mean: this only runs what they ask for. */
class Turns {
  stopped = false;
  private host?: TemporalHost;

  constructor(
    public turn: Turn,
    private readonly control: Control,
  ) {}

  stop(): void {
    this.stopped = true;
    this.host?.interrupt();
  }

  /** False if the run must continue as new first. */
  async takeAll(): Promise<boolean> {
    for (let isFirst = true; !this.turn.done; isFirst = false) {
      // Signals and a Stop arrive only between workflow tasks, and local activities do not end one.
      if (!isFirst && !this.turn.next) await sleep(1, { summary: 'Yield' });
      await condition(() => !this.control.paused || this.stopped);
      if (this.stopped) break;
      if (!isFirst && workflowInfo().continueAsNewSuggested) return false;
      await this.take();
    }
    return true;
  }

  private async take(): Promise<void> {
    const { next, run, state } = this.turn;
    this.host = next && new TemporalHost(next.job, this.control);
    const called = next && (await this.host!.run(next.node, { outputs: {} }));
    this.turn = await local('Advance').advanceDataflow({ run, state }, called, this.stopped);
  }
}

function load(request: DataflowInput): Promise<Loaded> {
  const { workflowId: id, firstExecutionRunId: execution } = workflowInfo();
  return CancellationScope.nonCancellable(() =>
    local('Load').loadDataflow(request, { id, execution, startedAt: new Date().toISOString() }),
  ).catch((error: unknown) => Promise.reject(workflowFailure(causeOf(error))));
}

/** Runs dataflow-rs workflows on a message. Its result is the report. */
export async function runDataflow(input: DataflowInput = {}): Promise<PackedReport> {
  const { workflowId: id } = workflowInfo();
  const { continued, ...request } = input ?? {};
  const control = new Control({ paused: continued?.paused ?? false });

  const { turn: first, name, searchable } = continued ?? (await load(request));
  label({ pipeline: name, status: 'running' }, searchable);

  const turns = new Turns(first, control);
  onCancel(() => turns.stop());
  let failure: Failure | undefined;
  const ended = await CancellationScope.nonCancellable(() => turns.takeAll()).catch((error: unknown) => {
    failure = causeOf(error);
    return true;
  });
  const { turn } = turns;
  if (!ended)
    return continueAsNew<typeof runDataflow>({
      continued: { turn, name, searchable, paused: control.paused },
    });

  const { report } = await CancellationScope.nonCancellable(() =>
    local('Report').reportDataflow(id, { run: turn.run, state: turn.state }, failure),
  );
  label({ status: report.status }, searchable);
  if (report.status === 'cancelled') await CancellationScope.current().cancelRequested;
  if (report.status === 'failed') throw workflowFailure({ code: report.code!, message: report.error! });
  return report;
}
