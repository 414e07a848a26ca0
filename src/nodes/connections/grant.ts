import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Environment } from '../environment';
import { Agents } from '../http/agents';
import { exchange } from '../http/exchange';
import { announcedLimit } from '../http/limits';
import { basicAuthorization, portOf, toOutgoing } from '../http/outgoing';
import { FanfoldError, messageOf, toFailure } from '../../platform/values/errors';
import { signAssertion } from './assertion';
import type { OauthSettings } from './schema';

const TIMEOUT_MS = 30_000;
const ASK_AGAIN_MS = [250, 500, 1000];
/** The refusals that are about the credentials themselves. */
const FINAL = new Set<unknown>(['invalid_client', 'invalid_grant']);
const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';

/** What an authorization server has granted. */
export interface Grant {
  accessToken: string;
  refreshToken?: string;
  scope?: string;
  /** Both are absent if the server does not say how long the token lasts. */
  renewAt?: number;
  useUntil?: number;
}

/** Servers stray from RFC 6749 in small ways, and to refuse a grant would lose the refresh token in it. */
const replySchema = z.object({
  access_token: z.string().optional().catch(undefined),
  refresh_token: z.string().optional().catch(undefined),
  expires_in: z.coerce.number().positive().optional().catch(undefined),
  error: z.string().optional().catch(undefined),
  error_description: z.string().optional().catch(undefined),
});

function readReply(bytes: Buffer): z.output<typeof replySchema> {
  try {
    return replySchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    return {};
  }
}

function formEncoded(text: string): string {
  return new URLSearchParams({ '': text }).toString().slice(1);
}

/** A refusal that another request might not meet. */
class DoubtfulRefusal extends FanfoldError {}

/** Asks for a token. A server that is restarting, or a gateway before it, may refuse what it would soon grant. */
export async function requestGrant(
  environment: Environment,
  settings: OauthSettings,
  refreshToken?: string,
): Promise<Grant> {
  for (const pauseMs of ASK_AGAIN_MS) {
    try {
      return await askOnce(environment, settings, refreshToken);
    } catch (error) {
      if (!(error instanceof DoubtfulRefusal)) throw error;
      await sleep(pauseMs);
    }
  }
  return askOnce(environment, settings, refreshToken);
}

/** Nothing but its own timeout ends it, as a refresh token may be spent by then. */
async function askOnce(
  environment: Environment,
  settings: OauthSettings,
  refreshToken?: string,
): Promise<Grant> {
  const { tokenUrl, clientId = null, clientSecret = null, clientAuth, scope, params } = settings;
  const assertion = settings.privateKey ? signAssertion(settings) : null;
  const login =
    clientAuth === 'basic' && clientSecret && [clientId!, clientSecret].map(formEncoded).join(':');
  const outgoing = toOutgoing({
    url: tokenUrl,
    method: 'POST',
    headers: {
      accept: 'application/json',
      'accept-encoding': 'identity',
      'content-type': 'application/x-www-form-urlencoded',
      authorization: login ? basicAuthorization(login) : null,
    },
    body: {
      grant_type: refreshToken ? 'refresh_token' : assertion ? JWT_BEARER : 'client_credentials',
      refresh_token: refreshToken ?? null,
      assertion,
      scope: scope ?? null,
      ...(!login && { client_id: clientId, client_secret: clientSecret }),
      ...params,
    },
  });
  const { url } = outgoing;
  environment.checkHost(url.hostname, portOf(url));

  const askedAt = Date.now();
  // Its own, so that a worker that is shutting down does not cut it short.
  const agents = await Agents.open();
  const onAbort = (abort: (reason: unknown) => void): (() => void) => {
    const late = new FanfoldError('CONNECTION', `${url.host} did not answer`, { transient: true });
    const timer = setTimeout(abort, TIMEOUT_MS, late);
    return () => clearTimeout(timer);
  };
  const incoming = await exchange(agents, outgoing, { onAbort })
    .catch((cause: unknown) => {
      const { code, transient } = toFailure(cause);
      throw new FanfoldError(code, `no token could be had: ${messageOf(cause)}`, {
        transient,
        noEffect: true,
      });
    })
    .finally(() => agents.close());

  const { status } = incoming;
  const reply = readReply(incoming.bytes);
  if (status < 300 && reply.access_token) {
    const lifeMs = reply.expires_in && reply.expires_in * 1000;
    return {
      accessToken: reply.access_token,
      refreshToken: reply.refresh_token || refreshToken,
      scope,
      ...(lifeMs && { renewAt: askedAt + 0.8 * lifeMs, useUntil: askedAt + 0.95 * lifeMs }),
    };
  }
  const limit = announcedLimit(incoming);
  const told = [`HTTP ${status}`, reply.error, reply.error_description, limit?.isTooLong && limit.reason]
    .filter(Boolean)
    .join(': ');
  // An assertion is as good as a token for as long as it lasts.
  const said = assertion ? told.replaceAll(assertion, '***') : told;
  if (status === 408 || status >= 500 || limit?.isRefusal) {
    throw new FanfoldError('CONNECTION', `${url.host} cannot grant a token just now (${said})`, {
      transient: !limit?.isTooLong,
      noEffect: true,
      retryAfterMs: limit?.holdMs,
    });
  }
  const Refusal = FINAL.has(reply.error) ? FanfoldError : DoubtfulRefusal;
  throw new Refusal('AUTH', `${url.host} did not grant a token (${said})`, { noEffect: true });
}
