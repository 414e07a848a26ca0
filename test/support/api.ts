import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Call {
  url: string;
  headers: http.IncomingHttpHeaders;
  body: any;
  at: number;
}

/**
 * An API on loopback that echoes JSON. Until `mended` is set, fields of the body steer it: `statuses` for the
 * attempts under one idempotency key (the last repeats), `delayMs`, and `hang`, which waits for `release()`.
 * `padding` adds so many bytes to the reply.
 */
export class Api {
  calls: Call[] = [];
  mended = false;
  mostInFlight = 0;
  url = '';
  private inFlight = 0;
  private readonly attempts = new Map<unknown, number>();
  private readonly hanging = new Map<() => void, any>();
  private readonly server = http.createServer(
    (request, response) => void this.answer(request, response).catch(() => {}),
  );

  static async start() {
    const api = new Api();
    // Unreferenced, so that jest exits even if a test fails before it closes its API.
    await once(api.server.listen(0, '127.0.0.1').unref(), 'listening');
    api.url = `http://127.0.0.1:${(api.server.address() as AddressInfo).port}`;
    return api;
  }

  /** One field of each call's body. */
  sent(field = 'id') {
    return this.calls.map(({ body }) => body?.[field]);
  }

  /** Answers the calls that hang: all, or those whose body is picked. */
  release(picks: (body: any) => unknown = () => true) {
    for (const [release, body] of this.hanging) if (picks(body) && this.hanging.delete(release)) release();
  }

  close() {
    this.server.close().closeAllConnections();
  }

  private async answer(request: http.IncomingMessage, response: http.ServerResponse) {
    const body = JSON.parse((await text(request)) || 'null');
    this.calls.push({ url: request.url!, headers: request.headers, body, at: performance.now() });
    const { statuses = [200], delayMs, hang, retryAfter } = (!this.mended && body) || {};
    const key = request.headers['idempotency-key'];
    const attempt = this.attempts.get(key) ?? 0;
    this.attempts.set(key, attempt + 1);

    this.mostInFlight = Math.max(this.mostInFlight, ++this.inFlight);
    if (delayMs) await sleep(delayMs);
    if (hang) await new Promise<void>((resolve) => this.hanging.set(resolve, body));
    this.inFlight--;
    response.writeHead(statuses[attempt] ?? statuses.at(-1), {
      'content-type': 'application/json',
      ...(retryAfter && { 'retry-after': retryAfter }),
    });
    response.end(JSON.stringify(body?.padding ? { ...body, padded: 'x'.repeat(body.padding) } : body));
  }
}
