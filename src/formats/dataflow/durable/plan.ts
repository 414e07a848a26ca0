import type { Callout } from '../state';
import {
  PLAN_VERSION,
  type LoopNode,
  type NodeSource,
  type Plan,
  type PlanNode,
  type RetryPolicy,
  type StepNode,
} from '../../../engine/plan';
import { CHUNK_ABOVE } from '../../../language/pipeline/policy';
import type { Saved } from '../protocol';
import type { JsonObject } from '../../../platform/values/value';

// A task that calls out becomes a plan of one node, so that the engine runs it as it runs any other: a
// step for one call, and a For-Each for a fan-out.

export const CALL_TYPE = 'dataflow.call';
export const GATE_TYPE = 'dataflow.gate';

/** The bounds that a pipeline's For-Each has. */
const MOST_CONCURRENCY = 512;

const INTEGRATION_RETRY: RetryPolicy = {
  maxAttempts: 5,
  initialDelayMs: 250,
  maxDelayMs: 120_000,
  multiplier: 2,
  jitterFactor: 0.1,
  onFail: true,
  onTimeout: true,
};

function step(name: string, type: string, more?: Partial<StepNode>): StepNode {
  return {
    kind: 'step',
    name,
    type,
    after: [],
    onError: 'stopPipeline',
    reads: [],
    callsOut: true,
    callKind: 'write',
    quick: false,
    ...more,
  };
}

function source(config: JsonObject, ...uses: string[]): NodeSource {
  return { config, variables: {}, uses };
}

function planOf(node: PlanNode, sources: Plan['sources']): Plan {
  const { name } = node;
  const outline = {
    name,
    historyDetail: 'standard' as const,
    graph: [node],
    names: Object.keys(sources),
    output: name,
  };
  return { version: PLAN_VERSION, outline, vars: {}, sources };
}

export function skipsFailure({ task }: Callout): boolean {
  return task.integration?.skipsFailure?.(task.config) ?? false;
}

/** A fan-out's elements are to be the run's input. */
export function planFor(callout: Callout, saved: Saved): Plan {
  const { workflow, task, counter } = callout;
  const name = `${workflow.id}.${task.id}${counter === undefined ? '' : ` #${counter}`}`;
  const retry = task.integration && INTEGRATION_RETRY;
  if (!task.for_each) return planOf(step(name, CALL_TYPE, { retry }), { [name]: source({ ...saved }) });

  // An integration that fails has written nothing, so its failure can be the item's. A handler that halts or
  // fails has writes to fold. So its call succeeds, and a second node fails the item, to stop the loop.
  // An integration that skips failures needs that node too: a failed request lets the loop go on, and a failed
  // expression does not. Its item never fails for a request, so the retries are the node's.
  const skips = skipsFailure(callout) && !task.continue_on_error;
  const isGated = !task.integration || skips;
  const call = step('Call', CALL_TYPE, skips ? { retry, onError: 'continueExecution' } : {});
  const gate = step('Fold', GATE_TYPE, { after: [{ from: 0 }], callsOut: false, callKind: undefined });
  const loop: LoopNode = {
    kind: 'loop',
    type: 'forEach',
    name,
    end: 'End',
    after: [],
    onError: 'stopPipeline',
    reads: [],
    callsOut: true,
    body: isGated ? [call, gate] : [call],
    exports: [],
    commits: [],
    policy: {
      concurrency: Math.min(task.for_each.max_concurrency, MOST_CONCURRENCY),
      stopOnFirst: isGated || !task.continue_on_error,
      itemRetry: isGated ? undefined : retry,
      maxErrorCount: 0,
      errorThresholdPercent: 0,
      errorThresholdMinItems: 0,
      partialResultsOnError: true,
      // The journal then keeps every result, and the fold reads them there. `all` would also copy them into a list.
      resultMode: 'last',
      dispatch: 'activity',
      chunkAbove: CHUNK_ABOVE,
    },
  };
  return planOf(loop, {
    [name]: source({ sourceArray: '{{ $trigger.result }}' }, 'trigger'),
    [call.name]: source({ ...saved, index: '{{ $index }}', element: '{{ $item }}' }, 'index', 'item'),
    [gate.name]: source({}, 'input'),
  });
}
