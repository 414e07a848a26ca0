import { z } from 'zod';
import { writeCall } from '../engine/foreign-call';
import { FanfoldError } from '../platform/values/errors';
import { stringifyJson } from '../platform/values/json';
import { LIMITS } from '../platform/values/limits';
import { defineNode, type NodeContext } from './define';
import { anyJson, numbersField } from './fields';

/** What a payload adds to an argument, with room for a codec's own. */
const ENVELOPE_BYTES = 128;
/** Temporal's limit on the name of a type or a task queue, in its set-up for SQL databases. */
const name = z.string().min(1).max(255);

const config = z.strictObject({
  name: name.describe('The type, as its worker has registered it.'),
  taskQueue: name.describe('The task queue that its worker polls.'),
  args: z.array(anyJson).default([]).describe('Its arguments, each of which it gets as plain JSON.'),
  numbers: numbersField,
});

function prepare({ args, ...target }: z.output<typeof config>, { idempotencyKey }: NodeContext): string {
  const texts = args.map(stringifyJson);
  const bytes = texts.reduce((sum, text) => sum + Buffer.byteLength(text) + ENVELOPE_BYTES, 0);
  if (bytes <= LIMITS.argumentsBytes) return writeCall({ ...target, idempotencyKey, args: texts });
  throw new FanfoldError(
    'LIMIT',
    `its arguments have ${bytes} bytes, and the limit is ${LIMITS.argumentsBytes}, to fit in Temporal's payloads. Pass a path or an id, or fewer rows at a time`,
    { noEffect: true },
  );
}

export const activityNode = defineNode({
  type: 'activity',
  description: 'Calls a Temporal activity of your own, on your own worker, in any language.',
  config,
  result: 'What the activity returns.',
  example: { name: 'charge', taskQueue: 'billing', args: [{ id: 7 }, 'EUR'] },
  callsOut: true,
  foreign: 'activity',
  run: prepare,
});

export const workflowNode = defineNode({
  type: 'workflow',
  description: 'Runs a Temporal workflow of your own as a child, on your own worker, in any language.',
  config,
  result: 'What the workflow returns.',
  example: { name: 'bill', taskQueue: 'billing', args: [{ id: 7 }, 'EUR'] },
  callsOut: true,
  foreign: 'workflow',
  run: prepare,
});
