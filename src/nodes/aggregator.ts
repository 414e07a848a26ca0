import { z } from 'zod';
import { pagesOf } from '../platform/values/collection';
import type { JsonObject, List } from '../platform/values/value';
import { accumulate, flushSize, maxWait } from './buffer';
import { defineNode } from './define';

async function summarize(window: List): Promise<JsonObject> {
  let [sum, min, max] = [0, Infinity, -Infinity];
  for await (const page of pagesOf(window)) {
    for (const value of page as number[]) {
      sum += value;
      min = Math.min(min, value);
      max = Math.max(max, value);
    }
  }
  return { count: window.length, sum, min, max, avg: sum / window.length };
}

export const aggregatorNode = defineNode({
  type: 'aggregator',
  aliases: ['transform.aggregator'],
  description: 'Gathers numbers, across items and across runs of the pipeline, and sums up each full window.',
  config: z.strictObject({
    value: z.number().describe('The number to add.'),
    windowSize: flushSize.describe('The window closes when it holds this many numbers.'),
    maxWait,
    waitForWindow: z
      .boolean()
      .default(false)
      .describe('Wait for the window to close. Not allowed inside a loop.'),
  }),
  fields: { waitForWindow: 'literal' },
  callsOut: true,
  kind: 'overwrite',
  defaultTimeoutMs: (config) => (config.waitForWindow === true ? null : 600_000),
  blockingField: (config) => (config.waitForWindow === true ? 'waitForWindow' : undefined),
  result: '`{count, sum, min, max, avg}` when the window closes. Before that, null.',
  example: { value: '{{ $trigger.result.temperature }}', windowSize: 10 },
  async run({ value, windowSize, maxWait, waitForWindow }, context) {
    const window = await accumulate(context, value, {
      type: 'aggregator',
      size: windowSize,
      maxWait,
      waits: waitForWindow,
    });
    return window && summarize(window);
  },
});
