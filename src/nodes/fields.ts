import { z } from 'zod';
import { Schema } from '../language/schemas/schema';
import { parseDuration } from '../platform/values/duration';
import type { Json, JsonObject, Value } from '../platform/values/value';

/** Any JSON. It is not walked, since it has come from JSON and may be large. */
export const anyJson = z.unknown().nonoptional() as unknown as z.ZodType<Json, Json>;

/** Any JSON, for a `paged` field. */
export const anyValue = z.unknown().nonoptional() as unknown as z.ZodType<Value, Value>;

/** A JSON Schema. `Schema.of` compiles it. */
export const jsonSchema = anyJson.superRefine((source, context) => {
  const message = Schema.mistakeIn(source);
  if (message) context.addIssue({ code: 'custom', message });
});

/** A number of seconds, or text such as `1h30m`. `parseDuration` gives its milliseconds. */
export const duration = z
  .union([z.number(), z.string()])
  .refine(
    (value) => parseDuration(value) !== undefined,
    'expected seconds, or text such as 500ms, 30s or 1h30m',
  );

export const ONE_RATE = 'must have one of perSecond, perMinute and perHour';

/** A limit on how often something starts. `what` is in the plural. */
export function rateLimitSchema(what: string) {
  const rate = (span: string) => z.number().positive().optional().describe(`The most ${what} in ${span}.`);
  return z
    .strictObject({ perSecond: rate('a second'), perMinute: rate('a minute'), perHour: rate('an hour') })
    .refine((limit) => Object.keys(limit).length === 1, ONE_RATE)
    .optional();
}

export function perSecondIn(limit: z.output<ReturnType<typeof rateLimitSchema>>): number | undefined {
  return limit && (limit.perSecond ?? (limit.perMinute ? limit.perMinute / 60 : limit.perHour! / 3600));
}

/** A `NumberPolicy`. */
export const numbersField = z
  .enum(['double', 'exact'])
  .optional()
  .describe(
    'A number that a double would change is a `jsonNumber` by default. `exact` makes it text, and `double` rounds it',
  );

/** What is wrong with a config whose fields are each right by themselves. */
export interface Conflict {
  field: string;
  message: string;
}

export const repeatSchema = z.enum(['auto', 'always', 'untilDone', 'never']).optional();

/** For `literals`: a `url` must start with one of these, unless it is relative to a connection's. */
export function urlStartsWith(...starts: string[]): (url: Json, config: JsonObject) => string | undefined {
  return (url, { connection }) => {
    if (typeof url !== 'string' || connection !== undefined) return undefined;
    const [fixed, ...templates] = url.trimStart().toLowerCase().split('{{');
    if (starts.some((start) => fixed.startsWith(start) || (templates.length && start.startsWith(fixed))))
      return undefined;
    // The URL is not quoted, since it may hold a password.
    return `it must start with ${starts.join(' or ')}, or else the node needs a connection`;
  };
}

export const databaseUrl = urlStartsWith('postgres://', 'postgresql://', 'sqlite:');
