import { z } from 'zod';
import type { Environment } from '../environment';
import { Agents } from '../http/agents';
import { exchange } from '../http/exchange';
import { retryAfterMs } from '../http/incoming';
import { basicAuthorization, portOf, toOutgoing } from '../http/outgoing';
import { FanfoldError, messageOf, toFailure } from '../../platform/values/errors';
import type { OauthSettings } from './schema';

const TIMEOUT_MS = 30_000;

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

/** Asks for a token. Nothing but its own timeout ends it, as a refresh token may be spent by then. */
export async function requestGrant(
  environment: Environment,
  { tokenUrl, clientId, clientSecret, clientAuth, scope }: OauthSettings,
  refreshToken?: string,
): Promise<Grant> {
  const isBasic = clientAuth === 'basic';
  const outgoing = toOutgoing({
    url: tokenUrl,
    method: 'POST',
    headers: {
      accept: 'application/json',
      'accept-encoding': 'identity',
      'content-type': 'application/x-www-form-urlencoded',
      authorization: isBasic ? basicAuthorization([clientId, clientSecret].map(formEncoded).join(':')) : null,
    },
    body: {
      grant_type: refreshToken ? 'refresh_token' : 'client_credentials',
      refresh_token: refreshToken ?? null,
      scope: scope ?? null,
      ...(!isBasic && { client_id: clientId, client_secret: clientSecret }),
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
  const said = [`HTTP ${status}`, reply.error, reply.error_description].filter(Boolean).join(': ');
  if (status === 408 || status === 429 || status >= 500) {
    throw new FanfoldError('CONNECTION', `${url.host} cannot grant a token just now (${said})`, {
      transient: true,
      noEffect: true,
      retryAfterMs: retryAfterMs(incoming),
    });
  }
  throw new FanfoldError('AUTH', `${url.host} did not grant a token (${said})`, { noEffect: true });
}
