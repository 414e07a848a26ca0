import { subscribe } from 'node:diagnostics_channel';
import { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { Waiter } from '../connection';
import type { Agents } from './agents';
import { chunksOf } from './body';
import { SMALL_BYTES, byteLimit, largeIncoming, type Incoming, type ResponseHeaders } from './incoming';
import { badRequest, type Outgoing } from './outgoing';

const CLOSED = 'the connection was closed before the response ended';
const RESET = 'the connection was reset';
const TRANSIENT_CAUSES = new Map([
  ['ECONNREFUSED', 'the connection was refused'],
  ['ECONNRESET', RESET],
  ['ECONNABORTED', RESET],
  ['EPIPE', RESET],
  ['UND_ERR_SOCKET', CLOSED],
  ['UND_ERR_RES_CONTENT_LENGTH_MISMATCH', CLOSED],
  ['UND_ERR_PRX_CONN', 'the proxy closed the connection'],
  ['ETIMEDOUT', 'the connection timed out'],
  ['UND_ERR_CONNECT_TIMEOUT', 'the connection timed out'],
  ['EHOSTUNREACH', 'the host is unreachable'],
  ['ENETUNREACH', 'the network is unreachable'],
  ['EAI_AGAIN', 'the name could not be looked up just now'],
]);

/** A connection that had been used before closed with no byte of the reply, as when a server drops an idle one. */
export class StaleConnection extends FanfoldError {}

/** undici tells which socket a request takes only here, straight after `onRequestStart`. */
const usedSockets = new WeakSet<object>();
const starting: { exchange?: Exchange } = {};
subscribe('undici:client:sendHeaders', (message) => {
  const { exchange } = starting;
  if (!exchange) return;
  const { socket } = message as { socket: object };
  exchange.isOnUsedSocket = usedSockets.has(socket);
  if (!exchange.isOnUsedSocket) usedSockets.add(socket);
  starting.exchange = undefined;
});

/** Gathers one response. undici's own `request` makes a stream for each body, which costs more than the rest. */
class Exchange implements Dispatcher.DispatchHandler {
  isOnUsedSocket = false;
  /** Absent until the request begins to be sent. */
  private controller?: Dispatcher.DispatchController;
  private hasReplyBegun = false;
  private aborted?: { reason: unknown };
  private readonly unlisten: () => void;
  private status = 0;
  private headers: ResponseHeaders = {};
  private readonly chunks: Buffer[] = [];
  private bytes = 0;
  private limit = 0;

  constructor(
    private readonly outgoing: Outgoing,
    waiter: Pick<Waiter, 'onAbort'>,
    private readonly resolve: (incoming: Incoming) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    this.unlisten = waiter.onAbort((reason) => {
      this.aborted = { reason };
      reject(reason);
      this.controller?.abort(reason as Error);
    });
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.aborted) controller.abort(this.aborted.reason as Error);
    else starting.exchange = this;
  }

  onResponseStarted(): void {
    this.hasReplyBegun = true;
  }

  onResponseStart(_: unknown, status: number, headers: ResponseHeaders): void {
    this.hasReplyBegun = true;
    this.status = status;
    this.headers = headers;
    this.limit = byteLimit(headers, this.outgoing.responseType);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.bytes += chunk.length;
    if (this.bytes <= this.limit) return void this.chunks.push(chunk);
    // The status of a failure matters more than the size of its body.
    this.chunks.length = 0;
    this.onResponseEnd();
    controller.abort(new Error('too large'));
  }

  onResponseEnd(): void {
    const { status, headers, chunks } = this;
    this.unlisten();
    if (chunks.length > 1 && this.bytes > SMALL_BYTES)
      return this.resolve(largeIncoming(status, headers, chunks.splice(0)));
    const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks.splice(0));
    this.resolve({ status, headers, bytes, isTooLarge: this.bytes > this.limit });
  }

  onResponseError(_: unknown, error: Error): void {
    this.unlisten();
    this.reject(error instanceof FanfoldError ? error : this.explain(error));
  }

  private explain(error: NodeJS.ErrnoException): Error {
    const { code = '' } = error;
    if (/^UND_ERR_(INVALID_ARG|NOT_SUPPORTED|REQ_CONTENT_LENGTH_MISMATCH)$/.test(code)) {
      return badRequest(`the request cannot be sent: ${error.message}`);
    }
    const known = TRANSIENT_CAUSES.get(code);
    const cause = known ?? (code === 'ENOTFOUND' ? 'there is no such host' : messageOf(error));
    const isStale = this.isOnUsedSocket && !this.hasReplyBegun && (known === RESET || known === CLOSED);
    return new (isStale ? StaleConnection : FanfoldError)(
      'CONNECTION',
      `the request to ${this.outgoing.url.host} failed: ${cause}${code && ` (${code})`}`,
      {
        transient: known !== undefined || /^Proxy response \((5..|429)\)/.test(cause),
        noEffect: !this.controller,
        cause: error,
      },
    );
  }
}

/** Sends one request and reads the whole response, whatever its status. */
export function exchange(
  agents: Agents,
  outgoing: Outgoing,
  waiter: Pick<Waiter, 'onAbort'>,
  onNewConnection = false,
): Promise<Incoming> {
  const { url, method, headers, body } = outgoing;
  return new Promise((resolve, reject) => {
    const mayProxy = agents.mayProxy(url);
    agents.get(mayProxy, onNewConnection).dispatch(
      {
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        // undici's proxies take no Map.
        headers: mayProxy ? Object.fromEntries(headers) : headers,
        body: Array.isArray(body) ? Readable.from(chunksOf(body)) : body,
        // The node's timeout aborts the request, so undici needs no timers of its own.
        headersTimeout: 0,
        bodyTimeout: 0,
      },
      new Exchange(outgoing, waiter, resolve, reject),
    );
  });
}
