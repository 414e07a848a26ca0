import { createHash } from 'node:crypto';
import type { Limits } from '../../keepers/permits';
import type { Connection } from '../connection';
import type { Environment } from '../environment';
import { perSecondIn } from '../fields';
import { basicAuthorization } from '../http/outgoing';
import { FanfoldError } from '../../platform/values/errors';
import { setOwn, type JsonObject } from '../../platform/values/value';
import { Limiter } from './limiter';
import { OwnGrants, SharedGrants, type TokenListener } from './renewal';
import type { ConnectionSettings, OauthSettings } from './schema';
import { Tokens } from './tokens';

/** A connection. Those that are opened with the same settings share their tokens and their limits. */
export async function openConnection(
  environment: Environment,
  name: string,
  settings: ConnectionSettings,
  onToken: TokenListener,
): Promise<Connection> {
  const { auth } = settings;
  const isHttp = /^\s*https?:/i.test(settings.url);
  const url = isHttp ? settings.url : withLogin(name, settings);
  const headers: JsonObject = {};
  for (const [header, value] of Object.entries(settings.headers ?? {}))
    setOwn(headers, header.toLowerCase(), value);
  if (auth?.type === 'bearer') headers.authorization = `Bearer ${auth.token.trim()}`;
  if (auth?.type === 'basic') headers.authorization = basicAuthorization(`${auth.username}:${auth.password}`);

  const limiter = await limiterFor(environment, name, settings);
  const tokens = auth?.type === 'oauth2' ? await tokensFor(environment, auth, onToken) : undefined;
  return {
    url,
    headers,
    authorize: tokens && ((runId) => tokens.authorize(runId)),
    admit: (waiter) => limiter.admit(waiter),
    holdFor: (ms) => limiter.holdFor(ms),
  };
}

/** A database or a broker takes its user name and password from the URL. */
function withLogin(name: string, { url, auth }: ConnectionSettings): string {
  if (!auth) return url;
  const parsed = URL.parse(url);
  if (auth.type !== 'basic' || !parsed?.host) {
    const message = `the connection "${name}" has ${auth.type} auth, so its url must start with http:// or https://`;
    throw new FanfoldError('EXPRESSION', message, { noEffect: true });
  }
  parsed.username = encodeURIComponent(auth.username);
  parsed.password = encodeURIComponent(auth.password);
  return parsed.href;
}

/** Workflow ids are there for all to read, and what tells connections apart may be secret. */
function fingerprint(...parts: string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 24);
}

function limiterFor(
  environment: Environment,
  name: string,
  { url, rateLimit, concurrency }: ConnectionSettings,
): Promise<Limiter> {
  const perSecond = perSecondIn(rateLimit);
  const limits: Limits = { concurrency, perSecond };
  const parsed = URL.parse(url);
  // A new password does not make it another server.
  const server = fingerprint(
    (parsed ? `${parsed.protocol}${parsed.host}${parsed.pathname}` : url).replace(/\/+$/, ''),
  );
  return environment.shared(`limiter ${JSON.stringify([name, server, limits])}`, {
    open: () =>
      new Limiter(
        limits,
        concurrency || perSecond ? environment.keepers.get('permits', name, server) : undefined,
      ),
    close: (limiter) => limiter.close(),
  });
}

function tokensFor(environment: Environment, auth: OauthSettings, onToken: TokenListener): Promise<Tokens> {
  const { tokenUrl, clientId = '', refreshToken } = auth;
  return environment.shared(`tokens ${JSON.stringify(auth)}`, {
    open() {
      const own = new OwnGrants(environment, auth, onToken);
      if (refreshToken === undefined) return new Tokens(own);
      // It goes by the token and not by the connection's name, so that no two pipelines spend it twice.
      const vault = environment.keepers.get('tokens', fingerprint(tokenUrl, clientId, refreshToken.trim()));
      return new Tokens(new SharedGrants(own, vault, refreshToken.trim()));
    },
    close: (tokens) => tokens.close(),
  });
}
