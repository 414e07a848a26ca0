import type { Failure } from '../../platform/values/errors';
import { andThen, type Awaitable, type ValueObject } from '../../platform/values/value';
import { LONGEST_PROBE_GAP_MS, successesFor, turnIn, type Exchange } from '../loop/health';
import { DEFAULT_OUTAGE_MS, type PlanNode } from '../plan';
import { isDown, isLimit } from '../retry';
import { itemsOf, type Scope, type Step } from '../run';
import { awaitTurn, type RunContext } from './context';
import type { Server } from './servers';

const ORIGIN = /^\s*[a-z][\w+.-]*:\/\/[^/?#]*/i;
/** A miss that a success on this worker follows so soon is not worth telling the others. */
const TELL_AFTER_MS = 100;
/** The workers of a loop have heard of each other by this time. */
const MEETING_MS = 1500;
const LEAST_PAUSE_MS = 20;
/** While the server serves others, a pause grows only to about this, so that a loop's last items are not left waiting. */
const SHORT_PAUSE_MS = 1000;
/** What other workers have in flight is not known here. It is taken to be something until so long has passed with no success. */
const OTHERS_BUSY_MS = 30_000;

/** An item that a request is for. */
export interface Party {
  scope: Scope;
  step: Step;
}

/** The server that a node's config names. One that names none is a server of its own. */
export function addressOf({ name }: PlanNode, { url, connection }: ValueObject): string {
  const origin = typeof url === 'string' ? ORIGIN.exec(url)?.[0] : undefined;
  return origin ?? (typeof connection === 'string' ? `connection ${connection}` : `node ${name}`);
}

function isUnderAuto(scope: Scope | undefined): boolean {
  return scope !== undefined && (scope.isAuto ?? isUnderAuto(scope.parent));
}

/** One request to a server: its wait during an outage, and whether its failure is the server's and so costs no attempt. */
export class Visit {
  /** It was refused for being one too many, and no loop in this activity could take note of that. */
  isUnheard = false;
  /** The longest `outage` of the retry policies that cover it. Undefined if none does. */
  private readonly outageMs?: number;
  private sentAt?: number;
  private isProbe = false;
  private hasCompany = false;
  private verdict?: Awaitable<boolean>;

  /** `resends` is how often this attempt has sent it again already. */
  constructor(
    private readonly context: RunContext,
    private readonly node: PlanNode,
    private readonly server: Server,
    private readonly parties: Party[],
    private resends = 0,
  ) {
    for (const { onFail, outageMs } of context.job.policiesOver(node))
      if (onFail && outageMs !== undefined) this.outageMs = Math.max(this.outageMs ?? 0, outageMs);
  }

  /** Waits until the request may leave, or the work is interrupted. */
  begin(): Awaitable<void> {
    return this.server.outage && this.outageMs !== 0 ? this.waitOutOutage() : this.enter();
  }

  /** Takes in what came of it. True, after any wait that this calls for, if it is to be sent again. */
  end(failure: Failure | undefined, { isAnswered = !failure, mayRepeat = true } = {}): Awaitable<boolean> {
    const { server, sentAt } = this;
    if (sentAt === undefined) return false;
    // The rows of a bulk request each ask.
    if (this.verdict !== undefined) return failure && mayRepeat ? this.verdict : false;
    const exchange = { sentAt, endedAt: server.stamp() };
    this.hasCompany ||= server.inFlight > 1;
    server.inFlight--;
    const isRejected = failure?.status !== undefined && failure.status < 500 && !failure.transient;
    if (isAnswered || (isRejected && !isLimit(failure))) this.noteAnswer(exchange);
    this.verdict = failure?.transient ? this.judge(failure, exchange, mayRepeat) : false;
    if (this.isProbe) server.endProbe();
    return this.verdict;
  }

  /** One of several requests that it stands for has been answered well. */
  noteProgress(): void {
    if (this.sentAt === undefined || this.verdict !== undefined) return;
    const endedAt = this.server.stamp();
    this.noteAnswer({ sentAt: this.sentAt, endedAt });
    [this.sentAt, this.resends] = [endedAt, 0];
  }

  /** The same request, sent again. */
  next(): Visit {
    return new Visit(this.context, this.node, this.server, this.parties, this.resends + 1);
  }

  private enter(): void {
    if (this.context.interrupt.fired) return this.isProbe ? this.server.endProbe() : undefined;
    this.hasCompany = this.server.inFlight++ > 0;
    this.sentAt = this.server.stamp();
  }

  private async waitOutOutage(): Promise<void> {
    const { context, server, outageMs } = this;
    const giveUpAt = server.outage!.since + (outageMs ?? Infinity);
    this.isProbe = await server.awaitProbe(context, outageMs !== undefined, giveUpAt);
    await awaitTurn(context, 'resend', context.admissions?.at(-1));
    this.enter();
  }

  private noteAnswer(exchange: Exchange): void {
    this.server.noteAnswer(this.node.name, exchange);
    for (const { step } of this.parties) step.missed &&= undefined;
  }

  private judge(failure: Failure, exchange: Exchange, mayRepeat: boolean): Awaitable<boolean> {
    const { context, server, outageMs, resends } = this;
    const isRefusal = isLimit(failure) || failure.status === 503;
    const refusingMs = isRefusal ? exchange.endedAt - (server.refusingSince ??= exchange.endedAt) : 0;
    if (isRefusal && !server.outage && isUnderAuto(this.parties[0].scope)) {
      // An item that is refused again and again may be at fault itself, so only its first refusal counts.
      if (!resends) this.isUnheard = !context.admissions?.filter((each) => each.noteRefusal()).length;
      if (mayRepeat && refusingMs < (outageMs || DEFAULT_OUTAGE_MS)) {
        const firstMs = Math.max(LEAST_PAUSE_MS, server.latencyMs / 2);
        return andThen(this.hasCompany || this.mayHaveMetOthers(refusingMs), (isCrowded) =>
          isCrowded
            ? this.pause(failure, firstMs, refusingMs)
            : this.excuse(failure, exchange, mayRepeat, refusingMs),
        );
      }
    }
    return this.excuse(failure, exchange, mayRepeat, refusingMs);
  }

  /** Whether other workers are likely to have had requests in flight. */
  private async mayHaveMetOthers(refusingMs: number): Promise<boolean> {
    const { context, server } = this;
    if (!context.compareNotes || refusingMs >= OTHERS_BUSY_MS) return false;
    const leftMs = server.firstCalledAt + MEETING_MS - server.clock.now();
    if (leftMs > 0) await server.until(context, () => server.hasOtherWorkers, leftMs);
    if (server.hasOtherWorkers) server.learn({ refusedAt: server.stamp() });
    return server.hasOtherWorkers;
  }

  /** What a retry policy sends again at no attempt's cost. */
  private excuse(
    failure: Failure,
    exchange: Exchange,
    mayRepeat: boolean,
    refusingMs: number,
  ): Awaitable<boolean> {
    const { outageMs } = this;
    if (!outageMs) return false;
    if (isDown(failure)) return andThen(this.noteMiss(exchange), (isExcused) => isExcused && mayRepeat);
    const saysWhen = isLimit(failure) && failure.retryAfterMs !== undefined;
    return saysWhen && mayRepeat && refusingMs < outageMs && this.pause(failure, LEAST_PAUSE_MS, refusingMs);
  }

  /** The pauses grow and vary, so that requests which were refused together come back apart. */
  private async pause({ retryAfterMs = 0 }: Failure, firstMs: number, refusingMs: number): Promise<boolean> {
    const { context, server } = this;
    const longestMs = Math.min(Math.max(SHORT_PAUSE_MS, 4 * firstMs, refusingMs), LONGEST_PROBE_GAP_MS);
    const grownMs = Math.min(firstMs * 2 ** this.resends, longestMs);
    await server.until(context, () => false, retryAfterMs + grownMs * (0.5 + server.clock.random()));
    await awaitTurn(context, 'resend', context.admissions?.at(-1));
    return true;
  }

  /** True if the miss is part of an outage. */
  private async noteMiss(exchange: Exchange): Promise<boolean> {
    const { context, server, parties } = this;
    const { name: node } = this.node;
    const { execution } = context.job.manifest;
    const misses = parties.flatMap(({ scope, step }) => {
      // An item that fails again after others have succeeded is no sign of an outage, so it keeps its first times.
      if (step.missed?.execution !== execution) step.missed = { ...exchange, execution };
      const { sentAt, endedAt } = step.missed!;
      const item = itemsOf(scope)
        .map(({ index }) => index)
        .join('.');
      return item ? { item, node, sentAt, endedAt, outageMs: this.outageMs! } : [];
    });
    server.learn({ misses });
    const isCleared = (): boolean => !server.health.misses.some(({ item }) => item === misses[0]?.item);
    if (context.compareNotes && !server.outage) {
      await server.until(context, isCleared, TELL_AFTER_MS);
      if (!isCleared()) await context.compareNotes();
    }

    const { outage } = server;
    if (!outage || server.clock.now() >= outage.since + this.outageMs!) return false;
    // The replies that are still on their way may show that only these items were turned down.
    const { to: firstProbeAt } = turnIn(server.health, outage, outage.since);
    if (server.clock.now() < firstProbeAt) {
      await server.until(context, () => !server.outage, firstProbeAt - server.clock.now());
      const isBack = successesFor(server.health, node).some(({ sentAt }) => sentAt >= firstProbeAt);
      if (!server.outage && !isBack) return false;
    }
    for (const { step } of parties) step.missed = undefined;
    await awaitTurn(context, 'retry');
    return true;
  }
}
