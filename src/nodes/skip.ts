import { z } from 'zod';
import { defineNode } from './define';
import { anyJson } from './fields';
import { messageText } from './log';

export const skipNode = defineNode({
  type: 'skip',
  description:
    'Ends its item without an error. The item has no result and commits nothing. Give it a `when`.',
  config: z.strictObject({
    reason: anyJson.optional().describe('Shown in `fanfold items`. What is not text is written as JSON.'),
  }),
  skipsItem: true,
  result: 'None: no later node of the item runs.',
  example: { reason: 'the customer has no address' },
  run({ reason = '' }, context) {
    context.skipItem(messageText(reason));
    return null;
  },
});
