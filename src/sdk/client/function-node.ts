import { z } from 'zod';
import { defineNode, type NodeContext, type NodeDefinition } from '../../nodes/define';
import { anyJson } from '../../nodes/fields';
import type {
  loopLimitsSchema,
  loopPolicySchema,
  perItemFields,
} from '../../language/pipeline/structural-types';
import { FanfoldError } from '../../platform/values/errors';
import { type Awaitable, type JsonObject, type Value } from '../../platform/values/value';
import { copyOf } from '../../platform/values/collection';

// A program's function as the body of a loop: the node that calls it, and the pipeline around that node.

export const LOOP_NAME = 'Each';
export const CALL_NAME = 'Call';
const TYPE = 'client.function';

export interface ItemContext {
  /** The row's position, from 0. */
  readonly index: number;
  /** The same for every attempt at this row, and different otherwise. Safe in a header. */
  readonly idempotencyKey: string;
  /** Aborted when the run is stopped, and when the call has taken 10 minutes. */
  readonly signal: AbortSignal;
  /**
   * Runs `work` as a step, and gives its value as JSON. When the row runs again, a step that has succeeded is replayed.
   * A function that uses no step is a single write.
   */
  readonly step: NodeContext['step'];
}

/** A thrown error's `code`, `transient` and `retryAfterMs` are honoured. */
export type ItemFunction<Row, Result> = (row: Row, context: ItemContext) => Awaitable<Result>;

export type ForEachPolicy = z.input<typeof loopLimitsSchema> &
  Omit<z.input<z.ZodObject<typeof perItemFields>>, 'remember'> &
  Omit<z.input<typeof loopPolicySchema>, 'carryOver'>;

export function functionNode(call: ItemFunction<never, unknown>): NodeDefinition {
  return defineNode({
    type: TYPE,
    description: 'Calls the function that was given to `client.forEach`.',
    config: z.object({ row: anyJson, index: z.number() }),
    callsOut: true,
    // The function may change its row, which a later attempt and the record of the item must not see.
    run: async ({ row, index }, context) =>
      (await call(copyOf(row) as never, {
        index,
        step: (name, work, options) => context.step(name, work, options),
        get idempotencyKey() {
          return context.idempotencyKey;
        },
        get signal() {
          return context.signal;
        },
      })) as Value,
  });
}

/** The rows are its input. */
export function functionPipeline(policy: ForEachPolicy): JsonObject {
  // Carried items belong to a pipeline's name, so they would reach the function of whichever program ran next.
  if ((policy as JsonObject).carryOver || (policy as JsonObject).remember)
    throw new FanfoldError(
      'USAGE',
      'forEach takes no carryOver or remember. Call it again with the same id to run its failures.',
    );
  const body = [{ name: CALL_NAME, type: TYPE, config: { row: '{{ $item }}', index: '{{ $index }}' } }];
  const config = { ...policy, sourceArray: '{{ $trigger.result }}' };
  return { name: 'forEach', nodes: [{ name: LOOP_NAME, type: 'forEach', config, body }] } as JsonObject;
}
