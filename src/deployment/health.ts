import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { FanfoldError, messageOf } from '../values/errors';

/** `host:port`, from that or from a port alone, which is then on loopback. */
export function listenAddress(given: string | number): string {
  return /^\d+$/.test(`${given}`) ? `127.0.0.1:${given}` : `${given}`;
}

/** Answers `GET /health`: 200 while `check` resolves, and otherwise 503 with the reason. */
export async function serveHealth(address: string, check: () => Promise<void>): Promise<Server> {
  const server = createServer((request, response) => {
    const answer = (status: number, body: object): unknown =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.url !== '/health') return void answer(404, { error: 'The only path here is /health.' });
    check().then(
      () => answer(200, { status: 'ok' }),
      (error: unknown) => answer(503, { status: 'unavailable', reason: messageOf(error) }),
    );
  });
  try {
    const { hostname, port } = new URL(`tcp://${address}`);
    await once(server.listen(Number(port), hostname.replace(/^\[|\]$/g, '')), 'listening');
  } catch (cause) {
    throw new FanfoldError('USAGE', `Cannot serve health checks at ${address}: ${messageOf(cause)}`, {
      cause,
    });
  }
  return server;
}
