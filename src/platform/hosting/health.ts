import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { messageOf } from '../values/errors';
import { cannotServe, formatAddress, type ListenAddress } from './address';

/** Answers `GET /health`: 200 while `check` resolves, and otherwise 503 with the reason. */
export async function serveHealth(address: ListenAddress, check: () => Promise<void>): Promise<Server> {
  const server = createServer((request, response) => {
    const answer = (status: number, body: object): unknown =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.url?.split('?')[0] !== '/health')
      return void answer(404, { error: 'The only path here is /health.' });
    check().then(
      () => answer(200, { status: 'ok' }),
      (error: unknown) => answer(503, { status: 'unavailable', reason: messageOf(error) }),
    );
  });
  try {
    await once(server.listen(address.port, address.ip), 'listening');
  } catch (cause) {
    throw cannotServe('health checks', formatAddress(address), cause);
  }
  return server;
}
