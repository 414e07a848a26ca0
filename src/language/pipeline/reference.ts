import { stringify } from 'yaml';
import type { Registry } from '../../nodes/registry';
import type { JsonObject } from '../../platform/values/value';
import { pipelineJsonSchema } from './describe';
import { jsonSchemaOf, type JsonSchema } from './shape';
import { allTypes, type NodeType } from './structural-types';

const INTRODUCTION = `# Node reference

<!-- Made from the node declarations by scripts/generate-docs.mjs. Edit those, not this page. -->

Each type's \`config\`. Any field may hold [templates](expressions.md) unless it is marked _literal_. A node that
_calls out_ has side effects: only such a node can read \`$secret\`. The keys that all nodes share are in
[pipelines.md](pipelines.md).`;

/** The files that are made from the node declarations, by their path in the project. */
export function generatedFiles(registry: Registry): Record<string, string> {
  const types = allTypes(registry);
  const contents = types.map(({ type }) => `[\`${type}\`](#${type.toLowerCase()})`).join(' · ');
  return {
    'docs/nodes.md': `${[INTRODUCTION, contents, ...types.map(sectionOf)].join('\n\n')}\n`,
    'pipeline.schema.json': `${JSON.stringify(pipelineJsonSchema(registry), null, 2)}\n`,
  };
}

function sectionOf(type: NodeType): string {
  const isLiteral = (field: string): boolean =>
    ['literal', 'script'].includes(type.fields?.[field] as string);
  const facts = [
    type.result && `- **Result:** ${type.result}`,
    type.callsOut && '- **Calls out.**',
    'batch' in type && '- **Batch consumer:** in a [loop](loops.md) it stages one value for each item.',
    type.aliases?.length && `- **Also spelled:** ${type.aliases.map(code).join(', ')}`,
  ];
  const table = [
    '| Field | Type | Default | Meaning |',
    '| --- | --- | --- | --- |',
    ...rowsOf(jsonSchemaOf(type.config), '', isLiteral),
  ];
  return [
    `## ${type.type}`,
    type.description,
    facts.filter(Boolean).join('\n'),
    table.length > 2 && table.join('\n'),
    type.example && Object.keys(type.example).length && exampleOf(type.type, type.example),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function exampleOf(type: string, config: JsonObject): string {
  return `\`\`\`yaml\n${stringify({ type, config }, { singleQuote: true, lineWidth: 0 })}\`\`\``;
}

/** A row for each property, followed by the rows of the objects in it. */
function rowsOf(schema: JsonSchema, prefix: string, isLiteral?: (field: string) => boolean): string[] {
  return Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>).flatMap(([key, field]) => {
    const fallback = field.default === undefined ? '' : code(JSON.stringify(field.default));
    const cells = [
      code(prefix + key),
      typeOf(field) + (isLiteral?.(key) ? ', _literal_' : ''),
      schema.required?.includes(key) ? 'required' : fallback,
      field.description ?? '',
    ];
    const inner =
      field.type === 'array' && isSchema(field.items)
        ? rowsOf(field.items, `${prefix}${key}[].`)
        : (field.oneOf ?? [field]).flatMap((option) => rowsOf(option, `${prefix}${key}.`));
    return [`| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`, ...inner];
  });
}

function typeOf(schema: JsonSchema): string {
  const { type, items } = schema;
  const choices = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  const options = schema.anyOf ?? schema.oneOf;
  if (choices) return choices.map((choice) => code(String(choice))).join(', ');
  if (options) return [...new Set(options.map(typeOf))].join(' or ');
  if (type === 'array' && isSchema(items) && items.type) return `array of ${items.type}s`;
  return [type ?? 'any'].flat().join(' or ') + boundsOf(schema);
}

function boundsOf({ minimum, maximum, exclusiveMinimum }: JsonSchema): string {
  // zod gives every integer the bounds of a safe one.
  const [least, most] = [minimum, maximum].map((bound) =>
    Math.abs(bound ?? 0) === Number.MAX_SAFE_INTEGER ? undefined : bound,
  );
  if (exclusiveMinimum !== undefined) return ` above ${exclusiveMinimum}`;
  if (least === undefined) return '';
  return most === undefined ? ` from ${least}` : ` from ${least} to ${most}`;
}

function isSchema(items: JsonSchema['items']): items is JsonSchema {
  return typeof items === 'object' && !Array.isArray(items);
}

function code(text: string): string {
  return `\`${text}\``;
}
