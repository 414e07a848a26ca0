import { z } from 'zod';
import { checkStateSize } from '../platform/values/check';
import { defineNode } from './define';
import { anyJson } from './fields';

export const setStateNode = defineNode({
  type: 'setState',
  description:
    "Stages changes to the pipeline's [state](unattended.md#state). They commit when the run ends with nothing left behind.",
  config: z.strictObject({
    values: z.record(z.string(), anyJson).describe('New values by name. The other names keep theirs.'),
  }),
  role: 'state',
  result: 'The values that it staged.',
  example: { values: { since: '{{ $execution.startedAt }}' } },
  run: ({ values }, { stagedBefore }) => checkStateSize({ ...values, ...stagedBefore }),
});
