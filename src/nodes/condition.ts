import { z } from 'zod';
import { defineNode } from './define';

export const conditionNode = defineNode({
  type: 'condition',
  description: 'Takes the branch `true` or the branch `false`. A plain `after` means `true`.',
  config: z.strictObject({ if: z.boolean().describe('A condition. It must give true or false.') }),
  usesInput: true,
  branches: () => ({ names: ['true', 'false'], plain: 'true' }),
  result: "Its input's result.",
  example: { if: '{{ $trigger.result != null }}' },
  run(config, context) {
    context.takeBranch(String(config.if));
    return context.input;
  },
});
