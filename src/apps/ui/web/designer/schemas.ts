import type { Json, JsonObject } from '../../../../platform/values/value';
import type { JsonSchema } from '../../api';

// What forms and completion need to know of a JSON Schema.

export function asObject(value: Json | undefined): JsonObject | undefined {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  return isObject && !Object.hasOwn(value, '$logic') ? value : undefined;
}

/** A schema may be a boolean, or a list of them, which says nothing that a field could show. */
export function asSchema(schema: unknown): JsonSchema {
  return typeof schema === 'object' && schema !== null && !Array.isArray(schema)
    ? (schema as JsonSchema)
    : {};
}

/** An object's schema with only these of its properties, in this order. It leaves other keys to other forms. */
export function pick(schema: JsonSchema, names: string[]): JsonSchema {
  const properties = Object.fromEntries(names.map((name) => [name, schema.properties?.[name] ?? {}]));
  return { properties, required: schema.required };
}

/** The keys of a value that its schema does not know. */
export function straysOf({ properties = {} }: JsonSchema, value: Json | undefined): string[] {
  return Object.keys(asObject(value) ?? {}).filter((key) => !Object.hasOwn(properties, key));
}

export function alternativesOf(schema: JsonSchema): JsonSchema[] {
  return (schema.oneOf ?? schema.anyOf)?.map(asSchema) ?? [];
}

/** Of a value that is either an object with known keys or of this plain type: the object's schema. */
export function objectBeside(type: 'null' | 'boolean', schema: JsonSchema): JsonSchema | undefined {
  const others = alternativesOf(schema).filter((each) => each.type !== type);
  return alternativesOf(schema).length === 2 && others.length === 1 && others[0].properties
    ? others[0]
    : undefined;
}

/** The schema of the values of an object whose keys the user chooses. */
export function entryOf({ additionalProperties }: JsonSchema): JsonSchema {
  const entry = asSchema(additionalProperties);
  return objectBeside('null', entry) ?? entry;
}

export function constantOf({ properties }: JsonSchema, key: string): Json | undefined {
  return asSchema(properties?.[key]).const;
}

/** The property whose constant tells the members of a union apart. */
export function tagOf(schema: JsonSchema): string | undefined {
  const alternatives = alternativesOf(schema);
  return Object.keys(alternatives[0]?.properties ?? {}).find((key) =>
    alternatives.every((each) => constantOf(each, key) !== undefined),
  );
}

/** Whether its values are objects with known keys. */
export function hasFields(schema: JsonSchema): boolean {
  return schema.properties !== undefined || tagOf(schema) !== undefined;
}
