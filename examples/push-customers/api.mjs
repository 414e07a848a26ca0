// A small customer API that is flaky on purpose: every seventh request gets a 503, once for each customer.
// `node api.mjs 8300` serves it on that port. A GET tells what it has received.
import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export async function startApi(port = 0) {
  const customers = new Map();
  const turnedAway = new Set();
  const alerts = [];
  let requests = 0;

  function answer({ id, email, seats, ...rest }) {
    if (++requests % 7 === 0 && !turnedAway.has(id)) {
      turnedAway.add(id);
      return [503, { error: 'try again' }];
    }
    if (!/^\S+@\S+$/.test(email)) return [422, { error: 'email is not an address' }];
    if (!(seats > 0)) return [422, { error: 'seats must be at least 1' }];
    customers.set(id, { email, seats, ...rest });
    return [200, { id }];
  }

  const takeAlert = (alert) => [200, { count: alerts.push(alert) }];
  const counts = () => ({ requests, stored: customers.size, turnedAway: turnedAway.size });
  const server = createServer(async (request, response) => {
    const [status, body] =
      request.method === 'GET'
        ? [200, counts()]
        : await json(request).then(request.url === '/alerts' ? takeAlert : answer, () => [
            400,
            { error: 'not JSON' },
          ]);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    counts,
    alerts,
    close: () => server.close().closeAllConnections(),
  };
}

if (process.argv[1] && realpathSync(process.argv[1]) === import.meta.filename) {
  console.log(`The API is at ${(await startApi(Number(process.argv[2] ?? 8300))).url}`);
}
