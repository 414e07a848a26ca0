// What the recipes' mock APIs share: a JSON server on loopback, and idempotency keys.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** Thrown by a route, to answer with an error. */
export class Refusal extends Error {
  constructor(status, message, headers) {
    super(message);
    Object.assign(this, { status, headers });
  }
}

/** Makes a route honour `Idempotency-Key`: a known key gets its first answer, and a refusal is not kept. */
export function oncePerKey(route) {
  const answers = new Map();
  return (request) => {
    const key = request.headers['idempotency-key'];
    if (!key) throw new Refusal(400, 'no Idempotency-Key');
    if (!answers.has(key)) answers.set(key, route(request));
    return answers.get(key);
  };
}

/** A route that answers only once a list has so many entries, so that a reader knows when to kill the job. */
export function awaitLength(list, length) {
  return async () => {
    while (list.length < length) await sleep(10);
    return { reached: length };
  };
}

/** Routes that take alerts, and list them. */
export function alerting() {
  const alerts = [];
  return { 'POST /alerts': ({ body }) => ({ count: alerts.push(body) }), 'GET /alerts': () => alerts };
}

async function answer(routes, request) {
  const { pathname, searchParams: query } = new URL(request.url, 'http://mock');
  const [, kind, id] = pathname.split('/').map(decodeURIComponent);
  const sent = await text(request);
  // Not by content type, since `curl -d` calls everything a form.
  const body = sent.startsWith('{') ? JSON.parse(sent) : Object.fromEntries(new URLSearchParams(sent));
  const route = routes[`${request.method} /${kind}${id ? '/:id' : ''}`];
  const found = await route?.({ id, query, headers: request.headers, body });
  if (!found) throw new Refusal(404, 'not found');
  return found;
}

/** Serves routes such as `PUT /orders/:id` on that port, or on the one that the command line gives. */
export function serveMock(name, port, routes) {
  const server = createServer(async (request, response) => {
    const { status, headers, body } = await answer(routes, request).then(
      (body) => ({ status: 200, body }),
      ({ status = 400, headers, message }) => ({ status, headers, body: { error: message } }),
    );
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(`${JSON.stringify(body)}\n`);
  });
  server.listen(Number(process.argv[2] ?? port), '127.0.0.1', () =>
    console.log(`${name} is at http://127.0.0.1:${server.address().port}`),
  );
}
