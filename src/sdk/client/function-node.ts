import { z } from 'zod';
import { defineNode, type NodeDefinition, type StepOptions } from '../../nodes/define';
import { anyJson } from '../../nodes/fields';
import type {
  loopLimitsSchema,
  loopPolicySchema,
  perItemFields,
} from '../../language/pipeline/structural-types';
import { FanfoldError } from '../../platform/values/errors';
import { type Awaitable, type Json, type JsonObject, type Value } from '../../platform/values/value';
import { copyOf } from '../../platform/values/collection';

// A program's function as the body of a loop: the node that calls it, and the pipeline around that node.

export const LOOP_NAME = 'Each';
export const CALL_NAME = 'Call';
const TYPE = 'client.function';

/** What is left of a value that has passed through JSON. */
export type AsJson<T> = unknown extends T
  ? T
  : T extends Json
    ? T
    : T extends { toJSON(): infer Shown }
      ? AsJson<Shown>
      : T extends bigint
        ? string
        : T extends void | symbol | Method
          ? null
          : T extends readonly unknown[]
            ? { [K in keyof T]: AsJson<T[K]> }
            : T extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
              ? Record<never, never>
              : {
                  [K in keyof T as T[K] extends Method ? never : K]:
                    AsJson<Exclude<T[K], undefined>> | Extract<T[K], undefined>;
                };
type Method = (...args: never[]) => unknown;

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
  readonly step: <T>(
    name: string,
    work: (step: { idempotencyKey: string }) => Awaitable<T>,
    options?: StepOptions,
  ) => Promise<AsJson<T>>;
}

/** A thrown error's `code`, `transient` and `retryAfterMs` are honoured. */
export type ItemFunction<Row, Result> = (row: Row, context: ItemContext) => Awaitable<Result>;

export type ForEachPolicy<Row = never> = z.input<typeof loopLimitsSchema> &
  Omit<z.input<z.ZodObject<typeof perItemFields>>, 'itemKey' | 'inOrderBy' | 'remember'> &
  Omit<z.input<typeof loopPolicySchema>, 'carryOver'> &
  StepOptions & {
    /** Names a row. A template, or a function that is called as the rows are read. */
    itemKey?: Json | ((row: Row, index: number) => string | number);
    /** Rows for which it gives the same value run one at a time. Likewise a template or a function. */
    inOrderBy?: Json | ((row: Row, index: number) => unknown);
  };

/** The options that are functions. What each gives for the rows goes into the run's input, beside them. */
export function rowFunctions(policy: ForEachPolicy): [string, (row: never, index: number) => unknown][] {
  return (['itemKey', 'inOrderBy'] as const).flatMap((field) => {
    const given = policy[field];
    return typeof given === 'function' ? [[field, given]] : [];
  });
}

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
        step: (name, work, options) => context.step(name, work, options) as Promise<never>,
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
export function functionPipeline({ repeat, readOnly, ...policy }: ForEachPolicy): JsonObject {
  // Carried items belong to a pipeline's name, so they would reach the function of whichever program ran next.
  if ((policy as JsonObject).carryOver || (policy as JsonObject).remember)
    throw new FanfoldError(
      'USAGE',
      'forEach takes no carryOver or remember. Call it again with the same id to run its failures.',
    );
  const call = { name: CALL_NAME, type: TYPE, config: { row: '{{ $item }}', index: '{{ $index }}' } };
  const body = [{ ...call, settings: { repeat, readOnly } }];
  const computed = rowFunctions(policy).map(
    ([field]) => [field, `{{ $trigger.result.${field}[$index] }}`] as const,
  );
  const sourceArray = computed.length ? '{{ $trigger.result.rows }}' : '{{ $trigger.result }}';
  const config = { ...policy, ...Object.fromEntries(computed), sourceArray };
  return { name: 'forEach', nodes: [{ name: LOOP_NAME, type: 'forEach', config, body }] } as JsonObject;
}
