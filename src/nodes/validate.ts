import { z } from 'zod';
import { hasTemplate } from '../language/expressions/template';
import { Schema, explainBreaches } from '../language/schemas/schema';
import { FanfoldError } from '../platform/values/errors';
import { defineNode } from './define';
import { anyJson, jsonSchema } from './fields';

export const validateNode = defineNode({
  type: 'validate',
  description:
    'Checks a value against a [JSON Schema](pipelines.md#schemas). It fails as `INVALID_ITEM`, naming every field at fault.',
  config: z.strictObject({
    value: anyJson.describe('The value to check.'),
    schema: jsonSchema.describe('A JSON Schema.'),
  }),
  result: 'That value, unchanged.',
  example: {
    value: '{{ $item }}',
    schema: {
      type: 'object',
      required: ['email'],
      properties: { email: { type: 'string', format: 'email' } },
    },
  },
  literals: { schema: (schema) => (hasTemplate(schema) ? undefined : Schema.of(schema).mistyped) },
  idleSettings: ({ schema }) => (hasTemplate(schema) ? [] : Schema.of(schema).ignored),
  run({ value, schema }) {
    const breaches = Schema.of(schema).breaches(value);
    if (breaches.length) throw new FanfoldError('INVALID_ITEM', explainBreaches(breaches, 'the value'));
    return value;
  },
});
