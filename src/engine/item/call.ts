import { time } from '../../platform/system/time';
import { timeoutFailure } from '../graph';
import { isForeign, keptUnder, type PlanNode } from '../plan';
import { INTERRUPTED, SKIPPED_BY_WHEN, itemsOf, type NodeRun, type Scope, type Step } from '../run';
import type { TemplateOptions, Watcher } from '../../language/expressions/types';
import type { Connection } from '../../nodes/connection';
import type { LogLevel, NodeContext, Original, StepOptions } from '../../nodes/define';
import type { Environment } from '../../nodes/environment';
import { StoreError } from '../../platform/store/objects';
import type { Bytes, StoreBytes } from '../../platform/values/bytes';
import { checkItem, checkValue } from '../../platform/values/check';
import type { Collect, Pages } from '../../platform/values/collection';
import { toFailure } from '../../platform/values/errors';
import {
  andThen,
  type Awaitable,
  type Json,
  type JsonObject,
  type List,
  type Value,
  type ValueObject,
} from '../../platform/values/value';
import type { Job } from './job';
import { heldOriginal, isPassedOn, originalOf } from './originals';
import { PARKED } from './parking';
import type { PreparedNode } from './prepared-node';
import { ScopeVariables, inputOf } from './variables';
import { Deadline } from './deadline';
import { collectResumable, type CursorPages } from './resumable';
import { awaitTurn, type RunContext } from './context';
import { mustNotRepeat } from '../decide';
import { FunctionSteps } from './function-steps';
import { describeRequest, withRequest } from './recorded-request';
import type { Message } from '../../nodes/http/outgoing';
import type { StepAttempt } from './step-attempt';
import { wouldWait } from '../../platform/values/placeholders';
import type { StandInContext } from './transport';
import { sendPart } from './part';
import type { Visit } from './visit';
import type { DryCounts } from '../dry-counts';

const LONGEST_MESSAGE = 1000;
const MOST_WARNINGS = 10;
/** How long a Stop lets a write in flight wait for its answer. */
export const ANSWER_GRACE_MS = 10_000;

/** What a call that serves many items has in the place of one item's. */
interface SharedRequest {
  key: string;
  mayBeUnderWay: boolean;
  variables: ValueObject;
  rows: Call[];
}

/** One attempt at one node: the context that it is given, and the timeout and interruption that end it. */
export class Call implements StandInContext {
  readonly prepared: PreparedNode;
  readonly scopeVariables: ScopeVariables;
  /** A commit that adds to one which was made already takes the next round, and so another key. */
  round = 0;
  private readonly deadline?: Deadline;
  /** For a commit: how often it has had a new key. */
  renewals?: number;
  /** Set if the node has a record. */
  attempt?: StepAttempt;
  /** Its config, once that is evaluated. */
  config?: ValueObject;
  firstRequest?: Message;
  latestRequest?: Message;
  carrier?: Call;
  dryCounts?: DryCounts;
  reply?: StandInContext['reply'];
  /** Set once its request has asked to leave, and how often this attempt has sent that again. */
  visit?: Visit;
  resends = 0;
  /** Its config, once its schema has passed it. */
  parsed?: Record<string, unknown>;
  /** Set if it was parked: completes the run that it then gets. */
  finish?: (run: NodeRun) => Awaitable<NodeRun>;
  private hasSent = false;
  private hasResult = false;
  private abort?: (run: NodeRun) => void;
  private steps?: FunctionSteps;
  private skips?: string;
  private controller?: AbortController;
  private abortListeners: ((reason: unknown) => void)[] = [];
  private metadata?: ValueObject;
  private original?: Original;
  private branch?: string;
  private holdMs?: number;
  private again?: true;
  private warnings?: string[];

  private constructor(
    readonly context: RunContext,
    private readonly planNode: PlanNode,
    readonly scope: Scope,
    readonly timeoutMs: number | undefined,
    private readonly shared?: SharedRequest,
  ) {
    this.prepared = context.job.prepare(planNode);

    this.scopeVariables = new ScopeVariables(
      context.job,
      scope,
      this.prepared.source,
      planNode.reads,
      this,
      shared && [shared.variables],
    );
    if (timeoutMs !== undefined && !this.prepared.definition?.timesItself && !isForeign(planNode))
      this.deadline = new Deadline(timeoutMs);
  }

