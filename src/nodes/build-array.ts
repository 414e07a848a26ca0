import { z } from 'zod';
import type { Value } from '../platform/values/value';
import { defineNode } from './define';
import { anyValue } from './fields';

export const buildArrayNode = defineNode({
  type: 'buildArray',
  description: 'Gathers one value from each item of a loop into an array, in index order.',
  config: z.strictObject({ value: anyValue.describe("This item's element.") }),
  fields: { value: 'paged' },
  result: 'The array, once its batch has committed.',
  example: { value: '{{ $item }}' },
  batch: {
    row: 'value',
    commit(batch, context) {
      async function* values(): AsyncIterable<Value[]> {
        for await (const page of batch.pages()) yield page.map(({ value }) => value);
      }
      return context.collect(values());
    },
  },
});
