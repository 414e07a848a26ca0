import type { Outline } from '../../engine/plan';
import type { ItemRepair } from '../../engine/run';
import { ANSWER_SIGNAL, type Answer } from '../../protocol/approval';
import { TUNE_SIGNAL } from '../../protocol/control';
import { checkInput } from '../../platform/values/check';
import { FanfoldError } from '../../platform/values/errors';
import type { Json } from '../../platform/values/value';
import { answerApproval } from './approval';
import { Execution } from './execution';
import { CALL_NAME, LOOP_NAME } from './function-node';
import { isFunctionQueue } from './function-worker';
import { describe } from '../runs/history/describe';
import type { Description } from '../runs/history/events';
import { RunRecord } from '../runs/history/record';
import { RunHistory } from '../runs/history/run-history';
import { errorGroups } from '../runs/errors';
import { linesWithInside } from '../runs/failures-inside';
import { limitsOf, type Limits } from '../runs/limits';
import { itemsAsCsv } from '../runs/items-csv';
import { lineOf, repairRequest, retryOf, type Line } from './retry';
import { correctionsIn } from '../runs/repair/file-corrections';
import { refusal } from '../runs/repair/refusal';
import { awaitedApproval, reportOf, resultsOf } from '../runs/report';
import type { Session } from './session';
import { States } from './states';
import { tellOfUnserved } from './unserved';
import type { Frame, WatchOptions } from '../runs/frames';
import type { ErrorGroup, ItemFilter, ItemLine } from '../runs/item-lines';
import type {
  AnswerOptions,
  WaitingFor,
  ItemsFile,
  RetryOptions,
  RunReport,
  TuneOptions,
  NodeCalls,
} from '../runs/types';
import { tuneSignal } from '../runs/tuning';
import { valuesOf } from '../runs/values';
import { watchRun } from '../runs/watch';
import { callsOf } from '../runs/calls';
import { tellOfMissingSecrets, requireSecrets } from './secrets';
import { type Finder, checkNotOvertaken, watchTurns } from './same-job';

/** A larger input goes to an approval through the store. */
const INLINE_ANSWER_BYTES = 1024;
/** That of a node's error. */
const LONGEST_REASON = 1000;

/** One run of a pipeline. All that it tells is read from Temporal's event log and the store, with no worker. */
export class Run<Result = Json> extends Execution {
  /** It is a dry run. */
  readonly isDry: boolean;
  /** It was started with a limit. */
  readonly isTrial: boolean;
  private readonly record: RunRecord;

  constructor(session: Session, description: Description) {
    super(session, description);
    const { temporal, store } = session;
    this.isTrial = 'trial' in (description.workflowExecutionInfo!.memo?.fields ?? {});
    this.isDry = description.workflowExecutionInfo!.memo?.fields?.dryRun !== undefined;
    this.record = new RunRecord(temporal, store, new RunHistory(temporal, this.id, this.runId));
  }

  /** Undefined if Temporal has no workflow with this id. */
  static async find(session: Session, id: string): Promise<Run | undefined> {
    const description = await describe(session.temporal, id);
    const type = description?.workflowExecutionInfo?.type?.name;
    if (!description || type === 'runPipeline') return description && new Run(session, description);
    throw new FanfoldError('NOT_FOUND', `"${id}" is not the run of a pipeline, but a ${type} workflow.`);
  }

  /** @internal */
  static finder(session: Session): Finder {
    return async (id) => {
      const run = await Run.find(session, id);
      if (!run) return undefined;
      const { noWorker = false } = await run.withPresence<{ status: string; noWorker?: boolean }>({
        status: 'running',
      });
      return { record: await run.record.fork(), isStranded: noWorker };
    };
  }

  /** The report, once the run has ended. It resolves for every final status. */
  async result(): Promise<RunReport> {
    const ended = new AbortController();
    void tellOfUnserved(this.session, this, ended.signal);
    void tellOfMissingSecrets(this.session.target, this.record, ended.signal);
    const turns = watchTurns(this.session, this, this.record.history, Run.finder(this.session), ended.signal);
    await this.end().finally(() => ended.abort());
    const stranded = await turns;
    if (stranded) throw stranded;
    return this.report();
  }

