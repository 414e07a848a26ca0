import { time } from '../../platform/system/time';
import type { Connection, Credential, Waiter } from '../connection';
import type { Environment } from '../environment';
import { sharedAgents } from './agents';
import { StaleConnection, exchange } from './exchange';
import type { Incoming } from './incoming';
import { announcedLimit, retryAfterMs } from './limits';
import { portOf, type Message, type Outgoing } from './outgoing';

/** How long a 409 is waited out, and how soon it is first asked about again. */
const UNDER_WAY_MS = 60_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 2000;
/** Other items may renew a token again while this one is still waiting to use it. */
const MOST_TOKENS = 4;

/** What delivering a request needs of a node's context. */
export interface Sender extends Waiter {
  readonly environment: Environment;
  readonly runId: string;
  readonly timeoutMs: number | undefined;
  readonly repeat?: 'always' | 'untilDone' | 'never';
  readonly mayBeUnderWay?: boolean;
  turn?(): unknown;
  holdRequests?(ms: number): void;
  /** Is told of each request, for the record. */
  noteRequest?(message: Message): void;
  /** Answers in place of the network. */
  readonly reply?: (outgoing: Outgoing) => Promise<Incoming>;
}

/** Rejects if the node is aborted meanwhile. */
export function pause(waiter: Waiter, ms: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const cancel = time.after(ms, () => (unlisten(), resolve()));
    const unlisten = waiter.onAbort((reason) => (cancel(), reject(reason)));
  });
}

/** Waits while a 429 holds back the node's loop. The first request of an attempt has had its turn. */
export async function nextTurn(sender: Sender): Promise<void> {
  await sender.untimed(Promise.resolve(sender.turn?.()));
}

/** Gets one request answered. What is no verdict on the request itself makes it go again, at no attempt's cost. */
export class Delivery {
  /** The request was sent before, and nobody knows what became of it. */
  isInDoubt: boolean;
  private isAfterStale = false;
  private tokensTried = 0;
  private underWay?: { until: number; pauseMs: number };

  constructor(
    private readonly sender: Sender,
    private readonly connection: Connection | undefined,
  ) {
    this.isInDoubt = sender.mayBeUnderWay === true;
  }

  async deliver(outgoing: Outgoing): Promise<Incoming> {
    const { sender, connection } = this;
    sender.environment.checkHost(outgoing.url.hostname, portOf(outgoing.url));
    const agents = sender.reply ? undefined : await sender.environment.shared('http', sharedAgents);
    const needsToken = outgoing.isTrusted && connection!.authorize && !outgoing.headers.has('authorization');

    for (; ; await nextTurn(sender)) {
      // A turn that was spent waiting for the first token would start its request out of time.
      if (needsToken) await this.credential();
      const release = connection && (await connection.admit(sender));
      let credential: Credential | undefined;
      let incoming: Incoming;
      try {
        credential = needsToken ? await this.credential() : undefined;
        const sent = credential
          ? { ...outgoing, headers: new Map(outgoing.headers).set('authorization', credential.authorization) }
          : outgoing;
        sender.noteSending?.(this.isAfterStale);
        const answer = sender.reply ? sender.reply(sent) : exchange(agents!, sent, sender, this.isAfterStale);
        if (this.underWay) await this.excuse(answer);
        incoming = await answer;
        const holdMs = announcedLimit(incoming)?.holdMs;
        if (holdMs && outgoing.isTrusted) connection!.holdFor(holdMs);
        // A failure holds the loop by its `retryAfterMs`.
        if (holdMs && incoming.status < 400) sender.holdRequests?.(holdMs);
      } catch (error) {
        if (!(error instanceof StaleConnection) || this.isAfterStale || sender.repeat === 'never')
          throw error;
        this.isAfterStale = this.isInDoubt = true;
        continue;
      } finally {
        release?.();
      }

      if (credential && incoming.status === 401) {
        const mayRenew = ++this.tokensTried <= 2;
        if (this.tokensTried < MOST_TOKENS && credential.refuse({ mayRenew })) continue;
      } else credential?.accept();
      if (incoming.status !== 409 || !this.isInDoubt || !(await this.waitOut(incoming))) return incoming;
    }
  }

  private async credential(): Promise<Credential> {
    const credential = this.connection!.authorize!(this.sender.runId);
    return credential instanceof Promise ? this.sender.untimed(credential) : credential;
  }

  /** A 409 after an answer that never came says that the first request is still under way. False once time is up. */
  private async waitOut(incoming: Incoming): Promise<boolean> {
    const underWay = (this.underWay ??= { until: time.now() + UNDER_WAY_MS, pauseMs: FIRST_PAUSE_MS });
    const leftMs = underWay.until - time.now();
    if (leftMs <= 0) return false;
    const pauseMs = Math.min(Math.max(retryAfterMs(incoming) ?? 0, underWay.pauseMs), leftMs);
    underWay.pauseMs = Math.min(underWay.pauseMs * 2, LONGEST_PAUSE_MS);
    await this.sender.untimed(pause(this.sender, pauseMs));
    return true;
  }

  /** Asking after a request that is under way takes none of the timeout, unless the answer itself hangs. */
  private async excuse(answer: Promise<Incoming>): Promise<void> {
    let cancel: (() => void) | undefined;
    const hangs = new Promise<void>((resolve) => {
      cancel = time.after(Math.min(this.sender.timeoutMs ?? Infinity, UNDER_WAY_MS), resolve);
    });
    await this.sender.untimed(Promise.race([answer, hangs])).finally(() => cancel?.());
  }
}
