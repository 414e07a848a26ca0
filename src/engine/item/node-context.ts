import type { TemplateOptions, Watcher } from '../../language/expressions/types';
import type { Connection } from '../../nodes/connection';
import type { LogLevel, Original } from '../../nodes/define';
import type { Environment } from '../../nodes/environment';
import { time } from '../../platform/system/time';
import type { Bytes, StoreBytes } from '../../platform/values/bytes';
import { checkItem } from '../../platform/values/check';
import type { Collect, Pages } from '../../platform/values/collection';
import { wouldWait } from '../../platform/values/placeholders';
import type { Awaitable, Json, JsonObject, List, Value, ValueObject } from '../../platform/values/value';
import { isForeign, keptUnder, type PlanNode } from '../plan';
import { itemsOf, type NodeRun, type Scope, type Step } from '../run';
import { awaitTurn, type RunContext } from './context';
import { originalOf } from './originals';
import type { PreparedNode } from './prepared-node';
import { collectResumable, type CursorPages } from './resumable';
import { Supervisor } from './supervisor';
import { ScopeVariables, inputOf } from './variables';

export const LONGEST_MESSAGE = 1000;
const MOST_WARNINGS = 10;

/** What a node is given while it runs, and what it says beside its result. `Call` adds all that concerns sending. */
export class BaseContext {
  readonly prepared: PreparedNode;
  readonly scopeVariables: ScopeVariables;
  protected remarks?: Pick<NodeRun, 'branch' | 'holdMs' | 'again' | 'warnings' | 'skips'>;
  protected metadata?: ValueObject;
  protected original?: Original;
  private ownSupervisor?: Supervisor;

  constructor(
    readonly context: RunContext,
    protected readonly planNode: PlanNode,
    readonly scope: Scope,
    readonly timeoutMs: number | undefined,
    variables?: ValueObject,
  ) {
    const { job } = context;
    this.prepared = job.prepare(planNode);
    const { source } = this.prepared;
    this.scopeVariables = new ScopeVariables(
      job,
      scope,
      source,
      planNode.reads,
      this,
      variables && [variables],
    );
  }

  /** A node that ends at once never needs one. */
  get supervisor(): Supervisor {
    if (this.ownSupervisor) return this.ownSupervisor;
    const timesItself = this.prepared.definition?.timesItself || isForeign(this.planNode);
    return (this.ownSupervisor = new Supervisor(
      this.context.interrupt,
      timesItself ? undefined : this.timeoutMs,
    ));
  }

  get signal(): AbortSignal {
    return this.supervisor.signal;
  }

  onAbort(listener: (reason: unknown) => void): () => void {
    return this.supervisor.onAbort(listener);
  }

  untimed<T>(promise: Promise<T>): Promise<T> {
    return this.supervisor.untimed(promise);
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

  get isDryRun(): boolean {
    return this.context.job.manifest.dryRun === true;
  }

  get isAgain(): boolean {
    return (this.scope.isAgain ?? this.record?.wait?.again) === true;
  }

  get written(): JsonObject {
    return this.prepared.source.config;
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

  connection(name: string): Promise<Connection> {
    return this.context.job.connections.get(name);
  }

  turn(): Awaitable<void> {
    return awaitTurn(this.context, 'request');
  }

  holdRequests(ms: number): void {
    this.context.holds.update({ until: time.now() + ms, by: this.node });
  }

  now(): number {
    const { log } = this.context;
    return log ? (log.step(this.node).now ??= time.now()) : time.now();
  }

  execution(current: ValueObject): ValueObject {
    const { log } = this.context;
    return log ? (log.step(this.node).execution ??= current) : current;
  }

  evaluate(
    template: Json,
    variables?: ValueObject,
    options?: TemplateOptions & { watcher?: Watcher },
  ): Awaitable<Value> {
    // These read replies, so they go by the clock.
    return this.prepared
      .template(template, options)
      .evaluate(this.scopeVariables.live(variables), options?.watcher);
  }

  evaluateField(name: string, options: TemplateOptions): Awaitable<Value> {
    return this.prepared.template(this.written[name], options).evaluate(this.scopeVariables);
  }

  variables(): Awaitable<JsonObject> {
    return this.scopeVariables.named(this.prepared.scriptReferences);
  }

  requireReal(value: Value): void {
    this.scopeVariables.placeholders?.refuse(value);
  }

  originalOf(value: Value): (Bytes & JsonObject) | undefined {
    return originalOf(this.scopeVariables, value);
  }

  get collect(): Collect {
    return (pages) => this.context.job.services.store.collect(this.screened(pages));
  }

  collectResumable<Cursor extends Json>(pages: CursorPages<Cursor>): Promise<List> {
    const { job, bookmark } = this.context;
    const { store, secrets } = job.services;
    return collectResumable(store, this.prepared.secrets ?? secrets.only([]), bookmark, pages, (page) =>
      this.screen(page),
    );
  }

  get storeBytes(): StoreBytes {
    const { storeBytes } = this.context.job.services.store;
    return this.prepared.secrets?.screenBytes(storeBytes, (message) => this.warn(message)) ?? storeBytes;
  }

  log(level: LogLevel, message: string): void {
    const { services } = this.context.job;
    const path = itemsOf(this.scope).map(({ index }) => index);
    const fields = { run: this.runId, node: this.node, ...(path.length > 0 && { item: path.join('/') }) };
    services.log(level, services.secrets.hideText(message), fields);
  }

  warn(message: string): void {
    const warning = this.context.job.services.secrets.hideText(message).slice(0, LONGEST_MESSAGE);
    const warnings = ((this.remarks ??= {}).warnings ??= []);
    if (warnings.length < MOST_WARNINGS && !warnings.includes(warning)) warnings.push(warning);
  }

  setMetadata(metadata: ValueObject): void {
    this.metadata = metadata;
  }

  setOriginal(original: Original): void {
    this.original = original;
  }

  skipItem(reason: string): void {
    (this.remarks ??= {}).skips = reason.slice(0, LONGEST_MESSAGE);
  }

  takeBranch(name: string): void {
    (this.remarks ??= {}).branch = name;
  }

  holdFor(ms: number): void {
    if (!this.isDryRun) (this.remarks ??= {}).holdMs = ms;
  }

  runAgainIn(ms: number): void {
    if (this.isDryRun) throw wouldWait();
    this.remarks = { ...this.remarks, holdMs: ms, again: true };
  }

  protected get record(): Step | undefined {
    return this.context.log?.item.steps?.[this.node];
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
}
