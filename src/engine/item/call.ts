import { timeoutFailure } from '../graph';
import type { PlanNode } from '../plan';
import { INTERRUPTED, SKIPPED_BY_WHEN, itemsOf, type NodeRun, type Scope } from '../run';
import type { Connection } from '../../nodes/connection';
import type { LogLevel, NodeContext } from '../../nodes/define';
import type { Environment } from '../../nodes/environment';
import { StoreError } from '../../platform/store/objects';
import type { StoreBytes } from '../../platform/values/bytes';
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
import type { PreparedNode } from './prepared-node';
import { ScopeVariables, inputOf } from './variables';
import { Deadline } from './deadline';
import { collectResumable, type CursorPages } from './resumable';
import { awaitTurn, type Surroundings } from './surroundings';

const LONGEST_MESSAGE = 1000;
const MOST_WARNINGS = 10;

/** What a call that serves many items has in the place of one item's. */
interface SharedRequest {
  key: string;
  mayBeUnderWay: boolean;
  variables: ValueObject;
}

/** One attempt at one node: the context that it is given, and the timeout and interruption that end it. */
export class Call implements NodeContext {
  readonly prepared: PreparedNode;
  readonly scopeVariables: ScopeVariables;
  /** A commit that adds to one which was made already takes the next round, and so another key. */
  round = 0;
  private readonly deadline?: Deadline;
  /** How often the step has had a new key, since it was corrected or undone. */
  renewals?: number;
  private skips?: string;
  private controller?: AbortController;
  private abortListeners: ((reason: unknown) => void)[] = [];
  private metadata?: ValueObject;
  private branch?: string;
  private holdMs?: number;
  private again?: true;
  private warnings?: string[];

  private constructor(
    readonly around: Surroundings,
    private readonly planNode: PlanNode,
    readonly scope: Scope,
    readonly timeoutMs: number | undefined,
    private readonly shared?: SharedRequest,
  ) {
    this.prepared = around.job.prepare(planNode);
    this.renewals = around.memory?.item.steps?.[planNode.name]?.renewals;
    this.scopeVariables = new ScopeVariables(
      around.job,
      scope,
      this.prepared.source,
      planNode.reads,
      this,
      shared && [shared.variables],
    );
    if (timeoutMs !== undefined && !this.prepared.definition?.timesItself)
      this.deadline = new Deadline(timeoutMs);
  }

  /** Does a node's work, if its `when` holds. Whatever the work throws becomes the node's failure. */
  static make(
    around: Surroundings,
    node: PlanNode,
    scope: Scope,
    work: (call: Call) => Awaitable<NodeRun>,
  ): Awaitable<NodeRun> {
    return Call.unconditional(around, node, scope, (call) =>
      andThen(call.prepared.applies(call.scopeVariables), (applies) =>
        applies ? work(call) : SKIPPED_BY_WHEN,
      ),
    );
  }

  static unconditional(
    around: Surroundings,
    node: PlanNode,
    scope: Scope,
    work: (call: Call) => Awaitable<NodeRun>,
    shared?: SharedRequest,
  ): Awaitable<NodeRun> {
    const startedAt = performance.now();
    const timed = (run: NodeRun): NodeRun => {
      if (!Object.isFrozen(run)) run.durationMs = Math.round(performance.now() - startedAt);
      return run;
    };
    try {
      // A loop's timeout is for its items, and is kept by whatever runs those. A bulk node's is for its requests.
      const isTimed = node.kind === 'step' ? !node.bulk || shared : node.kind !== 'loop';
      const call = new Call(around, node, scope, isTimed ? node.timeoutMs : undefined, shared);
      const run = work(call);
      return run instanceof Promise ? call.supervise(run, timed) : timed(run);
    } catch (error) {
      return timed(failedRun(around.job, error));
    }
  }