  /** Does a node's work, if its `when` holds. Whatever the work throws becomes the node's failure. */
  static make(
    context: RunContext,
    node: PlanNode,
    scope: Scope,
    work: (call: Call) => Awaitable<NodeRun>,
  ): Awaitable<NodeRun> {
    return Call.unconditional(context, node, scope, (call) =>
      andThen(call.prepared.applies(call.scopeVariables), (applies) =>
        applies ? work(call) : SKIPPED_BY_WHEN,
      ),
    );
  }

  static unconditional(
    context: RunContext,
    node: PlanNode,
    scope: Scope,
    work: (call: Call) => Awaitable<NodeRun>,
    shared?: SharedRequest,
  ): Awaitable<NodeRun> {
    const startedAt = time.elapsed();
    let call: Call | undefined;
    const timed = (run: NodeRun): Awaitable<NodeRun> => {
      if (Object.isFrozen(run)) return run;
      run.durationMs = Math.round(time.elapsed() - startedAt);
      const isRecorded = run.error ?? (context.job.plan.outline.historyDetail === 'full' && !run.request);
      return call && isRecorded ? withRequest(call, run) : run;
    };
    try {
      // A loop's timeout is for its items, and is kept by whatever runs those. A bulk node's is for its requests.
      const isTimed = node.kind === 'step' ? !node.bulk || shared : node.kind !== 'loop';
      call = new Call(context, node, scope, isTimed ? node.timeoutMs : undefined, shared);
      const run = work(call);
      if (run === PARKED) call.finish = timed;
      return run instanceof Promise ? call.supervise(run, timed) : timed(run);
    } catch (error) {
      return timed(failedRun(context.job, error));
    }
  }

  /** Settles at the timeout or the interruption, even if the work ignores its signal. */
  private supervise(work: Promise<NodeRun>, timed: (run: NodeRun) => Awaitable<NodeRun>): Promise<NodeRun> {
    const { timeoutMs, context } = this;
    return new Promise((resolve, reject) => {
      let unlisten: (() => void) | undefined = undefined;
      let cancelGrace: (() => void) | undefined;
      const end = (run: NodeRun): void => {
        this.deadline?.cancel();
        cancelGrace?.();
        unlisten?.();
        resolve(timed(run));
      };
      const abort = (this.abort = (run: NodeRun): void => {
        end(run);
        (this.controller ??= new AbortController()).abort();
        for (const listener of this.abortListeners.splice(0)) listener(this.controller.signal.reason);
      });
      this.deadline?.start(() => abort({ status: 'failed', error: timeoutFailure(timeoutMs!) }));
      unlisten = context.interrupt.listen(() => {
        if (this.awaitsAnswer) cancelGrace = time.after(ANSWER_GRACE_MS, () => abort(INTERRUPTED));
        else abort(INTERRUPTED);
      });
      work.then(end, (error: unknown) => {
        if (!(error instanceof StoreError)) return end(failedRun(context.job, error));
        reject(error);
        end(INTERRUPTED);
      });
    });
  }

  /** It has a write in flight, whose outcome would be unknown if it were cut short. */
  private get awaitsAnswer(): boolean {
    const { attempt, shared, hasSent } = this;
    if (shared) return shared.rows.some((row) => row.awaitsAnswer);
    // Whoever makes such a call sees to its end.
    if (isForeign(this.planNode)) return hasSent;
    const parts = Object.values(attempt?.step.steps ?? {});
    return (
      (hasSent && !!attempt && mustNotRepeat(attempt.rules)) ||
      parts.some((part) => part.state === 'sent' && mustNotRepeat(part))
    );
  }

  /** Whether its call took effect, where that is known without looking at its failure. */
  get hadEffect(): boolean | undefined {
    return this.hasSent ? this.hasResult || undefined : false;
  }

  noteSending(isRepeat = false): void {
    this.hasSent = true;
    if (isRepeat && this.attempt?.rules.kind === 'write') this.attempt.step.resent = true;
    for (const row of this.shared?.rows ?? []) row.noteSending(isRepeat);
  }

  noteRequest(message: Message): void {
    this.firstRequest ??= message;
    this.latestRequest = message;
  }

  describeRequest(given?: Parameters<StandInContext['describeRequest']>[0]): Promise<ValueObject> {
    return describeRequest(this, this.latestRequest, given);
  }

  get isDryRun(): boolean {
    return this.context.job.manifest.dryRun === true;
  }

  requireReal(value: Value): void {
    this.scopeVariables.placeholders?.refuse(value);
  }

