// A small shop whose orders change. Usage: node shop.mjs [port]
import { alerting, serveMock } from '../mock.mjs';

const PAGE = 25;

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

serveMock('The shop', 8301, {
  'GET /orders': ({ query }) => changesSince(Number(query.get('since'))),
  'PUT /orders/:id': ({ id, body }) => saveOrder(id, body),
  ...alerting(),
});
