import { time } from '../../platform/system/time';
import { isForeign, type PlanNode, type StepNode } from '../plan';
import type { NodeRun, Scope, Step } from '../run';
import { checkItem } from '../../platform/values/check';
import { materialize } from '../../platform/values/collection';
import { andThen, type Awaitable, type JsonObject, type ValueObject } from '../../platform/values/value';
import { PARKED } from './parking';
import { parseConfig } from './prepared-node';
import { joinRequest } from './bulk';
import { Call } from './call';
import { awaitTurn, type RunContext } from './context';
import { commitAlone } from './unbatched';
import { callKindOf, type StepDefinition } from '../../nodes/define';
import type { Rules } from '../decide';
import { requestOf, requestHashV2 } from './request';
import { renewIfStale } from '../steps';
import { awaitServer, conclude } from './resend';
import { StepAttempt } from './step-attempt';
import { Once } from './memory/once';

type Send = (call: Call, config: ValueObject) => Awaitable<NodeRun>;

/** One attempt at a node that has no body. */
export function attemptStep(context: RunContext, node: StepNode, scope: Scope): Awaitable<NodeRun> {
  if (node.batch) return Call.make(context, node, scope, stage);
  const run = node.quick
    ? Call.make(context, node, scope, compute)
    : attemptCall(
        context,
        node,
        scope,
        node.bulk ? joinRequest : context.job.callsForeign(node) ? callForeign : perform,
      );
  return node.waits && context.log ? andThen(run, (ran) => withWait(context.log!.step(node.name), ran)) : run;
}

function compute(call: Call): Awaitable<NodeRun> {
  return andThen(call.prepared.config(call.scopeVariables), (config) =>
    perform(call, (call.config = config)),
  );
}

/** One attempt at a node that does more than compute, as its record allows: it may be replayed, refused or sent. */
export function attemptCall(
  context: RunContext,
  node: PlanNode,
  scope: Scope,
  send: Send,
  resends = 0,
): Awaitable<NodeRun> {
  const parked = context.parking?.unpark();
  let made = parked?.[0] as Call | undefined;
  // A request that is sent again holds its key already.
  const once = node.once && !resends ? new Once(context.job) : undefined;
  const work = (call: Call): Awaitable<NodeRun> => {
    made = call;
    call.resends = resends;
    const step = context.log?.item.steps?.[node.name];
    if (step?.wait?.again && !scope.isAgain && time.now() < step.wait.until)
      return { status: 'completed', again: true };
    if (step) renewIfStale(step, scope);
    // A read that is made again sees the time as it is now.
    if (step && node.callKind === 'read' && !step.run) step.now = step.execution = undefined;

    return andThen(configOf(call), (config) => takeStep(call, config, send, once));
  };
  const run = parked?.[1] ?? Call.make(context, node, scope, work);
  if (run === PARKED) return run;
  const ended = andThen(run, (ran) =>
    made ? conclude(made, ran, () => attemptCall(context, node, scope, send, resends + 1)) : ran,
  );
  return once ? once.releaseAfter(ended) : ended;
}

function configOf(call: Call): Awaitable<ValueObject> {
  const { prepared, scopeVariables } = call;
  // The fields of a bulk node are evaluated for each request.
  return (prepared.node as StepNode).bulk
    ? {}
    : andThen(prepared.config(scopeVariables), (config) => (call.config = config));
}

function takeStep(call: Call, config: ValueObject, send: Send, once?: Once): Awaitable<NodeRun> {
  const { context, prepared } = call;
  const { node, definition } = prepared;
  // What a transaction's own statements do is rolled back with it, so they leave no record.
  if (!context.log || (context.transaction && definition?.connectionField))
    return andThen(call.supervisor.waitFor(awaitTurn(context, 'request')), () => send(call, config));

  const step = context.log.step(node.name);
  if (call.scope.reports) step.hasReported = true;
  const policies = context.job.policiesOver(node);
  const request = { digest: () => requestOf(call, config), hashV2: () => requestHashV2(call) };
  const attempt = (call.attempt = new StepAttempt(
    context.log,
    step,
    rulesOf(call, config, step),
    policies,
    request,
  ));
  if (context.answer && isForeign(node)) {
    // The workflow has made the call since the first pass, which left the record as it was sent.
    const { resent } = step;
    if (!step.resent) step.state = undefined;
    attempt.begin();
    step.resent = resent ?? context.answer.resent;
    call.noteSending();
    return context.answer;
  }
  if (!call.scope.parent) step.origin ??= call.origin;
  const recalling = once ? once.acquire(call).then((shared) => shared ?? attempt.recall()) : attempt.recall();
  return andThen(recalling, (recalled) => {
    if (recalled) return recalled;
    if ((node as StepNode).bulk) return send(call, config);
    // What the schema refuses was never sent, so that comes first.
    if (definition && !('batch' in definition)) call.parsed = parseConfig(definition.config, config);
    return andThen(call.supervisor.waitFor(announce(call, config)), () => {
      if (!definition?.notesSending) call.noteSending();
      return send(call, config);
    });
  });
}