  /** The report as it is now. */
  async report(): Promise<RunReport> {
    const report = await this.withPresence(await reportOf(await this.record.fork()));
    const retriedBy =
      report.status !== 'running' &&
      (await retryOf(this.id, report.retryOf !== undefined, (id) => this.recordOf(id)));
    return retriedBy ? { ...report, retriedBy } : report;
  }

  /** The run's nodes and how they are connected. Undefined until a worker has taken it up. */
  async outline(): Promise<Outline | undefined> {
    return (await this.record.history.update()).compiled?.outline;
  }

  /**
   * The run's own output, once it has ended. For `client.forEach` under `resultMode: 'all'`, that is the
   * function's values in index order. A row that failed has none.
   */
  results(): AsyncIterable<Result>;
  /** A node's whole output: a collection's rows, an End node's entries, or else the one value. */
  results(node: string): AsyncIterable<Json>;
  async *results(node?: string): AsyncIterable<Result | Json> {
    if (node === undefined) await this.end();
    const record = await this.record.fork();
    yield* this.unlessNotKept(
      node === undefined && isFunctionQueue(this.taskQueue)
        ? valuesOf(record, LOOP_NAME, CALL_NAME)
        : resultsOf(record, node ?? record.outline.output),
    );
  }

  /** What happened to each item, in a For-Each or in a node of its body. */
  async *items(node: string, filter: ItemFilter = {}): AsyncIterable<ItemLine> {
    yield* this.unlessNotKept(linesWithInside(await this.record.fork(), node, filter));
  }

  /** Undefined for an item that has not run. In nested loops, a path of indexes says which is meant. */
  async item(node: string, index: number | number[]): Promise<ItemLine | undefined> {
    const path = [index].flat();
    const outer = path.length > 1 ? { from: path[0], through: path[0] } : {};
    for await (const line of this.items(node, { ...outer, index: path.at(-1) })) {
      if (path.length === 1 || line.path?.join() === path.join()) return line;
    }
  }

  /** The same as `items`, as the lines of a CSV file that a pipeline can read back. */
  async *itemsAsCsv(node: string, filter: ItemFilter = {}): AsyncIterable<string> {
    const record = await this.record.fork();
    yield* this.unlessNotKept(itemsAsCsv(() => linesWithInside(record, node, filter)));
  }

  /** The failures of its items, grouped by cause, the most frequent first. With a node, those in it. */
  async errors(node?: string): Promise<ErrorGroup[]> {
    return errorGroups(await this.record.fork(), node);
  }

  /** Of a dry run that has ended: how many calls each node would make, and the first of them. */
  async calls(): Promise<NodeCalls[]> {
    if (!this.isDry)
      throw new FanfoldError('USAGE', `"${this.id}" is not a dry run. Its requests are in its items.`);
    const record = await this.record.fork();
    return callsOf(record, await reportOf(record), await this.session.registry(this.taskQueue));
  }

  /** Live frames, until the run ends. */
  async *watch(options: WatchOptions = {}): AsyncIterable<Frame> {
    yield* watchRun(await this.record.fork(), options);
  }

  /** The approval that it waits at now, as in the report. */
  async waitingFor(): Promise<WaitingFor | undefined> {
    return awaitedApproval(await this.record.fork());
  }

  /** Makes `input` the result of the approval that it waits at, and gives that node's name. It throws if another answer came first. */
  async approve({ node, input }: AnswerOptions & { input?: unknown } = {}): Promise<string> {
    return this.answer({
      node,
      input: await this.session.store.packValue(checkInput(input ?? null), INLINE_ANSWER_BYTES),
    });
  }

  /** Like `approve`, but the approval fails as `REJECTED`. */
  reject({ node, reason }: AnswerOptions & { reason?: string } = {}): Promise<string> {
    return this.answer({ node, rejected: true, reason: reason?.slice(0, LONGEST_REASON) });
  }

