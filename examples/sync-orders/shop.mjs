// A small shop whose orders change. Usage: node shop.mjs [port]
import { setTimeout as sleep } from 'node:timers/promises';
import { serveMock } from '../mock.mjs';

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

serveMock('The shop', 8301, {
  'GET /orders': ({ query }) => changesSince(Number(query.get('since'))),
  'PUT /orders/:id': ({ id, body }) => saveOrder(id, body),
  'GET /customers/:id': ({ id }) => sleep(DELAY_MS, customers.get(id)),
  'PUT /customers/:id': ({ id, body }) => customers.set(id, body).get(id),
});