  /** A wait before the call. It is no part of the timeout, and nothing follows it once the work is interrupted. */
  waitFor(wait: Awaitable<void>): Awaitable<void> {
    const goOn = (): Awaitable<void> =>
      this.context.interrupt.fired || this.controller?.signal.aborted ? this.interrupt() : undefined;
    return wait ? this.untimed(wait).then(goOn) : goOn();
  }

  /** Ends the attempt as interrupted. The promise never settles, so that the work goes no further. */
  interrupt(): Promise<never> {
    this.abort?.(INTERRUPTED);
    return new Promise(() => {});
  }

  /** The run of a node that gave this result. */
  completed(result: unknown): NodeRun {
    const { secrets } = this.prepared;
    // Of the rows that share a request, only the first counts it.
    const dryCounts = this.hasResult ? undefined : this.dryCounts;
    this.hasResult = true;
    const value = checkValue(result ?? null, 'its result');
    const output = secrets
      ? { result: secrets.hide(value), metadata: this.metadata && secrets.hide(this.metadata) }
      : { result: value, metadata: this.metadata };
    const run: NodeRun = {
      status: 'completed',
      output,
      branch: this.branch,
      holdMs: this.holdMs,
      durationMs: 0,
    };
    if (this.isPassedOn) run.output!.original = this.originalFor(result as Value);
    if (dryCounts) run.dryRun = dryCounts;
    if (this.again) run.again = true;
    if (this.warnings) run.warnings = this.warnings;
    if (this.skips !== undefined) run.skips = this.skips;
    return run;
  }

  failed(error: unknown): NodeRun {
    return failedRun(this.context.job, error);
  }

  get node(): string {
    return this.planNode.name;
  }

  get pipeline(): string {
    return this.context.job.plan.outline.name;
  }

  get keptUnder(): string {
    return keptUnder(this.context.job.plan);
  }

  get runId(): string {
    return this.context.job.manifest.id;
  }

  get idempotencyKey(): string {
    if (this.shared) return this.shared.key;
    const { renewals = this.renewals, origin = this.origin } = this.record ?? {};
    const key = this.context.job.idempotencyKey(this.node, this.scope, origin);
    const renewed = renewals ? `${key}~${renewals}` : key;
    return this.round ? `${renewed}_${this.round}` : renewed;
  }

  private get record(): Step | undefined {
    return this.context.log?.item.steps?.[this.node];
  }

  /** Outside loops: the execution that its key is made of, until it has a record. Version 2 kept that in the repair. */
  get origin(): string {
    const { execution, repair } = this.context.job.manifest;
    return repair?.unsettled?.[this.node] ?? execution;
  }

  now(): number {
    const { log } = this.context;
    return log ? (log.step(this.node).now ??= time.now()) : time.now();
  }

  execution(current: ValueObject): ValueObject {
    const { log } = this.context;
    return log ? (log.step(this.node).execution ??= current) : current;
  }

  get kind(): NodeContext['kind'] {
    return this.attempt?.rules.kind ?? this.planNode.callKind;
  }

  get repeat(): NodeContext['repeat'] {
    const { repeat = 'always' } = this.planNode;
    return repeat === 'auto' ? (this.kind === 'write' ? 'never' : 'always') : repeat;
  }

  get mayBeUnderWay(): boolean {
    return this.shared?.mayBeUnderWay ?? this.attempt?.isInDoubt ?? false;
  }

  step<T>(
    name: string,
    work: (step: { idempotencyKey: string }) => Awaitable<T>,
    options?: StepOptions,
  ): Promise<T> {
    return (this.steps ??= new FunctionSteps(this)).run(name, work, options) as Promise<T>;
  }

  turn(): Awaitable<void> {
    return awaitTurn(this.context, 'request');
  }

  holdRequests(ms: number): void {
    this.context.holds.update({ until: time.now() + ms, by: this.node });
  }

  part<T>(request: () => Promise<T>): Promise<T> {
    return sendPart(this, request);
  }

  skipItem(reason: string): void {
    this.skips = reason.slice(0, LONGEST_MESSAGE);
  }

  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  onAbort(listener: (reason: unknown) => void): () => void {
    const signal = this.controller?.signal;
    if (signal?.aborted) listener(signal.reason);
    else this.abortListeners.push(listener);
    return () => (this.abortListeners = this.abortListeners.filter((other) => other !== listener));
  }

  untimed<T>(promise: Promise<T>): Promise<T> {
    return this.deadline?.untimed(promise) ?? promise;
  }

