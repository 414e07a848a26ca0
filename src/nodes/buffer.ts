import { z } from 'zod';
import { elementAt } from '../platform/values/collection';
import { parseDuration } from '../platform/values/duration';
import type { Json, List } from '../platform/values/value';
import { defineNode, type NodeContext } from './define';
import type { Addition } from './environment';
import { anyJson, duration } from './fields';

export const maxWait = duration
  .optional()
  .describe(
    'Once the oldest value has been held this long, a run that waits, or else the next value, causes the flush.',
  );

/** The workflow that holds the values keeps a reference for every few hundred, in a payload of bounded size. */
export const flushSize = z.int().positive().max(1_000_000);

/** Adds a value to this node's state in this pipeline. Gives the flush that it receives, if any. */
export async function accumulate(
  context: NodeContext,
  value: Json,
  { maxWait, ...settings }: Pick<Addition, 'type' | 'size' | 'waits'> & { maxWait?: number | string },
): Promise<List | null> {
  const { environment, keptUnder: pipeline, node, idempotencyKey: key, signal } = context;
  // The value is about to be recorded, and `collect` is what checks its size and hides its secrets.
  const screened = (await elementAt(await context.collect([[value]]), 0))!;
  const maxWaitMs = parseDuration(maxWait);
  return environment.accumulators.add(
    { ...settings, pipeline, node, key, value: screened, maxWaitMs },
    signal,
  );
}

export const bufferNode = defineNode({
  type: 'buffer',
  aliases: ['transform.buffer'],
  description: 'Gathers values, across items and across runs of the pipeline, and gives them out in bunches.',
  config: z.strictObject({
    value: anyJson.describe('The value to add.'),
    maxCount: flushSize.describe('It flushes when it holds this many values.'),
    maxWait,
    waitForFlush: z.boolean().default(false).describe('Wait for the flush. Not allowed inside a loop.'),
  }),
  fields: { waitForFlush: 'literal' },
  callsOut: true,
  kind: 'overwrite',
  defaultTimeoutMs: (config) => (config.waitForFlush === true ? null : 600_000),
  blockingField: (config) => (config.waitForFlush === true ? 'waitForFlush' : undefined),
  result: 'The values gathered, once it flushes. Before that, null.',
  example: { value: '{{ $trigger.result }}', maxCount: 100, maxWait: '1m' },
  run: ({ value, maxCount, maxWait, waitForFlush }, context) =>
    accumulate(context, value, { type: 'buffer', size: maxCount, maxWait, waits: waitForFlush }),
});
