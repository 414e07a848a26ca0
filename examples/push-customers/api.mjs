// A small customer API that is flaky on purpose: every seventh request gets a 503, once for each customer.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export async function startApi() {
  const customers = new Map();
  const turnedAway = new Set();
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

  const server = createServer(async (request, response) => {
    const [status, body] = await json(request).then(answer, () => [400, { error: 'not JSON' }]);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    counts: () => ({ requests, stored: customers.size, turnedAway: turnedAway.size }),
    close: () => server.close().closeAllConnections(),
  };
}