function rulesOf({ context, prepared: { node, definition } }: Call, config: ValueObject, step: Step): Rules {
  // A function that has steps of its own changes nothing but through those.
  if (step.steps) return { kind: 'read', repeat: 'auto', mayResend: true };
  const declared =
    definition && node.callKind !== 'read' ? callKindOf(definition, config as JsonObject) : undefined;
  const kind = (node as StepNode).bulk
    ? (node.callKind ?? 'write')
    : (declared ?? node.callKind ?? (node.callsOut ? 'overwrite' : undefined));
  return {
    kind,
    repeat: node.repeat,
    reports: step.hasReported,
    mayResend: context.job.policiesOver(node).length > 0,
  };
}

/** Waits for the step's turn, and makes sure that no crash can hide a write. */
function announce(call: Call, config: ValueObject): Awaitable<void> {
  const { context, attempt, node } = call;
  return andThen(awaitServer([call], config), () => {
    if (context.interrupt.fired) return;
    attempt!.begin();
    const saving = attempt!.step.state && context.log!.saveSending(node);
    // A hold may have begun meanwhile.
    return saving?.then(() => awaitTurn(context, 'request'));
  });
}

function perform(call: Call, config: ValueObject): Awaitable<NodeRun> {
  const definition = call.prepared.definition!;
  if ('batch' in definition) return commitAlone(call, definition, config);
  const result = definition.run(call.parsed ?? parseConfig(definition.config, config), call);
  // A plugin's promise may come from another realm or library.
  const isPromise = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
  if (!isPromise) return call.completed(result);
  return Promise.resolve(result).then(
    (value) => (call.steps?.mixUp ? call.failed(call.steps.mixUp) : call.completed(value)),
    async (error: unknown) => {
      await call.steps?.endFailure();
      throw call.steps?.mixUp ?? error;
    },
  );
}

/** The node itself only writes out the call. Whoever runs it then makes that, with its timeout and its retries. */
function callForeign(call: Call, config: ValueObject): Awaitable<NodeRun> {
  const { context, prepared } = call;
  const text = (prepared.definition as StepDefinition).run(
    parseConfig(prepared.definition!.config, config),
    call,
  );
  return call.untimed(
    Promise.resolve(context.callForeign!(context, prepared.node as StepNode, text as string)),
  );
}

/** A wait ends at the time that it was first given, however often its item is interpreted. */
function withWait(step: Step, run: NodeRun): NodeRun {
  const { holdMs, again } = run;
  if (holdMs === undefined && !again) return run;
  const now = time.now();
  const isNew = holdMs !== undefined && (again || !step.wait);
  if (isNew) step.wait = { since: step.wait?.since ?? now, until: now + holdMs, again };
  const { since, until } = step.wait!;
  return { ...run, holdMs: Math.max(0, until - now), waitedMs: Math.min(now, until) - since };
}

/** A row that cannot be committed fails its own item here, rather than the whole batch later. */
function stage(call: Call): Awaitable<NodeRun> {
  const { prepared } = call;
  const { staged } = (prepared.node as StepNode).batch!;
  const fields = prepared.config(call.scopeVariables, (field) => staged.includes(field));
  return andThen(andThen(fields, materialize), (row): NodeRun => {
    parseConfig(prepared.stagedSchema, (call.config = row as ValueObject));
    return {
      status: 'completed',
      output: { result: null },
      staged: { [call.node]: [checkItem(row, 'its row')] },
    };
  });
}