  connection(name: string): Promise<Connection> {
    return this.context.job.connections.get(name);
  }

  get input(): Value {
    return inputOf(this.context.job, this.scope)[0]?.result ?? null;
  }

  get environment(): Environment {
    return this.context.job.services.environment;
  }

  get trialFolder(): string | undefined {
    const { job } = this.context;
    return job.divertsFiles ? this.environment.trialFolder(job.manifest.id) : undefined;
  }

  get stagedBefore(): JsonObject | undefined {
    return this.context.job.manifest.state?.staged?.[this.node];
  }

  get transaction(): unknown {
    return this.context.transaction;
  }

  get collect(): Collect {
    return (pages) => this.context.job.services.store.collect(this.screened(pages));
  }

  get storeBytes(): StoreBytes {
    const { storeBytes } = this.context.job.services.store;
    return this.prepared.secrets?.screenBytes(storeBytes, (message) => this.warn(message)) ?? storeBytes;
  }

  private async *screened(pages: Pages): AsyncIterable<Value[]> {
    for await (const page of pages) {
      this.signal.throwIfAborted();
      yield this.screen(page);
    }
  }

  private screen(page: Value[]): Value[] {
    const checked = page.map((element) => checkItem(element, 'an element of its result'));
    return this.prepared.secrets?.hide(checked) ?? checked;
  }

  collectResumable<Cursor extends Json>(pages: CursorPages<Cursor>): Promise<List> {
    const { job, bookmark } = this.context;
    const { store, secrets } = job.services;
    return collectResumable(store, this.prepared.secrets ?? secrets.only([]), bookmark, pages, (page) =>
      this.screen(page),
    );
  }

  evaluate(
    template: Json,
    variables?: ValueObject,
    options?: TemplateOptions & { watcher?: Watcher },
  ): Awaitable<Value> {
    // These read replies, so they go by the clock.
    const live = Object.assign(this.scopeVariables.with(variables ?? {}), { now: time.now });
    return this.prepared.template(template, options).evaluate(live, options?.watcher);
  }

  variables(): Awaitable<JsonObject> {
    return this.scopeVariables.named(this.prepared.scriptReferences);
  }

  log(level: LogLevel, message: string): void {
    const { services } = this.context.job;
    const path = itemsOf(this.scope).map(({ index }) => index);
    const fields = { run: this.runId, node: this.node, ...(path.length > 0 && { item: path.join('/') }) };
    services.log(level, services.secrets.hideText(message), fields);
  }

  warn(message: string): void {
    const warning = this.context.job.services.secrets.hideText(message).slice(0, LONGEST_MESSAGE);
    const warnings = (this.warnings ??= []);
    if (warnings.length < MOST_WARNINGS && !warnings.includes(warning)) warnings.push(warning);
  }

  setMetadata(metadata: ValueObject): void {
    this.metadata = metadata;
  }

  get written(): JsonObject {
    return this.prepared.source.config;
  }

  evaluateField(name: string, options: TemplateOptions): Awaitable<Value> {
    return this.prepared.template(this.written[name], options).evaluate(this.scopeVariables);
  }

  private get isPassedOn(): boolean {
    const { plan, services } = this.context.job;
    return isPassedOn(plan, services, this.node);
  }

  private originalFor(result: Value): Value | undefined {
    return this.original ? heldOriginal(this.original, this.prepared.secrets) : this.originalOf(result);
  }

  setOriginal(original: Original): void {
    this.original = original;
  }

  originalOf(value: Value): (Bytes & JsonObject) | undefined {
    return originalOf(this.scopeVariables, value);
  }

  takeBranch(name: string): void {
    this.branch = name;
  }

  holdFor(ms: number): void {
    if (!this.isDryRun) this.holdMs = ms;
  }

  runAgainIn(ms: number): void {
    if (this.isDryRun) throw wouldWait();
    this.holdMs = ms;
    this.again = true;
  }

  get isAgain(): boolean {
    return (this.scope.isAgain ?? this.record?.wait?.again) === true;
  }
}

function failedRun({ services: { secrets } }: Job, error: unknown): NodeRun {
  const failure = toFailure(error);
  const message = secrets.hideText(failure.message);
  failure.message = message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}…` : message;
  failure.code = secrets.hideText(failure.code).slice(0, 100);
  if (failure.body) failure.body = secrets.hide(failure.body);
  return { status: 'failed', error: failure };
}
