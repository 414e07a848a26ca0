import { z } from 'zod';
import { LOG_LEVELS } from '../platform/system/log-level';
import type { Json } from '../platform/values/value';
import { defineNode } from './define';
import { anyJson } from './fields';

/** A message that is exactly one template keeps the type of its value, so it may be anything. */
export function messageText(message: Json): string {
  return typeof message === 'string' ? message : JSON.stringify(message);
}

export const logNode = defineNode({
  type: 'log',
  description: "Writes a line to the worker's log.",
  config: z.strictObject({
    message: anyJson.describe('The line. What is not text is written as JSON.'),
    level: z.enum(LOG_LEVELS).default('info').describe('How severe it is.'),
  }),
  usesInput: true,
  result: "Its input's result.",
  example: { message: 'Run {{ $execution.id }} has started' },
  run({ message, level }, context) {
    context.log(level, messageText(message));
    return context.input;
  },
});
