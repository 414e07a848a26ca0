import { z } from 'zod';
import { FanfoldError } from '../platform/values/errors';
import { defineNode } from './define';
import { anyJson } from './fields';
import { messageText } from './log';

export const failNode = defineNode({
  type: 'fail',
  description: 'Fails with an error of your own. Give it a `when` to reject some items.',
  config: z.strictObject({
    message: anyJson.describe("The error's message. What is not text is written as JSON."),
    code: z.string().min(1).default('FAILED').describe("The error's code."),
    transient: z.boolean().default(false).describe('Whether a retry policy may try again.'),
  }),
  result: 'None: it always fails.',
  example: { message: 'the order has no customer', code: 'NO_CUSTOMER' },
  run({ message, code, transient }) {
    throw new FanfoldError(code, messageText(message), { transient });
  },
});
