import {
  allNodes,
  isForeign,
  type Dispatch,
  type Graph,
  type LoopPolicy,
  type PlanNode,
  type RetryPolicy,
} from '../../engine/plan';
import { parseDuration } from '../../platform/values/duration';
import { bulkSizeOf } from './bulk';
import type { Draft } from './draft';
import { highestLimits } from './loop-config';
import { transactionAround } from './placement';
import { retrySchema, type NodeSettings } from './schema';
import { loopPolicySchema } from './structural-types';

const DEFAULT_TIMEOUT_MS = 600_000;
export const CHUNK_ABOVE = { withSideEffects: 1000, without: 100 };
/** A chunk waits inside its activity, where a wait does not survive a restart. */
export const LONGEST_HOLD_IN_A_CHUNK_MS = 60_000;

/** A node's settings, over the defaults of the document and of its type. */
export function settingsOf(
  { settings = {}, type, config }: Draft,
  defaults: NodeSettings = {},
): Pick<PlanNode, 'onError' | 'timeoutMs' | 'retry' | 'repeat'> {
  const {
    onError = 'stopPipeline',
    retryOnFail = false,
    retryOnTimeout = false,
  } = { ...defaults, ...settings };
  const timeoutMs =
    parseDuration(settings.timeout) ??
    (type!.defaultTimeoutMs ? type!.defaultTimeoutMs(config) : DEFAULT_TIMEOUT_MS);
  const retry = retryPolicy({ ...defaults.retry, ...settings.retry }, retryOnFail, retryOnTimeout);
  return {
    onError,
    ...(timeoutMs !== null && { timeoutMs }),
    ...((retryOnFail || retryOnTimeout) && { retry }),
    ...(settings.repeat && settings.repeat !== 'always' && { repeat: settings.repeat }),
  };
}

function retryPolicy(written: NodeSettings['retry'], onFail: boolean, onTimeout: boolean): RetryPolicy {
  return { ...retrySchema.parse(written ?? {}), onFail, onTimeout };
}

export function loopPolicyOf(loop: Draft, body: Graph): LoopPolicy {
  const config = loopPolicySchema.parse(loop.config);
  const { concurrency, workers, ratePerSecond, budget } = highestLimits(loop);
  const bulkSize = bulkSizeOf(loop);
  const onlyCall = onlyCallIn(loop, body);
  const stopOnFirst = config.errorMode === 'stopOnFirst';
  return {
    concurrency: transactionAround(loop) ? 1 : concurrency,
    ...(workers > 1 && { workers }),
    ...(ratePerSecond && { ratePerSecond }),
    ...(budget !== undefined && { budget }),
    ...(config.crashWindow && { crashWindow: config.crashWindow }),
    ...(bulkSize && { bulkSize }),
    ...(loop.config.inOrderBy !== undefined && { ordered: true }),
    ...(config.onDuplicate !== 'run' && { onDuplicate: config.onDuplicate }),
    ...(config.carryOver && { carryOver: true }),
    stopOnFirst,
    // In a transaction, a second attempt would commit the statements of the first along with its own.
    ...(config.errorMode === 'continueWithRetry' &&
      !transactionAround(loop) && {
        itemRetry: retryPolicy(config.itemRetryConfig, true, true),
      }),
    maxErrorCount: stopOnFirst ? 0 : config.maxErrorCount,
    errorThresholdPercent: stopOnFirst ? 0 : config.errorThresholdPercent,
    errorThresholdMinItems: config.errorThresholdMinItems,
    partialResultsOnError: config.partialResultsOnError,
    resultMode: config.resultMode,
    ...(onlyCall && { onlyCall }),
    ...(config.dispatch === 'auto' ? chooseDispatch(loop, body) : { dispatch: config.dispatch }),
    ...(bulkSize && { dispatch: 'chunk', chunkAbove: undefined }),
  };
}

/** An item gets a workflow of its own only if a crash would otherwise repeat a finished call, or a wait. */
function chooseDispatch(loop: Draft, body: Graph): { dispatch: Dispatch; chunkAbove?: number } {
  if ([...allNodes(body)].some(isForeign)) return { dispatch: onlyCallIn(loop, body) ? 'activity' : 'child' };
  const holds = holdsIn(loop);
  const calling = body.filter(({ callsOut }) => callsOut);
  const needsChild = calling.length > 1 || holds.length > 0 || calling.some(({ kind }) => kind === 'loop');
  const dispatch = needsChild ? 'child' : 'activity';
  if (holds.some((ms) => ms > LONGEST_HOLD_IN_A_CHUNK_MS)) return { dispatch };
  return { dispatch, chunkAbove: calling.length ? CHUNK_ABOVE.withSideEffects : CHUNK_ABOVE.without };
}

function onlyCallIn(loop: Draft, body: Graph): string | undefined {
  const [call, ...others] = body.filter((node) => node.kind !== 'step' || !node.quick || node.retry);
  return call && isForeign(call) && !others.length && !holdsIn(loop).length ? call.name : undefined;
}

/** The longest that each wait in it, at any depth, may take. */
export function holdsIn({ type, config, body, orphan }: Draft): number[] {
  if (orphan) return [];
  const ms = type!.longestHoldMs?.(config);
  return ms === undefined ? body.flatMap(holdsIn) : [ms];
}
