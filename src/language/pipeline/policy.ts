import {
  allNodes,
  isForeign,
  type Dispatch,
  type Graph,
  type LoopPolicy,
  type PlanNode,
  type Repeat,
  type RetryPolicy,
} from '../../engine/plan';
import { withinWindow } from '../../engine/loop/limits';
import { callKindOf } from '../../nodes/define';
import { parseDuration } from '../../platform/values/duration';
import { isTemplate } from '../expressions/template';
import { bulkSizeOf } from './bulk';
import { ask, type Draft } from './draft';
import { isInFinally } from './finally';
import { highestLimits } from './loop-config';
import { transactionAround } from './placement';
import { retrySchema, type NodeSettings, type PipelineDocument } from './schema';
import { loopPolicySchema } from './structural-types';

const DEFAULT_TIMEOUT_MS = 600_000;
/** Up to here each item shows in Temporal's UI, and the loop is too short for a chunk's speed to matter. */
export const CHUNK_ABOVE = 32;

const STRICTEST_FIRST: Repeat[] = ['never', 'untilDone', 'auto', 'always'];

/** A node's settings, over the defaults of the document and of its type. */
export function settingsOf(
  draft: Draft,
  defaults: NodeSettings = {},
): Pick<PlanNode, 'onError' | 'timeoutMs' | 'retry'> {
  const { settings = {}, type, config } = draft;
  // An alert that fails must not keep a lock from being released.
  const goesOn: NodeSettings = isInFinally(draft) && !draft.parent ? { onError: 'continueExecution' } : {};
  const {
    onError = 'stopPipeline',
    retryOnFail = false,
    retryOnTimeout = false,
  } = { ...defaults, ...goesOn, ...settings };
  const timeoutMs =
    parseDuration(settings.timeout) ??
    (type!.defaultTimeoutMs ? type!.defaultTimeoutMs(config) : DEFAULT_TIMEOUT_MS);
  const retry = retryPolicy({ ...defaults.retry, ...settings.retry }, retryOnFail, retryOnTimeout);
  return {
    onError,
    ...(timeoutMs !== null && { timeoutMs }),
    ...((retryOnFail || retryOnTimeout) && { retry }),
  };
}

/** What kind of call a node makes, and when that may be sent again. */
export function callOf(
  draft: Draft,
  { connections = {}, settings: defaults }: PipelineDocument,
  defaultRepeat: Repeat,
): Pick<PlanNode, 'callKind' | 'repeat' | 'once'> {
  const { type, config, settings, parent } = draft;
  if (!type!.callsOut) return {};
  const callKind = settings?.readOnly ? 'read' : (ask(() => callKindOf(type!, config)) ?? 'write');
  const general = defaults?.repeat ?? defaultRepeat;
  const field = Object.entries(type!.fields ?? {}).find(([, mode]) => mode === 'connection')?.[0];
  const named = field === undefined ? undefined : config[field];
  // A template may name any of them.
  const inherited = Object.entries(connections)
    .filter(([name]) => name === named || isTemplate(named ?? null))
    .map(([, { repeat = general }]) => repeat);
  const repeat = settings?.repeat ?? STRICTEST_FIRST.find((each) => inherited.includes(each)) ?? general;
  const once = settings?.once && { once: { forMs: parseDuration(settings.once.for) } };
  if (repeat === 'always') return { callKind, ...once };
  // An undo has to be finished, whatever became of its last attempt.
  return { callKind, ...once, repeat: parent?.kind === 'undo' ? 'auto' : repeat };
}

function retryPolicy(written: NodeSettings['retry'], onFail: boolean, onTimeout: boolean): RetryPolicy {
  const { outage, ...policy } = retrySchema.parse(written ?? {});
  return { ...policy, onFail, onTimeout, outageMs: parseDuration(outage) };
}

export function loopPolicyOf(loop: Draft, body: Graph): LoopPolicy {
  const config = loopPolicySchema.parse(loop.config);
  const bulkSize = bulkSizeOf(loop);
  const limits = withinWindow(highestLimits(loop), { crashWindow: config.crashWindow, bulkSize });
  const { concurrency, auto, workers, ratePerSecond, budget } = limits;
  const onlyCall = onlyCallIn(loop, body);
  const stopOnFirst = config.errorMode === 'stopOnFirst';
  return {
    concurrency: transactionAround(loop) ? 1 : concurrency,
    ...(auto && { auto }),
    ...(workers > 1 && { workers }),
    ...(ratePerSecond && { ratePerSecond }),
    ...(budget !== undefined && { budget }),
    ...(config.crashWindow && { crashWindow: config.crashWindow }),
    ...(bulkSize && { bulkSize }),
    ...(loop.config.inOrderBy !== undefined && { ordered: true }),
    ...(!!loop.config.remember && { remember: true, onDuplicate: 'fail' }),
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

/** An item gets a workflow of its own only for what nothing but a workflow can do well. */
function chooseDispatch(loop: Draft, body: Graph): { dispatch: Dispatch; chunkAbove?: number } {
  if (onlyCallIn(loop, body)) return { dispatch: 'activity' };
  const calls = [...allNodes(body)].filter(isForeign);
  const callsMany =
    calls.length > 1 || calls.some((call) => call.foreign === 'workflow' || !body.includes(call));
  if (callsMany || loop.body.some(needsWorkflow)) return { dispatch: 'child' };
  return { dispatch: 'activity', ...(!calls.length && { chunkAbove: CHUNK_ABOVE }) };
}

/** An inner loop that asks for its own workers or dispatch gets them only as a workflow. */
function needsWorkflow({ kind, config: { workers = 1, dispatch = 'auto' }, body }: Draft): boolean {
  return (
    kind === 'loop' &&
    (workers !== 1 || dispatch === 'activity' || dispatch === 'child' || body.some(needsWorkflow))
  );
}

function onlyCallIn(loop: Draft, body: Graph): string | undefined {
  const [call, ...others] = body.filter((node) => node.kind !== 'step' || !node.quick || node.retry);
  return call && isForeign(call) && !call.once && !others.length && !loop.body.some(holds)
    ? call.name
    : undefined;
}

function holds({ type, config, orphan }: Draft): boolean {
  return !orphan && type!.longestHoldMs?.(config) !== undefined;
}
