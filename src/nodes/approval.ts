import { z } from 'zod';
import { defineNode } from './define';
import { anyValue } from './fields';

export const approvalNode = defineNode({
  type: 'approval',
  description:
    'Waits for `fanfold approve` or `fanfold reject`, with no worker and by default no timeout. See [approval](unattended.md#approval).',
  config: z.strictObject({ show: anyValue.optional().describe('What the person who answers is shown.') }),
  fields: { show: 'paged' },
  role: 'approval',
  defaultTimeoutMs: () => null,
  result: 'The input that it was approved with, or null. A rejection fails it as `REJECTED`.',
  example: { show: { total: '{{ $trigger.result.total }}' } },
  // This only makes the question. The run's workflow waits for the answer, and puts that in its place.
  run: ({ show }) => show,
});
