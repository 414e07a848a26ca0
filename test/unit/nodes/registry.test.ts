import { z } from 'zod';
import { defineNode } from '../../../src/nodes/define';
import { fieldReferences } from '../../../src/nodes/references';
import { Registry } from '../../../src/nodes/registry';

const greet = defineNode({
  type: 'greet',
  description: 'Greets.',
  config: z.strictObject({ name: z.string() }),
  run: ({ name }) => `Hello ${name}`,
});

describe('the registry', () => {
  test('finds a node by its type or an alias, and lists it once', () => {
    const registry = new Registry();
    expect(registry.get('transform.buffer')!.type).toBe('buffer');
    expect(registry.all().filter(({ type }) => type === 'buffer')).toHaveLength(1);
    expect(registry.get('constructor')).toBeUndefined();
  });

  test.each(new Registry().all().map((node) => [node.type, node] as const))('%s is documented', (_, node) => {
    const undescribed = Object.entries(node.config.shape).filter(([, field]) => !field.description);
    expect(undescribed.map(([name]) => name)).toEqual([]);
    expect(node).toMatchObject({ result: expect.any(String), example: expect.any(Object) });
  });

  test('marks plugin nodes as slow', () => {
    expect(new Registry([greet]).get('greet')).toMatchObject({ slow: true });
  });

  test.each([
    [{ type: 'http' }, '"http" is built in'],
    [{ type: 'forEach' }, '"forEach" is built in'],
    [{ type: 'other', aliases: ['transaction'] }, '"transaction" is built in'],
    [{}, '"greet" is declared twice'],
    [{ type: '' }, 'has no "type"'],
    [{ aliases: 'hi' }, '"aliases"'],
    [{ description: undefined }, 'needs a "description"'],
    [{ config: { name: 'string' } }, 'made with z.object'],
    [{ run: undefined }, 'needs either a "run"'],
    [{ fields: { nome: 'paged' } }, 'the field "nome"'],
  ])('refuses a plugin node with %j', (change, message) => {
    expect(() => new Registry([greet, { ...greet, ...change } as any])).toThrow(message);
  });
});

test.each([
  ['set', 'value', '{{ $vars.a }}', ['vars']],
  ['sql', 'query', "select '{{ $vars.a'", []],
  ['javascript', 'code', '$item; "{{"', ['item']],
  ['http', 'paginate', { next: '{{ $response.body.next ?? $vars.a }}' }, ['vars']],
  ['http', 'body', '{{ $response }}', ['response']],
])('the %s field %s reads from its scope what its mode says', (type, field, value, variables) => {
  const { references, problems } = fieldReferences(new Registry().get(type)!, field, value);
  expect([references.map(({ variable }) => variable), problems]).toEqual([variables, []]);
});
