import { validateNode } from '../../../src/nodes/validate';
import { Registry } from '../../../src/nodes/registry';
import { acceptInput, unknownSettings } from '../../../src/language/schemas/input';
import { Schema } from '../../../src/language/schemas/schema';
import { findingsOf, node, set } from '../pipeline/documents';

const check = (schema, value) => (validateNode as any).run({ schema, value });
const fits = (schema, value) => !Schema.of(schema).breaches(value).length;

describe('validate', () => {
  const order = {
    type: 'object',
    required: ['country'],
    additionalProperties: false,
    properties: {
      country: { enum: ['PT', 'ES'], default: 'PT' },
      email: { format: 'email' },
      lines: { items: { properties: { 'a/b': { minimum: 1 } } } },
    },
  };

  test('names every field at fault, and fills in no default', () => {
    expect(() => check(order, { email: 'x', lines: [{}, { 'a/b': 0 }], extra: 1 })).toThrow(
      expect.objectContaining({
        code: 'INVALID_ITEM',
        transient: false,
        message:
          'country is required; extra is not allowed; email must match format "email"; lines[1].a/b must be >= 1',
      }),
    );
    expect(check(order, { country: 'ES' })).toEqual({ country: 'ES' });
  });

  test('still names every field when there is no room for the reasons', () => {
    const required = Array.from({ length: 70 }, (_, at) => `column${at}`);
    expect(() => check({ required }, {})).toThrow(`70 at fault: ${required.join(', ')}.`);
  });

  test.each([
    [{ multipleOf: 0.01 }, 19.99, 19.995],
    [{ required: ['constructor'] }, { constructor: 1 }, {}],
    [{ $async: true, type: 'string' }, 'a', 1],
    [{ pattern: '^(a+)+$' }, 'aaa', `${'a'.repeat(5000)}!`],
    [{ properties: { a: { pattern: '^\\u00e9$' }, b: { pattern: '^b' } } }, { a: 'é', b: 'b' }, { b: 'é' }],
    [{ format: 'date' }, '2024-02-29', '2023-02-29'],
    [{ format: 'idn-email' }, 'josé@example.com', 'josé'],
    [{ format: 'iri' }, 'https://example.com/é', 'é é'],
    [{ prefixItems: [{ type: 'string' }] }, ['a'], [1]],
    [{ $schema: 'http://json-schema.org/draft-07/schema#', items: [{ type: 'string' }] }, ['a', 1], [1]],
    [{ $id: 'https://example.com/a', type: 'array', items: { $ref: '#' } }, [[[]]], [[1]]],
    [{ $id: 'https://example.com/a', type: 'null' }, null, []],
  ])('%j', (schema, good, bad) => {
    expect([fits(schema, good), fits(schema, bad)]).toEqual([true, false]);
  });

  test.each([
    [{ type: 'text' }, /^INVALID Check: config.schema: type must be one of array/],
    [{ pattern: '(?=a)' }, /^INVALID .*RE2/],
    [{ format: 'emial' }, /^INVALID .*unknown format "emial"/],
    [{ $ref: 'https://example.com/other.json' }, /^INVALID .*resolve/],
    [{ requird: ['a'], 'x-note': 1 }, /^INVALID .*"requird"/],
    [{ mandatory: ['a'] }, /^NO_EFFECT .*"mandatory"/],
  ])('the schema %j has a finding', (schema, finding) => {
    expect(findingsOf([node('Check', 'validate', { value: 1, schema })])).toEqual([
      expect.stringMatching(finding),
    ]);
    expect(findingsOf([set('One')], { input: schema })).toHaveLength(1);
  });

  test("refuses a plugin's node of the same name", () => {
    const own = { ...validateNode, description: 'Its own' };
    expect(() => new Registry([own])).toThrow('is built in');
  });
});

describe("a run's input", () => {
  const schema = {
    type: 'object',
    $defs: { count: { type: 'integer' } },
    properties: {
      limit: { type: 'integer', default: 10 },
      zip: { type: 'string' },
      level: { enum: [1, 2, 'high'] },
      count: { $ref: '#/$defs/count' },
      until: { anyOf: [{ type: 'number' }, { type: 'null' }] },
      tags: { type: 'array' },
      dry: { type: 'boolean' },
    },
  };

  test('gets the defaults, also when none is given, and leaves the given one alone', async () => {
    const given = {};
    expect(await acceptInput(schema, given)).toEqual({ limit: 10 });
    expect(given).toEqual({});
    expect(await acceptInput(schema, undefined)).toEqual({ limit: 10 });
    expect(await acceptInput(undefined, undefined)).toBeNull();
    await expect(acceptInput(schema, null)).rejects.toThrow('it must be object');
  });

  test("reads a setting as its property's type", async () => {
    const settings = {
      limit: '3',
      zip: '10115',
      level: '2',
      count: '4',
      until: 'null',
      tags: '["a"]',
      dry: 'false',
      other: '1',
    };
    expect(await acceptInput(schema, { limit: 1 }, settings)).toEqual({
      ...{ limit: 3, zip: '10115', level: 2, count: 4, until: null, tags: ['a'], dry: false, other: '1' },
    });
    expect(unknownSettings(schema, { other: '3', zip: '1' })).toEqual([expect.stringContaining('"other"')]);
    expect(() => unknownSettings(schema, { limt: '3' })).toThrow('Did you mean "limit"');
  });

  test.each(['', 'three', '1.5', '0x10', '1e999'])('refuses %j for a whole number', async (limit) => {
    await expect(acceptInput(schema, undefined, { limit })).rejects.toMatchObject({
      code: 'INVALID',
      message: expect.stringContaining('limit must be integer'),
    });
  });
});
