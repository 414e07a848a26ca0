import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError, type WorkflowHandle } from '@temporalio/client';
import { PAUSE_SIGNAL, RESUME_SIGNAL } from '../../protocol/control';
import { FanfoldError } from '../../platform/values/errors';
import { describe, throughOutage } from '../runs/history/describe';
import type { Description } from '../runs/history/events';
import { isFunctionQueue } from './function-worker';
import type { Session } from './session';

/** Temporal's `HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT`. */
const CLOSE_EVENT = 2;
/** How often someone who waits for an embedded run looks whether its worker has died. */
const LOOK_EVERY_MS = 1000;

/** What can be done with a run of any kind. */
export abstract class Execution {
  readonly id: string;
  /** Its page in Temporal's UI, where that is known. */
  readonly temporalUrl?: string;
  protected readonly runId: string;
  readonly taskQueue: string;
  private isDecodable = false;
  private hasAskedForFunction = false;

  constructor(
    protected readonly session: Session,
    { workflowExecutionInfo: info }: Description,
  ) {
    this.id = info!.execution!.workflowId!;
    this.runId = info!.execution!.runId!;
    this.taskQueue = info!.taskQueue!;
    this.temporalUrl = session.temporalUrl(this.id, this.runId);
  }

  /** Interrupts the items in flight and keeps those that finished. The nodes after the loop still run. */
  stop(): Promise<void> {
    return this.tell((handle) => handle.cancel());
  }

  /** Starts no more items, and interrupts none. */
  pause(): Promise<void> {
    return this.tell((handle) => handle.signal(PAUSE_SIGNAL));
  }

  /** Goes on after a pause. */
  async resume(): Promise<void> {
    await this.checkCanGoOn();
    return this.tell((handle) => handle.signal(RESUME_SIGNAL));
  }

  /** If this is an open, embedded run whose process has died, runs it in this one. True if this one runs it now. */
  async pickUp(): Promise<boolean> {
    const { session, taskQueue } = this;
    if (!(session.workers ?? session.workersFor(taskQueue)) || !(await this.isOpen())) return false;
    await this.requireCodec();
    if (!(await session.hasWorker(taskQueue))) await this.checkCanGoOn();
    if (isFunctionQueue(taskQueue) && !session.workersFor(taskQueue)) await this.doWithoutFunction();
    return session.pickUp(taskQueue, this.id);
  }

  /** Throws if the worker that would go on with it must not. */
  protected async checkCanGoOn(): Promise<void> {}

  /** Only its own program can go on with a `forEach`. But any process can wind one up that has been stopped. */
  private async doWithoutFunction(): Promise<void> {
    const { session, taskQueue, id } = this;
    if (await session.hasWorker(taskQueue)) return;
    if ((await describe(session.temporal, id))?.workflowExtendedInfo?.cancelRequested)
      return session.lendFunction(taskQueue, undefined);
    if (!this.hasAskedForFunction)
      session.target.notify(
        `The body of "${id}" is a function. It goes on when its program calls forEach again.`,
      );
    this.hasAskedForFunction = true;
  }

  async isOpen(): Promise<boolean> {
    const description = await throughOutage(() => describe(this.session.temporal, this.id));
    if (!description) throw new FanfoldError('NOT_FOUND', `Temporal no longer has the run "${this.id}".`);
    return !description.workflowExecutionInfo!.closeTime;
  }

  /** Without the run's codec, a worker would fail its tasks for ever, and a wait would end with no report. */
  private async requireCodec(): Promise<void> {
    const { temporal } = this.session;
    if (!this.isDecodable)
      await throughOutage(() => describe(temporal, this.id, undefined, { lenient: false }));
    this.isDecodable = true;
  }

  /** Adds `noWorker` to the report of an open run that nothing runs. */
  protected async withPresence<Report extends { status: string }>(report: Report): Promise<Report> {
    const isStranded = report.status === 'running' && !(await this.session.hasWorker(this.taskQueue));
    // Its command may have finished it, and left, since the report was read.
    return isStranded && (await this.isOpen()) ? { ...report, noWorker: true } : report;
  }

  /** Resolves when it has ended, in whatever way. It is picked up if nothing else would end it. */
  protected async end(): Promise<void> {
    await this.requireCodec();
    const waiting = new AbortController();
    const keepServed = async (): Promise<void> => {
      while (!(await this.pickUp())) await sleep(LOOK_EVERY_MS, undefined, { signal: waiting.signal });
      await this.session.workersFor(this.taskQueue)!.untilTrouble(waiting.signal);
    };
    try {
      await Promise.race([this.closeEvent(), keepServed()]);
    } finally {
      waiting.abort();
    }
  }

  private async closeEvent(): Promise<void> {
    const { workflowService, options } = this.session.temporal;
    for (;;) {
      const { history } = await throughOutage(() =>
        workflowService.getWorkflowExecutionHistory({
          namespace: options.namespace,
          execution: { workflowId: this.id },
          waitNewEvent: true,
          historyEventFilterType: CLOSE_EVENT,
        }),
      );
      const [event] = history?.events ?? [];
      if (event && !event.workflowExecutionContinuedAsNewEventAttributes) return;
    }
  }

  /** By id alone, so that it follows a continue-as-new. */
  private get handle(): WorkflowHandle {
    return this.session.temporal.workflow.getHandle(this.id);
  }

  protected async tell(action: (handle: WorkflowHandle) => Promise<unknown>): Promise<void> {
    const ended = new FanfoldError('ENDED', `The run "${this.id}" has ended already.`);
    if (!(await this.isOpen())) throw ended;
    await throughOutage(() => action(this.handle)).catch((error: unknown) =>
      Promise.reject(error instanceof WorkflowNotFoundError ? ended : (error as Error)),
    );
  }
}