  /** Changes the limits of an open outermost loop. The change survives crashes. */
  async tune(options: TuneOptions): Promise<void> {
    await this.tell(async (handle) =>
      handle.signal(TUNE_SIGNAL, await tuneSignal(await this.record.fork(), options)),
    );
  }

  /** The limits of an outermost loop that are in force now. */
  async limits(loop: string): Promise<Limits> {
    return limitsOf(await this.record.fork(), loop);
  }

  /** Starts a run that reuses what succeeded and runs the rest. If there have been retries, it goes on from the last. */
  async retry(options: RetryOptions = {}): Promise<Run<Result>> {
    const { session } = this;
    if (this.isDry)
      throw refusal(this.id, 'it was a dry run, so it has sent nothing. Start a run without --dry-run.');
    const { latest, nextId: id, ...line } = await this.line();
    if (latest.id !== this.id)
      session.target.notify(`"${this.id}" has been retried before: going on from "${latest.id}".`);

    const { corrections: fromFile, passedOver } =
      options.items === undefined ? {} : await correctionsIn(options.items, { ...line, latest });
    const registry = await session.registry(this.taskQueue);
    const { name, plan, ...request } = await repairRequest(latest, registry, options, fromFile);
    if (fromFile) session.target.notify(`Items that the file corrects: ${Object.keys(fromFile).length}.`);
    if (passedOver)
      session.target.notify(`Rows passed over, since their items have succeeded by now: ${passedOver}.`);
    await requireSecrets(session, plan);
    await checkNotOvertaken(session, latest, request.repair!);
    await new States(session).checkRetry(latest, request.repair!);
    const argument = await session.pipelineInput(request, this.taskQueue);
    if (
      !(await session.launch({
        workflowType: 'runPipeline',
        id,
        name,
        argument,
        repairs: this.taskQueue,
        trial: request.limit !== undefined || undefined,
      }))
    ) {
      throw refusal(this.id, `another retry, "${id}", has just started.`);
    }
    return (await Run.find(session, id)) as Run<Result>;
  }

  /** The items that a file of corrections changes, in the form of `setItems`. It starts nothing. */
  async corrections(file: ItemsFile): Promise<Record<string, Json>> {
    return (await correctionsIn(file, await this.line())).corrections;
  }

  /** @internal Of a retry: what it asks of the items of each outermost loop that goes on, by name. */
  async repairs(): Promise<Map<string, ItemRepair>> {
    const { loops = {} } = (await (await this.record.fork()).manifest())?.repair ?? {};
    return new Map(Object.entries(loops).map(([name, { repair = {} }]) => [name, repair]));
  }

  protected override async checkCanGoOn(): Promise<void> {
    const { session, taskQueue } = this;
    // Another command's worker has secrets of its own.
    if (
      !session.target.server ||
      (taskQueue !== session.target.taskQueue && (await session.hasWorker(taskQueue)))
    )
      return;
    const record = await this.record.fork();
    const { stopping, endedAt } = record.history;
    const manifest = stopping || endedAt ? undefined : await record.manifest();
    if (manifest) await requireSecrets(session, manifest.plan, taskQueue);
  }

  private async line(): Promise<Line> {
    return lineOf(await this.record.fork(), (other) => this.recordOf(other));
  }

  private async recordOf(id: string): Promise<RunRecord | undefined> {
    return (await Run.find(this.session, id))?.record.fork();
  }

  private answer(answer: Partial<Answer>): Promise<string> {
    return answerApproval(this.record.history, answer, (whole) =>
      this.tell((handle) => handle.signal(ANSWER_SIGNAL, whole)),
    );
  }

  /** What the pipeline chose not to keep is no error, but an empty answer needs its reason. */
  private async *unlessNotKept<T>(lines: AsyncIterable<T>): AsyncIterable<T> {
    try {
      yield* lines;
    } catch (error) {
      if (!(error instanceof FanfoldError) || error.code !== 'NOT_KEPT') throw error;
      this.session.target.notify(error.message);
    }
  }
}
