import { z } from 'zod';
import { compileTemplate } from '../language/expressions/template';
import type { Problem, Reference } from '../language/expressions/types';
import type { Json } from '../platform/values/value';
import type { FieldMode, NodeDefinition } from './define';
import { scriptReferences } from './javascript/references';

/** A template as it is written, for the schema of a `deferred` field. */
export const writtenTemplate = z.union(
  [z.string().includes('{{', 'expected a template'), z.strictObject({ $logic: z.unknown().nonoptional() })],
  'expected a template',
) as z.ZodType<Json, Json>;

/** The variables that one config field reads from the node's scope, and what is wrong with its templates. */
export function fieldReferences(
  definition: NodeDefinition,
  field: string,
  value: Json,
): { references: Reference[]; problems: Problem[] } {
  const modes: Record<string, FieldMode | undefined> = definition.fields ?? {};
  const mode = Object.hasOwn(modes, field) ? modes[field] : undefined;
  if (mode === 'literal') return { references: [], problems: [] };
  if (mode === 'script') {
    return { references: typeof value === 'string' ? scriptReferences(value) : [], problems: [] };
  }

  const { references, problems } = compileTemplate(value, { url: mode === 'url' });
  if (typeof mode !== 'object') return { references, problems };
  return {
    references: references.filter(({ variable }) => !mode.deferred.includes(variable)),
    problems,
  };
}
