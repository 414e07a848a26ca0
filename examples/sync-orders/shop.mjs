// A small shop whose orders change. Usage: node shop.mjs [port]
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const PAGE = 25;
/** Slow enough to kill a run in the middle. */
const DELAY_MS = 200;

const customers = new Map(['Ana', 'Bo', 'Chen'].map((name, at) => [`c${at}`, { name }]));
const orders = new Map();
let version = 0;

function saveOrder(id, fields) {
  return orders.set(id, { ...orders.get(id), ...fields, id, version: ++version }).get(id);
}

for (let n = 1; n <= 120; n++) saveOrder(`o${n}`, { customerId: `c${n % 3}`, total: n + 0.99 });
// Two are wrong on purpose.
saveOrder('o17', { total: -5 });
saveOrder('o42', { customerId: 'c9' });

function changesSince(since) {
  const changed = [...orders.values()].filter((order) => order.version > since);
  const page = changed.sort((a, b) => a.version - b.version).slice(0, PAGE);
  return { orders: page, next: changed.length > PAGE ? `/orders?since=${page.at(-1).version}` : null };
}

async function answer(request) {
  const { pathname, searchParams } = new URL(request.url, 'http://shop');
  const [, kind, id] = pathname.split('/');
  switch (`${request.method} ${kind}`) {
    case 'GET orders':
      return changesSince(Number(searchParams.get('since')));
    case 'PUT orders':
      return saveOrder(id, await json(request));
    case 'GET customers':
      return sleep(DELAY_MS, customers.get(id));
    case 'PUT customers':
      return customers.set(id, await json(request)).get(id);
  }
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).then(
    (found) => (found ? [200, found] : [404, { error: 'not found' }]),
    () => [400, { error: 'not JSON' }],
  );
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
});
server.listen(Number(process.argv[2] ?? 8301), '127.0.0.1', () =>
  console.log(`The shop is at http://127.0.0.1:${server.address().port}`),
);
