import { z } from 'zod';
import { compileTemplate, hasTemplate } from '../expressions/template';
import type { Path } from '../expressions/types';
import { anyJson } from '../../nodes/fields';
import { isZone, parseCron, scheduleIdMistake } from '../../platform/values/cron';
import { messageOf } from '../../platform/values/errors';
import { isJsonObject, type Json, type JsonObject } from '../../platform/values/value';
import { formatPath, type Findings } from './findings';

export const HEALTH_PATH = '/health';

const scheduleTrigger = z.strictObject({
  type: z.literal('schedule'),
  cron: z.string().describe('Five cron fields, or text such as `@every 10m`.'),
  timezone: z
    .string()
    .refine(isZone, 'expected an IANA time zone, such as Europe/Berlin')
    .optional()
    .describe('An IANA name. By default, UTC.'),
  id: z
    .string()
    .min(1)
    .optional()
    .describe("The schedule's id. By default it is made of the pipeline's name."),
  input: anyJson.optional().describe("Each run's input."),
  catchUp: z
    .boolean()
    .optional()
    .describe('With `false`, a time that was missed while the server was down does not run late.'),
});

const verifySchema = z
  .strictObject({
    header: z
      .string()
      .regex(/^[\w-]+$/, "expected a header's name")
      .optional()
      .describe('The header that holds an HMAC-SHA256 of the body, in hex or base64.'),
    standard: z.boolean().optional().describe('The sender follows Standard Webhooks, as Svix does.'),
    scheme: z.enum(['stripe', 'slack']).optional().describe('The sender signs in its own way.'),
    secret: z.string().min(1).describe('The shared secret: a template over `$secret` and `$vars`.'),
  })
  .refine(
    ({ header, standard, scheme }) => [header, standard, scheme].filter(Boolean).length === 1,
    'give one of "header", "scheme" and "standard: true"',
  );

const webhookTrigger = z
  .strictObject({
    type: z.literal('webhook'),
    path: z
      .string()
      .regex(/^\/[\w./~-]*$/, 'expected a path such as /orders, of letters, digits and / . _ ~ -')
      .refine((path) => path !== HEALTH_PATH, `${HEALTH_PATH} is the server's own`)
      .describe('Where it is posted to.'),
    verify: verifySchema.optional().describe("How the sender's signature is checked."),
    public: z.boolean().optional().describe('Anyone who reaches the server may start a run.'),
    runId: anyJson
      .optional()
      .describe("A template over `$request` that gives the run's id. Each id runs once."),
  })
  .refine(
    (hook) => hook.verify || hook.public,
    'a webhook needs "verify", or "public: true" to let anyone start runs',
  )
  .refine((hook) => !(hook.verify && hook.public), 'a webhook with "verify" is not "public"');

export const triggersSchema = z.array(z.discriminatedUnion('type', [scheduleTrigger, webhookTrigger]));

export type WebhookTrigger = z.input<typeof webhookTrigger>;

/** What the schema cannot say: what the templates read, and that no path or id stands twice. */
export function checkTriggers(document: Json, findings: Findings): void {
  const triggers = isJsonObject(document) && Array.isArray(document.triggers) ? document.triggers : [];
  const seen = new Set<string>();
  triggers.forEach((trigger, at) => {
    if (!isJsonObject(trigger)) return;
    const { runId, verify } = trigger;
    const field = trigger.type === 'webhook' ? 'path' : 'id';
    const claim = `${field} ${JSON.stringify(trigger[field])}`;
    if (trigger[field] !== undefined && seen.has(claim))
      findings.add('INVALID', { path: ['triggers', at, field] }, `Two triggers have the ${claim}.`);
    seen.add(claim);
    if (trigger.type === 'schedule') checkSchedule(trigger, ['triggers', at], findings);

    checkTemplate(
      (verify as JsonObject | null)?.secret,
      ['secret', 'vars'],
      ['triggers', at, 'verify', 'secret'],
      findings,
    );
    checkTemplate(runId, ['request', 'vars'], ['triggers', at, 'runId'], findings);
    if (runId !== undefined && !hasTemplate(runId)) {
      const message =
        'runId must be a template over $request. With a fixed id, only the first delivery would run.';
      findings.add('INVALID', { path: ['triggers', at, 'runId'] }, message);
    }
  });
}

function checkSchedule({ cron, timezone, id }: JsonObject, path: Path, findings: Findings): void {
  const mistake = id && typeof id === 'string' && scheduleIdMistake(id);
  if (mistake) findings.add('INVALID', { path: [...path, 'id'] }, mistake);
  try {
    if (typeof cron === 'string')
      parseCron(cron, typeof timezone === 'string' && isZone(timezone) ? timezone : undefined);
  } catch (error) {
    findings.add('INVALID', { path: [...path, 'cron'] }, messageOf(error));
  }
}

function checkTemplate(source: Json | undefined, known: string[], path: Path, findings: Findings): void {
  const { problems, references } = compileTemplate(source ?? null);
  const unknown = references.filter(({ variable, bare }) => bare || !['*', ...known].includes(variable));
  const messages = [
    ...problems.map(({ message }) => message),
    ...unknown.map(
      ({ variable, bare }) =>
        `Only $${known.join(' and $')} can be read here, not ${bare ? '' : '$'}${variable}.`,
    ),
  ];
  for (const message of messages) findings.add('BAD_EXPRESSION', { path }, `${formatPath(path)}: ${message}`);
}
