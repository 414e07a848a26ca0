import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { describeNodeTypes, pipelineJsonSchema } from '../../../src/language/pipeline';
import { generatedFiles } from '../../../src/language/pipeline/reference';
import { findingsOf, loop, node, open, registry, set } from './documents';

const readProjectFile = (name) => readFileSync(join(__dirname, '../../..', name), 'utf8');
const types = describeNodeTypes(registry);

/** An example in a place where it may stand. */
function placed({ type, example, hasBody }) {
  const subject = node('Example', type, example, hasBody ? { body: [set('Inside')] } : {});
  if (type === 'endForEach') return [open('Open'), subject];
  if (registry.get(type)?.role) return [subject];
  const text = JSON.stringify(example);
  const upstream = new Set([...text.matchAll(/\$node\[\\?["'](.+?)\\?["']\]/g)].map(([, name]) => name));
  return [...[...upstream].map((name) => set(name)), loop('Each', [subject])];
}

test.each(types)('the example of $type is valid, and each of its fields is described', (type) => {
  expect(findingsOf(placed(type as any))).toEqual([]);
  expect(Object.entries<any>(type.config.properties!).filter(([, field]) => !field.description)).toEqual([]);
});

// The script runs the files through Prettier, which changes only their layout.
test.each(Object.entries(generatedFiles(registry)))(
  '%s is current: run scripts/generate-docs.mjs',
  (name, text) => {
    const words = (content) => content.replace(/-{3,}/g, '').match(/[^\s"'\\[\]{},]+/g);
    expect(words(readProjectFile(name))).toEqual(words(text));
  },
);

describe('the schema for editors', () => {
  const { definitions } = pipelineJsonSchema(registry) as any;
  const accepts = (type, config) => {
    const { then } = definitions.node.allOf.find((rule) => rule.if.properties.type.enum.includes(type));
    const schema = { ...then.properties.config, definitions: { template: definitions.template } };
    return z.fromJSONSchema(schema, { defaultTarget: 'draft-7' }).safeParse(config).success;
  };

  test.each(types)('accepts the example of $type', ({ type, example }) => {
    expect(accepts(type, example)).toBe(true);
  });

  test.each([
    [{ range: [0, '{{ 2 }}'], wrap: { $logic: true }, iterate: { by: 'groups', size: '{{ 2 }}' } }, true],
    [{ wrap: 'yes' }, false],
    [{ concurrency: '{{ 2 }}' }, true],
    [{ maxErrorCount: '{{ 2 }}' }, false],
    [{ concurency: 2 }, false],
  ])('takes templates only where they may stand: %j', (config, isAccepted) => {
    expect(accepts('functions.loop.foreach', { sourceArray: [], ...config })).toBe(isAccepted);
  });
});
