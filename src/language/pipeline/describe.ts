import { connectionSchema } from '../../nodes/connections/schema';
import type { Registry } from '../../nodes/registry';
import type { JsonObject } from '../../platform/values/value';
import { documentSchema, nodeSchema } from './schema';
import { jsonSchemaOf, type JsonSchema } from './shape';
import { TRANSACTION, allTypes, isEvaluated, spellingsOf, type NodeType } from './structural-types';

export interface NodeTypeDescription {
  type: string;
  aliases: string[];
  description: string;
  result?: string;
  example?: JsonObject;
  callsOut: boolean;
  hasBody: boolean;
  /** The config once its templates are evaluated. */
  config: JsonSchema;
}

type Subschema = JsonSchema | boolean;

const NODE: JsonSchema = { $ref: '#/definitions/node' };
const TEMPLATE: JsonSchema = { $ref: '#/definitions/template' };

/** Every node type, for the reference and for forms. */
export function describeNodeTypes(registry: Registry): NodeTypeDescription[] {
  return allTypes(registry).map(
    ({ type, aliases = [], description, result, example, callsOut = false, hasBody = false, config }) => ({
      type,
      aliases,
      description,
      result,
      example,
      callsOut,
      hasBody,
      config: jsonSchemaOf(config),
    }),
  );
}

/** A JSON Schema of the document as it is written, for editors. It knows nothing of edges or expressions. */
export function pipelineJsonSchema(registry: Registry): JsonSchema {
  const types = allTypes(registry);
  const node = refine(jsonSchemaOf(nodeSchema), {
    type: { enum: types.flatMap(spellingsOf) },
    when: { anyOf: [{ type: 'boolean' }, TEMPLATE] },
    body: { items: NODE },
  });
  const template: JsonSchema = {
    anyOf: [
      { type: 'string', pattern: '\\{\\{' },
      { type: 'object', properties: { $logic: {} }, required: ['$logic'], additionalProperties: false },
    ],
  };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Fanfold pipeline',
    ...refine(jsonSchemaOf(documentSchema), {
      nodes: { items: NODE },
      finally: { items: NODE },
      connections: { additionalProperties: asWritten(jsonSchemaOf(connectionSchema), true) },
    }),
    definitions: { template, node: { ...node, allOf: types.map(rulesOf) } },
  };
}

/** Adds keywords to some properties of an object's schema. */
function refine(schema: JsonSchema, additions: Record<string, JsonSchema>): JsonSchema {
  return {
    ...schema,
    properties: mapProperties(schema, (each, key) => ({ ...(each as JsonSchema), ...additions[key] })),
  };
}

function mapProperties(
  { properties = {} }: JsonSchema,
  map: (schema: Subschema, key: string) => Subschema,
): Record<string, Subschema> {
  return Object.fromEntries(Object.entries(properties).map(([key, schema]) => [key, map(schema, key)]));
}

function rulesOf(type: NodeType): JsonSchema {
  const { definitions, ...config } = jsonSchemaOf(type.config);
  const properties = mapProperties(config, (schema, field) => asWritten(schema, isEvaluated(type, field)));
  return {
    if: { properties: { type: { enum: spellingsOf(type) } }, required: ['type'] },
    then: {
      properties: {
        type: { description: type.description },
        config: { ...config, properties },
        ...(!type.hasBody && { body: false }),
      },
      required: [...(config.required?.length ? ['config'] : []), ...(type === TRANSACTION ? ['body'] : [])],
    },
  };
}

/** The schema with, if templates are allowed, a template as an alternative at every depth. */
function asWritten(schema: Subschema, allowsTemplates: boolean, isAlternative = false): Subschema {
  if (typeof schema === 'boolean') return schema;
  // A reference is relative to the config's own schema, which is no longer the root. It is left unchecked.
  const { description, default: fallback, $ref, allOf, oneOf, anyOf = oneOf, ...rules } = schema;
  const inner = (each: Subschema): Subschema => asWritten(each, allowsTemplates);
  if (rules.properties) rules.properties = mapProperties(rules, inner);
  if (rules.additionalProperties) rules.additionalProperties = inner(rules.additionalProperties);
  if (rules.items) rules.items = Array.isArray(rules.items) ? rules.items.map(inner) : inner(rules.items);
  if (anyOf) rules.anyOf = anyOf.map((each) => asWritten(each, allowsTemplates, true));

  const needsTemplate = allowsTemplates && !isAlternative && Object.keys(rules).length > 0;
  return {
    ...(description !== undefined && { description }),
    ...(fallback !== undefined && { default: fallback }),
    ...(needsTemplate ? { anyOf: [rules, TEMPLATE] } : rules),
  };
}