  /** Settles at the timeout or the interruption, even if the work ignores its signal. */
  private supervise(work: Promise<NodeRun>, timed: (run: NodeRun) => NodeRun): Promise<NodeRun> {
    const { timeoutMs, around } = this;
    return new Promise((resolve, reject) => {
      let unlisten: (() => void) | undefined = undefined;
      const end = (run: NodeRun): void => {
        this.deadline?.cancel();
        unlisten?.();
        resolve(timed(run));
      };
      const abort = (run: NodeRun): void => {
        end(run);
        (this.controller ??= new AbortController()).abort();
        for (const listener of this.abortListeners.splice(0)) listener(this.controller.signal.reason);
      };
      this.deadline?.start(() => abort({ status: 'failed', error: timeoutFailure(timeoutMs!) }));
      unlisten = around.interrupt.listen(() => abort(INTERRUPTED));
      work.then(end, (error: unknown) => {
        if (!(error instanceof StoreError)) return end(failedRun(around.job, error));
        reject(error);
        end(INTERRUPTED);
      });
    });
  }

  /** The run of a node that gave this result. */
  completed(result: unknown): NodeRun {
    const { secrets } = this.prepared;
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
    if (this.again) run.again = true;
    if (this.warnings) run.warnings = this.warnings;
    if (this.skips !== undefined) run.skips = this.skips;
    return run;
  }

  get node(): string {
    return this.planNode.name;
  }

  get pipeline(): string {
    return this.around.job.plan.outline.name;
  }

  get runId(): string {
    return this.around.job.manifest.id;
  }

  get idempotencyKey(): string {
    if (this.shared) return this.shared.key;
    const key = this.around.job.idempotencyKey(this.node, this.scope);
    const renewed = this.renewals ? `${key}~${this.renewals}` : key;
    return this.round ? `${renewed}_${this.round}` : renewed;
  }

  get repeat(): NodeContext['repeat'] {
    return this.planNode.repeat ?? 'always';
  }

  get mayBeUnderWay(): boolean {
    if (this.shared) return this.shared.mayBeUnderWay;
    const { memory, followsCrash, job } = this.around;
    const isUnanswered = this.repeat !== 'never' && memory?.item.steps?.[this.node]?.isUnanswered;
    return Boolean(isUnanswered || followsCrash || job.manifest.repair?.unsettled?.[this.node]);
  }

  turn(): Awaitable<void> {
    return awaitTurn(this.around, 'request');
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
    return this.around.job.connections.get(name);
  }

  get input(): Value {
    return inputOf(this.around.job, this.scope)[0]?.result ?? null;
  }

  get environment(): Environment {
    return this.around.job.services.environment;
  }

  get stagedBefore(): JsonObject | undefined {
    return this.around.job.manifest.state?.staged?.[this.node];
  }

  get transaction(): unknown {
    return this.around.transaction;
  }

  get collect(): Collect {
    return (pages) => this.around.job.services.store.collect(this.screened(pages));
  }

  get storeBytes(): StoreBytes {
    return this.around.job.services.store.storeBytes;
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
    const { job, bookmark } = this.around;
    const { store, secrets } = job.services;
    return collectResumable(store, this.prepared.secrets ?? secrets.only([]), bookmark, pages, (page) =>
      this.screen(page),
    );
  }

  evaluate(template: Json, variables?: ValueObject, options?: { url?: boolean }): Awaitable<Value> {
    const { shadowed } = this.prepared;
    const added =
      variables && shadowed.length
        ? Object.fromEntries(Object.entries(variables).filter(([name]) => !shadowed.includes(name)))
        : variables;
    return this.prepared.template(template, options).evaluate(this.scopeVariables.with(added));
  }

  variables(): Awaitable<JsonObject> {
    return this.scopeVariables.named(this.prepared.scriptReferences);
  }

  log(level: LogLevel, message: string): void {
    const { services } = this.around.job;
    const path = itemsOf(this.scope).map(({ index }) => index);
    const fields = { run: this.runId, node: this.node, ...(path.length > 0 && { item: path.join('/') }) };
    services.log(level, services.secrets.hideText(message), fields);
  }

  warn(message: string): void {
    const warning = this.around.job.services.secrets.hideText(message).slice(0, LONGEST_MESSAGE);
    const warnings = (this.warnings ??= []);
    if (warnings.length < MOST_WARNINGS && !warnings.includes(warning)) warnings.push(warning);
  }

  setMetadata(metadata: ValueObject): void {
    this.metadata = metadata;
  }

  takeBranch(name: string): void {
    this.branch = name;
  }

  holdFor(ms: number): void {
    this.holdMs = ms;
  }

  runAgainIn(ms: number): void {
    this.holdMs = ms;
    this.again = true;
  }

  get isAgain(): boolean {
    return this.scope.isAgain === true;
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
