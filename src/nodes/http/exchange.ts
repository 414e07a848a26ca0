import type { Dispatcher } from 'undici';
import { FanfoldError, messageOf } from '../../values/errors';
import type { Resource } from '../environment';
import { byteLimit, tooLarge, type Incoming, type ResponseHeaders } from './incoming';
import { badRequest, type Outgoing } from './outgoing';

export const connections: Resource<Dispatcher> = {
  async open() {
    const { Agent } = await import('undici');
    // The node's timeout aborts the request, so undici needs no timers of its own.
    return new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  },
  close: (agent) => agent.destroy(),
};

const TRANSIENT_CAUSES = new Map([
  ['ECONNREFUSED', 'the connection was refused'],
  ['ECONNRESET', 'the connection was reset'],
  ['ECONNABORTED', 'the connection was reset'],
  ['EPIPE', 'the connection was reset'],
  ['UND_ERR_SOCKET', 'the connection was closed before the response ended'],
  ['UND_ERR_RES_CONTENT_LENGTH_MISMATCH', 'the connection was closed before the response ended'],
  ['ETIMEDOUT', 'the connection timed out'],
  ['UND_ERR_CONNECT_TIMEOUT', 'the connection timed out'],
  ['EHOSTUNREACH', 'the host is unreachable'],
  ['ENETUNREACH', 'the network is unreachable'],
  ['EAI_AGAIN', 'the name could not be looked up just now'],
]);

function explain(error: Error, { host }: URL): Error {
  if (error instanceof FanfoldError) return error;
  const { code = '' } = error as NodeJS.ErrnoException;
  if (/^UND_ERR_(INVALID_ARG|NOT_SUPPORTED|REQ_CONTENT_LENGTH_MISMATCH)$/.test(code)) {
    return badRequest(`the request cannot be sent: ${error.message}`);
  }
  const cause =
    TRANSIENT_CAUSES.get(code) ?? (code === 'ENOTFOUND' ? 'there is no such host' : messageOf(error));
  return new FanfoldError('CONNECTION', `the request to ${host} failed: ${cause}${code && ` (${code})`}`, {
    transient: TRANSIENT_CAUSES.has(code),
    cause: error,
  });
}

/** Gathers one response. undici's own `request` makes a stream for each body, which costs more than the rest. */
class Exchange implements Dispatcher.DispatchHandler {
  private controller?: Dispatcher.DispatchController;
  private status = 0;
  private headers: ResponseHeaders = {};
  private readonly chunks: Buffer[] = [];
  private bytes = 0;
  private limit = 0;

  constructor(
    private readonly url: URL,
    private readonly signal: AbortSignal,
    private readonly resolve: (incoming: Incoming) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    signal.addEventListener('abort', this);
  }

  /** The signal was aborted. A request that is still connecting has no controller yet. */
  handleEvent(): void {
    this.reject(this.signal.reason);
    this.controller?.abort(this.signal.reason as Error);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.signal.aborted) this.handleEvent();
  }

  onResponseStart(_: unknown, status: number, headers: ResponseHeaders): void {
    this.status = status;
    this.headers = headers;
    this.limit = byteLimit(headers);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.bytes += chunk.length;
    if (this.bytes <= this.limit) return void this.chunks.push(chunk);
    // The status of a failure matters more than the size of its body.
    if (this.status >= 400) this.onResponseEnd();
    controller.abort(tooLarge(this.limit));
  }

  onResponseEnd(): void {
    const { status, headers, chunks } = this;
    this.signal.removeEventListener('abort', this);
    this.resolve({ status, headers, bytes: chunks.length === 1 ? chunks[0] : Buffer.concat(chunks) });
  }

  onResponseError(_: unknown, error: Error): void {
    this.signal.removeEventListener('abort', this);
    this.reject(explain(error, this.url));
  }
}

/** Sends one request and reads the whole response, whatever its status. */
export function exchange(agent: Dispatcher, outgoing: Outgoing, signal: AbortSignal): Promise<Incoming> {
  const { url, method, headers, body } = outgoing;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    agent.dispatch(
      { origin: url.origin, path: url.pathname + url.search, method, headers, body },
      new Exchange(url, signal, resolve, reject),
    );
  });
}
