import { z } from 'zod';
import { anyJson, rateLimitSchema, repeatSchema } from '../fields';

const text = z.string().min(1);
/** YAML reads an id of digits as a number. */
const textOrDigits = z.union([text, z.int().transform(String)]);

const members = z.record(z.string(), anyJson);

export const authSchema = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('bearer'), token: text.describe('Sent as `Authorization: Bearer …`.') }),
  z.strictObject({
    type: z.literal('basic'),
    username: z.string().describe('The user name.'),
    password: z.string().describe('The password.'),
  }),
  z
    .strictObject({
      type: z.literal('oauth2'),
      tokenUrl: text.describe('Where tokens are granted.'),
      clientId: textOrDigits
        .optional()
        .describe("The client's id. It is required, unless there is a `privateKey`."),
      clientSecret: text.optional().describe("The client's secret, if it has one."),
      scope: text.optional().describe('The scopes to ask for, with spaces between them.'),
      refreshToken: text
        .optional()
        .describe('With one, the grant is `refresh_token`, and otherwise `client_credentials`.'),
      clientAuth: z
        .enum(['basic', 'body'])
        .default('basic')
        .describe('Whether the id and the secret go in a Basic header, or in the form.'),
      params: members.optional().describe('More fields for the request, such as `audience`.'),
      privateKey: text
        .optional()
        .describe('A key in PEM. With one, the grant is a signed assertion (RFC 7523).'),
      claims: members.optional().describe("The assertion's claims, such as `iss`, `sub` and `scope`."),
      keyId: textOrDigits.optional().describe("The assertion's `kid`."),
    })
    .superRefine((auth, issues) => {
      const refuse = (field: string, message: string): void =>
        issues.addIssue({ code: 'custom', path: [field], message });
      if (auth.clientId === undefined && (auth.clientSecret ?? !auth.privateKey))
        refuse('clientId', 'it is required');
      if (auth.privateKey && auth.refreshToken)
        refuse('refreshToken', 'it cannot be used together with privateKey');
      for (const field of ['claims', 'keyId'] as const)
        if (auth[field] && !auth.privateKey) refuse(field, 'it needs a privateKey');
    }),
]);

export const limitFields = {
  rateLimit: rateLimitSchema('requests').describe('Spaces its requests evenly, over all runs and workers.'),
  concurrency: z.int().min(1).optional().describe('The most requests in flight, over all runs and workers.'),
};

/** A connection, once its templates are evaluated. */
export const connectionSchema = z.strictObject({
  url: text.describe("The server. A node's relative `url` is appended to it."),
  headers: members.optional().describe('Sent with each request to its own origin.'),
  auth: authSchema.optional().describe('How its requests are authorized.'),
  repeat: repeatSchema.describe('The `settings.repeat` of the nodes that use it.'),
  ...limitFields,
});

export type ConnectionSettings = z.output<typeof connectionSchema>;
export type OauthSettings = Extract<ConnectionSettings['auth'], { type: 'oauth2' }>;
