import { z } from 'zod';
import { parseDuration } from '../platform/values/duration';
import { defineNode } from './define';
import { duration } from './fields';

export const waitNode = defineNode({
  type: 'wait',
  description: 'Waits for a time. A long wait is a durable timer, and needs no worker meanwhile.',
  config: z.strictObject({ duration: duration.describe('Seconds, or text such as `500ms` or `1h30m`.') }),
  usesInput: true,
  defaultTimeoutMs: () => null,
  longestHoldMs: (config) => parseDuration(config.duration) ?? Infinity,
  result: "Its input's result.",
  example: { duration: '250ms' },
  run(config, context) {
    context.holdFor(parseDuration(config.duration)!);
    return context.input;
  },
});
