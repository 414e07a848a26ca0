import { z } from 'zod';
import { parseDuration } from '../values/duration';
import type { Json, List } from '../values/value';
import type { NodeContext } from './define';
import { defineNode } from './define';
import { anyJson, duration } from './fields';

export const maxWait = duration
  .optional()
  .describe('The longest that the first value is held before a flush. By default there is no limit.');

/** Adds a value to this node's state in this pipeline. Gives the flush that it receives, if any. */
export function accumulate(
  context: NodeContext,
  value: Json,
  options: { size: number; maxWait?: number | string; waits: boolean },
): Promise<List | null> {
  const { environment, pipeline, node, idempotencyKey: key, signal } = context;
  const { size, waits } = options;
  const maxWaitMs = parseDuration(options.maxWait);
  return environment.accumulators.add({ pipeline, node, key, value, size, maxWaitMs, waits }, signal);
}

export const bufferNode = defineNode({
  type: 'buffer',
  aliases: ['transform.buffer'],
  description: 'Gathers values, across items and across runs of the pipeline, and gives them out in bunches.',
  config: z.strictObject({
    value: anyJson.describe('The value to add.'),
    maxCount: z.int().positive().describe('It flushes when it holds this many values.'),
    maxWait,
    waitForFlush: z.boolean().default(false).describe('Wait for the flush. Not allowed inside a loop.'),
  }),
  fields: { waitForFlush: 'literal' },
  callsOut: true,
  defaultTimeoutMs: (config) => (config.waitForFlush === true ? null : 600_000),
  blockingField: (config) => (config.waitForFlush === true ? 'waitForFlush' : undefined),
  result: 'The values gathered, once it flushes. Before that, null.',
  example: { value: '{{ $trigger.result }}', maxCount: 100, maxWait: '1m' },
  run: ({ value, maxCount, maxWait, waitForFlush }, context) =>
    accumulate(context, value, { size: maxCount, maxWait, waits: waitForFlush }),
});
