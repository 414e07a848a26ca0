import {
  RawValue,
  RetryState,
  TerminatedFailure,
  rawValueTypeInfo,
  type RetryPolicy as TemporalPolicy,
} from '@temporalio/common';
import {
  ActivityCancellationType,
  CancellationScope,
  ChildWorkflowCancellationType,
  ParentClosePolicy,
  condition,
  scheduleActivity,
  startChild,
  type ActivityFailure,
} from '@temporalio/workflow';
import { readCall, type ForeignCall } from '../engine/foreign-call';
import { retryDelay } from '../engine/retry';
import { INTERRUPTED } from '../engine/run';
import {
  FOREIGN_ACTIVITY_ID,
  FOREIGN_MEMO,
  NOT_REGISTERED,
  type Answer,
  type Attempts,
  type CallOptions,
} from '../protocol/foreign';
import { summaryOf } from '../protocol/ids';
import { local } from './proxies';
import { workflowFailure } from './failures';
import { foreignFailure, mayHaveTimedOut, temporalPolicyFor } from './foreign-failures';
import { gotNoAnswer } from '../engine/decide';

/** How long a Stop waits for a child to clean up. One that takes longer goes on by itself. */
const CLEAN_UP_MS = 30_000;
/** When a child that has not ended is looked at. Each wait is twice the last, so that the history stays short. */
const FIRST_LOOK_MS = 4000;
const LONGEST_LOOK_MS = 3_600_000;

/** Results are read by Fanfold, since the SDK would round long integers, and fail for ever at a protobuf. */
const RAW_RESULT = { outputType: rawValueTypeInfo };

/** Calls a user's activity or workflow, with its retries. Cancelling the current scope interrupts it. */
export async function callForeign(options: CallOptions, text: string): Promise<[Answer, data?: Uint8Array]> {
  const { target, policy, timeoutMs, made = 0 } = options;
  const call = readCall(text);
  const scope = CancellationScope.current();
  const since = Date.now();
  let isResent = false;
  for (let attempts = made; !scope.consideredCancelled;) {
    const retry = temporalPolicyFor(policy, attempts);
    const startedAt = Date.now();
    const ending = await (target === 'activity' ? callActivity : callChild)(options, call, retry).then(
      (result) => ({ result }),
      (error: unknown) => ({ error }),
    );
    if ('error' in ending && scope.consideredCancelled) break;

    const { retryState } = ('error' in ending ? ending.error : {}) as Partial<ActivityFailure>;
    const tookMs = Date.now() - startedAt;
    let own: Attempts = { count: 1 };
    if (retryState === RetryState.MAXIMUM_ATTEMPTS_REACHED) own.count = retry.maximumAttempts!;
    else if (retry.maximumAttempts !== 1 && tookMs >= Number(retry.initialInterval))
      own = await countAttempts(options, call);
    attempts += own.count;
    isResent ||= mayHaveTimedOut(own, retry, tookMs - (timeoutMs ?? Infinity));
    const took = {
      durationMs: Date.now() - since,
      ...(attempts > 1 && { attempts }),
      ...(isResent && !options.isRepeatable && { resent: true as const }),
    };
    if ('result' in ending) {
      const { metadata, data } = ending.result?.payload ?? {};
      const encoding = metadata?.encoding ? new TextDecoder().decode(metadata.encoding) : 'binary/null';
      return [
        { run: { status: 'completed', ...took }, unread: { encoding, numbers: call.numbers } },
        new Uint8Array(data ?? []),
      ];
    }

    const error = foreignFailure(ending.error, timeoutMs);
    const delayMs = retryDelay(policy, error, attempts, Math.random);
    if (delayMs === undefined) return [{ run: { status: 'failed', error, ...took } }];
    isResent ||= gotNoAnswer(error, 'auto');
    await until(() => scope.consideredCancelled, delayMs);
  }
  return [{ run: INTERRUPTED }];
}

