import type { Kept } from './kept';

/** A claim that is not repeated within this time was made by a worker that has died. */
export const CLAIM_MS = 10_000;

/** `generation` counts the grants that have been made. `holder` is unique to one renewal. */
export type VaultRequest =
  | { type: 'claim'; holder: string; generation: number }
  | { type: 'store'; holder: string; generation: number; sealed: string }
  | { type: 'release'; holder: string };

export interface VaultAnswer {
  generation: number;
  /** The tokens of the latest grant, which only a worker with the connection's secret can read. */
  sealed?: string;
  /** The asker has the latest tokens, and nobody else will use the refresh token among them. */
  isClaimed: boolean;
}

interface VaultState extends Omit<VaultAnswer, 'isClaimed'> {
  version: 1;
  claim?: { holder: string; until: number };
}

/** The successors of one OAuth refresh token, each of which may be good for one use only. */
export class TokenVault implements Kept {
  constructor(private readonly state: VaultState = { version: 1, generation: 0 }) {}

  apply(request: VaultRequest, now: number): VaultAnswer {
    const { state } = this;
    const { holder } = request;
    if (state.claim && (state.claim.holder === holder || state.claim.until <= now)) delete state.claim;
    if (request.type === 'claim' && !state.claim && request.generation >= state.generation)
      state.claim = { holder, until: now + CLAIM_MS };
    // A grant is kept even if its claim has run out, since it has used up the refresh token.
    if (request.type === 'store' && request.generation > state.generation)
      Object.assign(state, { generation: request.generation, sealed: request.sealed });
    return { generation: state.generation, sealed: state.sealed, isClaimed: state.claim?.holder === holder };
  }

  checkpoint(): VaultState {
    return this.state;
  }
}
