import type { NodeContext, StepOptions } from '../../nodes/define';
import type { Message } from '../../nodes/http/outgoing';
import { time } from '../../platform/system/time';
import { checkValue } from '../../platform/values/check';
import { toFailure } from '../../platform/values/errors';
import { andThen, type Awaitable, type Value, type ValueObject } from '../../platform/values/value';
import { mustNotRepeat } from '../decide';
import type { DryCounts } from '../dry-counts';
import { isForeign, type PlanNode } from '../plan';
import { SKIPPED_BY_WHEN, type NodeRun, type Output, type Scope } from '../run';
import type { RunContext } from './context';
import { FunctionSteps } from './function-steps';
import type { Job } from './job';
import { BaseContext, LONGEST_MESSAGE } from './node-context';
import { heldOriginal, isPassedOn } from './originals';
import { sendPart } from './part';
import { describeRequest, withRequest } from './recorded-request';
import type { StepAttempt } from './step-attempt';
import type { Supervised } from './supervisor';
import type { StandInContext } from './transport';
import type { Visit } from './visit';

/** What a call that serves many items has in the place of one item's. */
interface SharedRequest {
  key: string;
  mayBeUnderWay: boolean;
  variables: ValueObject;
  rows: Call[];
}

/** One attempt at one node: its key, what it has sent, and the run that it comes to. */
export class Call extends BaseContext implements StandInContext, Supervised {
  /** A commit that adds to one which was made already takes the next round, and so another key. */
  round = 0;
  /** For a commit: how often it has had a new key. */
  renewals?: number;
  /** Set if the node has a record. */
  attempt?: StepAttempt;
  /** Its config, once that is evaluated. */
  config?: ValueObject;
  /** Its config, once its schema has passed it. */
  parsed?: Record<string, unknown>;
  firstRequest?: Message;
  latestRequest?: Message;
  carrier?: Call;
  dryCounts?: DryCounts;
  reply?: StandInContext['reply'];
  /** Set once its request has asked to leave, and how often this attempt has sent that again. */
  visit?: Visit;
  resends = 0;
  private readonly startedAt = time.elapsed();
  private hasSent = false;
  private hasResult = false;
  steps?: FunctionSteps;

  private constructor(
    context: RunContext,
    node: PlanNode,
    scope: Scope,
    private readonly shared?: SharedRequest,
  ) {
    // A loop's timeout is for its items, and is kept by whatever runs those. A bulk node's is for its requests.
    const isTimed = node.kind === 'step' ? !node.bulk || shared : node.kind !== 'loop';
    super(context, node, scope, isTimed ? node.timeoutMs : undefined, shared?.variables);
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
    let call: Call | undefined;
    try {
      call = new Call(context, node, scope, shared);
      const run = work(call);
      return run instanceof Promise ? call.supervisor.supervise(call, run) : call.finish(run);
    } catch (error) {
      const run = failedRun(context.job, error);
      return call ? call.finish(run) : { ...run, durationMs: 0 };
    }
  }

  /** Adds its duration, and its request where that is recorded. */
  finish(run: NodeRun): Awaitable<NodeRun> {
    if (Object.isFrozen(run)) return run;
    run.durationMs = Math.round(time.elapsed() - this.startedAt);
    const isRecorded = run.error ?? (this.context.job.plan.outline.historyDetail === 'full' && !run.request);
    return isRecorded ? withRequest(this, run) : run;
  }

  /** The run of a node that gave this result. */
  completed(result: unknown): NodeRun {
    const { secrets } = this.prepared;
    const { plan, services } = this.context.job;
    // Of the rows that share a request, only the first counts it.
    const dryCounts = this.hasResult ? undefined : this.dryCounts;
    this.hasResult = true;
    const value = checkValue(result ?? null, 'its result');
    const output: Output = secrets
      ? { result: secrets.hide(value), metadata: this.metadata && secrets.hide(this.metadata) }
      : { result: value, metadata: this.metadata };
    if (isPassedOn(plan, services, this.node))
      output.original = this.original
        ? heldOriginal(this.original, secrets)
        : this.originalOf(result as Value);
    const run: NodeRun = { status: 'completed', output, durationMs: 0 };
    if (dryCounts) run.dryRun = dryCounts;
    return this.remarks ? Object.assign(run, this.remarks) : run;
  }

  failed(error: unknown): NodeRun {
    return failedRun(this.context.job, error);
  }

  get awaitsAnswer(): boolean {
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
    if (this.shared) for (const row of this.shared.rows) row.noteSending(isRepeat);
  }

  noteRequest(message: Message): void {
    this.firstRequest ??= message;
    this.latestRequest = message;
  }

  describeRequest(given?: Parameters<StandInContext['describeRequest']>[0]): Promise<ValueObject> {
    return describeRequest(this, this.latestRequest, given);
  }

  get idempotencyKey(): string {
    if (this.shared) return this.shared.key;
    const { renewals = this.renewals, origin = this.origin } = this.record ?? {};
    const key = this.context.job.idempotencyKey(this.node, this.scope, origin);
    const renewed = renewals ? `${key}~${renewals}` : key;
    return this.round ? `${renewed}_${this.round}` : renewed;
  }

  /** Outside loops: the execution that its key is made of, until it has a record. Version 2 kept that in the repair. */
  get origin(): string {
    const { execution, repair } = this.context.job.manifest;
    return repair?.unsettled?.[this.node] ?? execution;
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

  part<T>(request: () => Promise<T>): Promise<T> {
    return sendPart(this, request);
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
