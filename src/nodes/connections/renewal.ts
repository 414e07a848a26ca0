import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Keeper } from '../../keepers/kinds';
import { CLAIM_MS } from '../../keepers/token-vault';
import type { Environment } from '../environment';
import { seal, unseal } from '../../platform/system/seal';
import { FanfoldError } from '../../platform/values/errors';
import { requestGrant, type Grant } from './grant';
import type { OauthSettings } from './schema';

const ASK_AGAIN_MS = 200;

/** Is told of each token before it is used, so that it can be kept out of what is recorded. */
export type TokenListener = (token: string, source: object) => void;

/** Where the next token comes from. */
export interface Grants {
  /** `isOwn` is false if another worker asked for it, and so it may have been revoked since. */
  next(): Promise<Grant & { isOwn: boolean }>;
}

/** Each worker asks for its own tokens, and keeps them in memory only. */
export class OwnGrants implements Grants {
  constructor(
    private readonly environment: Environment,
    readonly settings: OauthSettings,
    private readonly onToken: TokenListener,
  ) {}

  async next(refreshToken?: string): Promise<Grant & { isOwn: boolean }> {
    return {
      ...this.announce(await requestGrant(this.environment, this.settings, refreshToken)),
      isOwn: true,
    };
  }

  announce(grant: Grant): Grant {
    for (const token of [grant.accessToken, grant.refreshToken]) if (token) this.onToken(token, this);
    return grant;
  }
}

/** All workers take turns with one refresh token, and share what it gives. */
export class SharedGrants implements Grants {
  private generation = 0;
  private refreshToken: string;

  /** `first` is the refresh token that the user gave. Its successors are sealed under it. */
  constructor(
    private readonly own: OwnGrants,
    private readonly vault: Keeper<'tokens'>,
    private readonly first: string,
  ) {
    this.refreshToken = first;
  }

  async next(): Promise<Grant & { isOwn: boolean }> {
    const holder = randomUUID();
    for (;;) {
      const { generation, sealed, isClaimed } = await this.claim(holder);
      if (isClaimed) return this.refresh(holder);
      if (generation <= this.generation) {
        await sleep(ASK_AGAIN_MS);
        continue;
      }
      const grant = this.own.announce(this.read(sealed!));
      this.generation = generation;
      this.refreshToken = grant.refreshToken!;
      if (grant.scope === this.own.settings.scope && Date.now() < (grant.renewAt ?? Infinity))
        return { ...grant, isOwn: false };
    }
  }

  private claim(holder: string): ReturnType<Keeper<'tokens'>['send']> {
    return this.vault.send({ type: 'claim', holder, generation: this.generation });
  }

  private async refresh(holder: string): Promise<Grant & { isOwn: boolean }> {
    const keepingClaim = setInterval(() => void this.claim(holder).catch(() => {}), CLAIM_MS / 4);
    const grant = await this.own
      .next(this.refreshToken)
      .finally(() => clearInterval(keepingClaim))
      .catch(async (error: unknown) => {
        await this.vault.send({ type: 'release', holder });
        throw error;
      });
    this.refreshToken = grant.refreshToken!;
    const sealed = seal(JSON.stringify(grant), this.first);
    await this.vault.send({ type: 'store', holder, generation: ++this.generation, sealed });
    return grant;
  }

  private read(sealed: string): Grant {
    const text = unseal(sealed, this.first);
    if (text !== undefined) return JSON.parse(text) as Grant;
    throw new FanfoldError('AUTH', 'the tokens that were kept cannot be read: set a new refresh token', {
      noEffect: true,
    });
  }
}