/** A call in a workflow of its own: one with arguments that would overfill a loop's history, or an activity's. */
export async function runCall(options: CallOptions): Promise<Answer> {
  const { call } = options;
  const text =
    typeof call === 'string'
      ? call
      : new TextDecoder().decode(
          await CancellationScope.nonCancellable(() => local('Read the arguments').readCall(call)),
        );
  const answer = await callForeign(options, text);
  return CancellationScope.nonCancellable(() => local('Read the result').packAnswer(...answer));
}

function callActivity(
  options: CallOptions,
  call: ForeignCall,
  retry: TemporalPolicy,
): Promise<RawValue | undefined> {
  const given = {
    activityId: activityIdOf(call),
    taskQueue: call.taskQueue,
    startToCloseTimeout: Math.ceil(options.timeoutMs ?? 0) || '3650 days',
    retry,
    // An activity that sends no heartbeats never hears of a cancellation, so a Stop cannot wait for it.
    cancellationType: ActivityCancellationType.TRY_CANCEL,
    allowEagerDispatch: false,
    summary: summaryOf(options.node),
  } as const;
  return scheduleActivity(call.name, argumentsOf(call), given, RAW_RESULT);
}

async function callChild(
  options: CallOptions,
  call: ForeignCall,
  retry: TemporalPolicy,
): Promise<RawValue | undefined> {
  const { workflowId, node, timeoutMs } = options;
  const scope = CancellationScope.current();
  const child = await startChild<(...args: RawValue[]) => Promise<RawValue | undefined>>(call.name, {
    workflowId,
    taskQueue: call.taskQueue,
    args: argumentsOf(call),
    workflowRunTimeout: timeoutMs && Math.ceil(timeoutMs),
    retry,
    cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    memo: { [FOREIGN_MEMO]: node },
    staticSummary: summaryOf(node),
    typeInfo: RAW_RESULT,
  });
  let hasEnded = false;
  const result = child.result().finally(() => (hasEnded = true));
  result.catch(() => {});

  // A child of a type that its worker lacks would wait for ever, and only its own history says why.
  async function hasBegun(): Promise<boolean> {
    const start = await CancellationScope.nonCancellable(() =>
      local('Look at the child').checkChild(workflowId),
    );
    if (typeof start === 'string') return start === 'begun';
    throw workflowFailure({ code: NOT_REGISTERED, message: start.unknown });
  }
  const isOver = (): boolean => hasEnded || scope.consideredCancelled;
  for (let ms = FIRST_LOOK_MS; !(await until(isOver, ms)) && !(await hasBegun());)
    ms = Math.min(2 * ms, LONGEST_LOOK_MS);
  await until(isOver);
  if (!(await until(() => hasEnded, CLEAN_UP_MS))) return scope.cancelRequested;
  return result.catch(async (error: Error) => {
    // Whoever terminated it may have found it stuck, and its history then says why.
    if (error.cause instanceof TerminatedFailure) await hasBegun();
    throw error;
  });
}

/** Whether it came to hold in time. A cancellation does not end the wait. */
async function until(holds: () => boolean, timeoutMs?: number): Promise<boolean> {
  if (!holds() && timeoutMs !== 0)
    await CancellationScope.nonCancellable<unknown>(() =>
      timeoutMs ? condition(holds, timeoutMs) : condition(holds),
    );
  return holds();
}

function activityIdOf({ idempotencyKey }: ForeignCall): string {
  return FOREIGN_ACTIVITY_ID + idempotencyKey;
}

function argumentsOf({ args }: ForeignCall): RawValue[] {
  const utf8 = new TextEncoder();
  return args.map((json) =>
    RawValue.fromPayload({ metadata: { encoding: utf8.encode('json/plain') }, data: utf8.encode(json) }),
  );
}

/** Temporal does not tell a workflow how many attempts a call took. */
async function countAttempts({ target, workflowId }: CallOptions, call: ForeignCall): Promise<Attempts> {
  const { countActivityAttempts, countChildAttempts } = local('Count attempts');
  const found = await CancellationScope.nonCancellable<Attempts | number>(() =>
    target === 'activity' ? countActivityAttempts(activityIdOf(call)) : countChildAttempts(workflowId),
  );
  // The histories of version 2 have the count alone.
  return typeof found === 'number' ? { count: found } : found;
}
