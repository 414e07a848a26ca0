import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { OPERATOR_FAMILIES } from '../../language/expressions/logic';
import { anyJson } from '../../nodes/fields';
import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { didYouMean } from '../../platform/values/suggest';
import { isJsonObject, type JsonObject } from '../../platform/values/value';
import { weigh } from './json';
import { optional } from './rule';

/** Each snapshot holds the whole message, so without a budget a long run's would fill any memory. */
const DEFAULT_SNAPSHOT_BYTES = 64 * 2 ** 20;

const object = z.custom<JsonObject>(isJsonObject, 'expected an object');

/** An object that has only these fields. A mistyped one would otherwise be lost without a word. */
export function closed<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `there is no field "${issue.keys[0]}".${didYouMean(issue.keys[0], known) || ` The fields are ${known.join(', ')}.`}`
        : undefined,
  });
}

const seed = closed({
  id: optional(z.string()),
  payload: anyJson.default(null),
  data: optional(object),
  metadata: optional(object),
  temp_data: optional(object),
});

const traceOptions = closed({
  snapshots: z.boolean().default(true),
  mapping_contexts: z.boolean().default(true),
  changes: z.boolean().default(false),
  /** 0 is no limit. */
  max_snapshot_bytes: z.int().min(0).default(DEFAULT_SNAPSHOT_BYTES),
  redact_paths: z.array(z.string()).default([]),
  snapshot_audit_trail: z.enum(['full', 'own', 'none']).default('full'),
});

const TRACE_PRESETS = new Map<unknown, z.input<typeof traceOptions> | undefined>([
  [true, {}],
  [false, undefined],
  [null, undefined],
  ['timings', { snapshots: false, mapping_contexts: false, changes: true }],
]);

const settings = closed({
  message: seed.prefault({}),
  channel: optional(z.string()),
  routing_bucket: optional(z.int().min(0)).transform((bucket) => bucket && Math.min(bucket, 99)),
  /** How many of the newest audit entries are kept. */
  audit: z
    .union([z.enum(['all', 'none']), z.int().min(0)], 'expected all, none or a number of entries')
    .default('all'),
  /** By default, all. */
  operator_families: optional(z.array(z.enum(OPERATOR_FAMILIES))),
  capture_changes: z.boolean().default(true),
  trace: z
    .preprocess(
      (trace) => (TRACE_PRESETS.has(trace) ? TRACE_PRESETS.get(trace) : trace),
      traceOptions.optional(),
    )
    .optional(),
});

export type TraceOptions = z.output<typeof traceOptions>;
export type Settings = z.output<typeof settings>;

/** What a caller may say about a run, besides its workflows. The names are those of dataflow-rs. */
export type GivenSettings = Omit<z.input<typeof settings>, 'trace'> & {
  trace?: boolean | 'timings' | Partial<TraceOptions>;
};

/** `what` leads the message of the error. */
export function parseOrRefuse<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: string,
): z.output<Schema> {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const problems = error.issues.map(({ path, message }) =>
    path.length ? `${path.join('.')}: ${message}` : message,
  );
  throw new FanfoldError('INVALID', `${what}: ${problems.join('; ')}`);
}

export function parseSettings(given: unknown): Settings {
  const parsed = parseOrRefuse(settings, given, 'The run cannot start');
  try {
    weigh(parsed.message, { mostDepth: LIMITS.valueDepth + 1 });
  } catch (cause) {
    throw new FanfoldError(
      'INVALID',
      `The message is nested deeper than the limit of ${LIMITS.valueDepth} levels`,
      { cause },
    );
  }
  return parsed;
}

export function uuidV7(time: number): string {
  const bytes = randomBytes(16);
  bytes.writeUIntBE(time, 0, 6);
  bytes[6] = 0x70 | (bytes[6] & 0x0f);
  bytes[8] = 0x80 | (bytes[8] & 0x3f);
  return bytes.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}
