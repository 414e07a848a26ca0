import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { finished } from 'node:stream';
import { cannotServe, formatAddress } from '../../platform/hosting/address';
import { HEALTH_PATH } from '../../language/pipeline/triggers';
import { LIMITS } from '../../platform/values/limits';
import type { JsonObject } from '../../platform/values/value';

export interface Delivery {
  body: Buffer;
  headers: IncomingHttpHeaders;
  query: URLSearchParams;
}

export interface Reply {
  status: number;
  body: JsonObject;
  headers?: Record<string, string>;
}

export interface Routes {
  /** By path. */
  webhooks: Map<string, (delivery: Delivery) => Promise<Reply>>;
  /** Rejects if runs could not be started now. */
  checkHealth(): Promise<unknown>;
  /** Is told what a sender is not: why it got a 503. */
  onTrouble(error: unknown): void;
}

export interface Listener {
  url: string;
  /** Takes no more requests, and answers those in flight. */
  close(): Promise<void>;
}

export const BOUNDS = {
  bodyBytes: LIMITS.valueBytes,
  /** Of all the bodies that are held at once. */
  bytesInFlight: 8 * LIMITS.valueBytes,
  requestsInFlight: 1000,
  connections: 4000,
  headersMs: 10_000,
  /** For a whole request to arrive. */
  requestMs: 30_000,
  /** As for a worker's items, less than the 30 s that is usual between SIGTERM and SIGKILL. */
  closingMs: 20_000,
};

export function refusal(status: number, error: string, headers?: Reply['headers']): Reply {
  return { status, body: { error }, headers };
}

const LATER = { 'retry-after': '5' };
const BUSY = refusal(503, 'Too many requests are under way. Send it again later.', LATER);
const UNAVAILABLE = refusal(503, 'No run can be started now. Send it again later.', LATER);

/** Serves the webhooks and `/health`, and nothing else. */
export async function listen(routes: Routes, host: string, port: number, bounds = BOUNDS): Promise<Listener> {
  const reception = new Reception(routes, bounds);
  const server = createServer(
    {
      headersTimeout: bounds.headersMs,
      requestTimeout: bounds.requestMs,
      connectionsCheckingInterval: Math.ceil(bounds.headersMs / 10),
    },
    (request, response) => void reception.take(request, response),
  );
  server.maxConnections = bounds.connections;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    throw cannotServe('webhooks', formatAddress({ ip: host, port }), cause);
  }
  server.on('error', routes.onTrouble);
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${formatAddress({ ip: bound.address, port: bound.port })}`,
    async close() {
      reception.isClosing = true;
      // A closing server no longer times requests out.
      const late = setTimeout(() => server.closeAllConnections(), bounds.closingMs);
      await new Promise((closed) => server.close(closed));
      clearTimeout(late);
    },
  };
}

/** Answers requests, and counts what they hold. */
class Reception {
  isClosing = false;
  private requests = 0;
  private bytes = 0;
  /** Whoever asks during a check shares it, so that `/health` cannot be used to load Temporal. */
  private checking?: Promise<Reply>;

  constructor(
    private readonly routes: Routes,
    private readonly bounds: typeof BOUNDS,
  ) {}

  async take(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const reply = await this.answer(request).catch((error: unknown) => {
      if (request.complete) this.routes.onTrouble(error);
      return UNAVAILABLE;
    });
    const text = JSON.stringify(reply.body);
    response.writeHead(reply.status, {
      'content-type': 'application/json',
      'content-length': Buffer.byteLength(text),
      'x-content-type-options': 'nosniff',
      ...(this.isClosing && { connection: 'close' }),
      ...reply.headers,
    });
    response.write(text);
    // Hanging up on a sender that is still writing could lose it the answer. The rest of its body is thrown away.
    finished(request.resume(), () => response.end());
  }

  private async answer(request: IncomingMessage): Promise<Reply> {
    const { method, url = '', headers } = request;
    const [path] = url.split('?', 1);
    if (path === HEALTH_PATH) {
      if (method !== 'GET' && method !== 'HEAD') return refusal(405, 'Use GET.', { allow: 'GET, HEAD' });
      return (this.checking ??= this.health().finally(() => (this.checking = undefined)));
    }
    const webhook = this.routes.webhooks.get(path);
    if (!webhook) return refusal(404, 'There is no webhook at this path.');
    if (method !== 'POST') return refusal(405, 'A webhook takes POST.', { allow: 'POST' });
    if (Number(headers['content-length']) > this.bounds.bodyBytes) return this.tooLarge();
    if (this.requests >= this.bounds.requestsInFlight) return BUSY;

    const parts: Buffer[] = [];
    let held = 0;
    this.requests++;
    try {
      for await (const part of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        parts.push(part);
        held += part.length;
        this.bytes += part.length;
        if (held > this.bounds.bodyBytes) return this.tooLarge();
        if (this.bytes > this.bounds.bytesInFlight) return BUSY;
      }
      const query = new URLSearchParams(url.slice(path.length));
      return await webhook({ body: Buffer.concat(parts.splice(0)), headers, query });
    } finally {
      this.requests--;
      this.bytes -= held;
    }
  }

  private health(): Promise<Reply> {
    return this.routes.checkHealth().then(
      () => ({ status: 200, body: { status: 'ok' } }),
      () => ({ status: 503, body: { status: 'unavailable' } }),
    );
  }

  private tooLarge(): Reply {
    return refusal(413, `The body is larger than the limit of ${this.bounds.bodyBytes / 2 ** 20} MiB.`);
  }
}
