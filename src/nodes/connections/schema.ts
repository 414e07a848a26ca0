import { z } from 'zod';
import { anyJson, rateLimitSchema, repeatSchema } from '../fields';

const text = z.string().min(1);
/** YAML reads an id of digits as a number. */
const textOrDigits = z.union([text, z.int().transform(String)]);

export const authSchema = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('bearer'), token: text.describe('Sent as `Authorization: Bearer …`.') }),
  z.strictObject({
    type: z.literal('basic'),
    username: z.string().describe('The user name.'),
    password: z.string().describe('The password.'),
  }),
  z.strictObject({
    type: z.literal('oauth2'),
    tokenUrl: text.describe('Where tokens are granted.'),
    clientId: textOrDigits.describe("The client's id."),
    clientSecret: text.describe("The client's secret."),
    scope: text.optional().describe('The scopes to ask for, with spaces between them.'),
    refreshToken: text
      .optional()
      .describe('With one, the grant is `refresh_token`, and otherwise `client_credentials`.'),
    clientAuth: z
      .enum(['basic', 'body'])
      .default('basic')
      .describe('Whether the id and the secret go in a Basic header, or in the form.'),
  }),
]);

export const limitFields = {
  rateLimit: rateLimitSchema('requests').describe('Spaces its requests evenly, over all runs and workers.'),
  concurrency: z.int().min(1).optional().describe('The most requests in flight, over all runs and workers.'),
};

/** A connection, once its templates are evaluated. */
export const connectionSchema = z.strictObject({
  url: text.describe("The server. A node's relative `url` is appended to it."),
  headers: z.record(z.string(), anyJson).optional().describe('Sent with each request to its own origin.'),
  auth: authSchema.optional().describe('How its requests are authorized.'),
  repeat: repeatSchema.describe('The `settings.repeat` of the nodes that use it.'),
  ...limitFields,
});

export type ConnectionSettings = z.output<typeof connectionSchema>;
export type OauthSettings = Extract<ConnectionSettings['auth'], { type: 'oauth2' }>;
