import { checkInput } from '../../platform/values/check';
import { isObject, materialize } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { parseJson } from '../../platform/values/json';
import { didYouMean, nearMiss } from '../../platform/values/suggest';
import { isJsonObject, type Json, type JsonObject, type Value } from '../../platform/values/value';
import { Schema, explainBreaches } from './schema';

/** Properties of a run's input. Text is read as the type that the schema gives the property. */
export type InputSettings = Record<string, Json>;

/** The keywords by which a schema says that text is the wrong type. */
const OF_TYPE = ['type', 'enum', 'const'];

/** The input that a run gets: what was given, then `settings`, then the schema's defaults. It throws if that breaks the schema. */
export async function acceptInput(
  source: Json | undefined,
  given: unknown,
  settings: InputSettings = {},
): Promise<Value> {
  const entries = Object.entries(settings);
  const schema = source === undefined ? undefined : Schema.of(source);
  let input = checkInput(given !== undefined ? given : entries.length ? {} : standIn(source));
  if (entries.length) {
    if (!isObject(input))
      throw new FanfoldError('USAGE', `"${entries[0][0]}" cannot be set, since the input is not an object.`);
    input = checkInput({ ...input, ...settings });
  }
  if (!schema) return input;

  let whole = await materialize(input);
  for (const [name, value] of entries)
    if (typeof value === 'string') whole = typed(schema, whole as JsonObject, name);
  whole = schema.withDefaults(whole);
  const misfit = misfitOf(schema, whole);
  if (misfit) throw new FanfoldError('INVALID', misfit);
  return checkInput(whole);
}

/** Why `acceptInput` would refuse an input that is written in a document, if it would. */
export function inputMistake(source: Json | undefined, given = standIn(source)): string | undefined {
  if (source === undefined) return undefined;
  const schema = Schema.of(source);
  return misfitOf(schema, schema.withDefaults(given));
}

function misfitOf(schema: Schema, input: Json): string | undefined {
  const breaches = schema.breaches(input);
  if (!breaches.length) return undefined;
  return `The input does not fit the pipeline's schema: ${explainBreaches(breaches, 'it')}.`;
}

/** A word on each setting that the schema's `properties` lack. It throws if one is mistyped, since a default would stand in. */
export function unknownSettings(source: Json | undefined, settings: InputSettings = {}): string[] {
  if (!isJsonObject(source) || !isJsonObject(source.properties)) return [];
  const known = Object.keys(source.properties);
  const unknown = Object.keys(settings).filter((name) => !known.includes(name));
  for (const name of unknown) {
    const meant = nearMiss(name, known);
    if (meant)
      throw new FanfoldError(
        'USAGE',
        `The pipeline's input has no property "${name}". Did you mean "${meant}"?`,
      );
  }
  return unknown.map(
    (name) => `warning: the pipeline's input has no property "${name}".${didYouMean(name, known)}`,
  );
}

/** What stands for an input that was not given. */
function standIn(source: Json | undefined): Json {
  if (!isJsonObject(source)) return null;
  if (source.default !== undefined) return source.default;
  return source.type === undefined || [source.type].flat().includes('object') ? {} : null;
}

/** Text stays text unless the schema wants something else there. Asking it so also follows `$ref`, `enum` and `anyOf`. */
function typed(schema: Schema, input: JsonObject, name: string): JsonObject {
  const misfits = (candidate: JsonObject): number =>
    schema
      .breaches(candidate)
      .filter(({ path, keyword }) => path.length === 1 && path[0] === name && OF_TYPE.includes(keyword))
      .length;
  const asText = misfits(input);
  if (!asText) return input;
  try {
    const parsed = { ...input, [name]: parseJson(input[name] as string) };
    return misfits(parsed) < asText ? parsed : input;
  } catch {
    return input;
  }
}
