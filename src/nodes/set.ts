import { z } from 'zod';
import { defineNode } from './define';
import { anyValue } from './fields';

export const setNode = defineNode({
  type: 'set',
  description: 'Gives a value, with its templates evaluated.',
  config: z.strictObject({ value: anyValue.describe('Any value.') }),
  fields: { value: 'paged' },
  result: 'That value.',
  example: { value: { total: '{{ 2 + 3 }}' } },
  run: ({ value }) => value,
});
