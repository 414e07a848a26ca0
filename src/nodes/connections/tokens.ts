import { LRUCache } from 'lru-cache';
import type { Credential } from '../connection';
import { FanfoldError } from '../../platform/values/errors';
import type { Awaitable } from '../../platform/values/value';
import type { Grants } from './renewal';

/** What did not help is not tried again by the same run for this long. */
const REMEMBERED_MS = 60_000;

interface Token {
  authorization: string;
  renewAt: number;
  useUntil: number;
  /** Set if it was granted because of a 401, until the server accepts it: another would fare no better. */
  doubt?: { runId: string; until: number };
}

/** The access token of one OAuth client, which all the items on a worker share. */
export class Tokens {
  private token?: Token;
  private wasRefused = false;
  private renewing?: Promise<Token>;
  /** By run. A new run asks afresh, since the cause may have been mended. */
  private readonly refusals = new LRUCache<string, FanfoldError>({ max: 1000, ttl: REMEMBERED_MS });

  constructor(private readonly grants: Grants) {}

  authorize(runId: string): Awaitable<Credential> {
    const { token } = this;
    const now = Date.now();
    if (!token || now >= token.useUntil) return this.renew(runId).then((fresh) => this.lend(fresh, runId));
    if (now >= token.renewAt) {
      // It is renewed while it still works, so that no request waits. If that fails, it is tried a little later.
      token.renewAt = now + Math.max(1000, (token.useUntil - now) / 4);
      this.renew(runId).catch(() => {});
    }
    return this.lend(token, runId);
  }

  /** A refresh token that is being spent must have its successor kept. */
  async close(): Promise<void> {
    await this.renewing?.catch(() => {});
  }

  private lend(token: Token, runId: string): Credential {
    return {
      authorization: token.authorization,
      accept: () => (token.doubt = undefined),
      refuse: ({ mayRenew }) => {
        if (token !== this.token) return true;
        if (!mayRenew || (token.doubt?.runId === runId && Date.now() < token.doubt.until)) return false;
        this.token = undefined;
        this.wasRefused = true;
        return true;
      },
    };
  }

  private async renew(runId: string): Promise<Token> {
    const refusal = this.refusals.get(runId);
    if (refusal) throw refusal;
    try {
      return await (this.renewing ??= this.fetch(runId).finally(() => (this.renewing = undefined)));
    } catch (error) {
      if (error instanceof FanfoldError && error.code === 'AUTH') this.refusals.set(runId, error);
      throw error;
    }
  }

  private async fetch(runId: string): Promise<Token> {
    const { accessToken, renewAt = Infinity, useUntil = Infinity, isOwn } = await this.grants.next();
    const doubt = this.wasRefused && isOwn ? { runId, until: Date.now() + REMEMBERED_MS } : undefined;
    this.wasRefused = false;
    this.refusals.clear();
    return (this.token = { authorization: `Bearer ${accessToken}`, renewAt, useUntil, doubt });
  }
}
