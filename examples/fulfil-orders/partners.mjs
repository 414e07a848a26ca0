// A warehouse, a payment provider and a carrier. All honour idempotency keys.
// Usage: node partners.mjs [port]
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal, alerting, awaitLength, oncePerKey, serveMock } from '../mock.mjs';

/** Slow enough to kill a run in the middle. */
const DELAY_MS = 250;

// There are no lamps, on purpose.
const stock = { mug: 100, tea: 100, lamp: 0 };
const books = { holds: [], charges: [], parcels: [] };

function enter(book, order) {
  book.push({ ...order, order: order.id, id: book.length });
  return sleep(DELAY_MS, book.at(-1));
}

function cancel(entry) {
  if (entry.cancelled) throw new Refusal(409, 'cancelled already');
  return Object.assign(entry, { cancelled: true });
}

const standing = (book) => book.filter((entry) => !entry.cancelled).length;

serveMock('The fulfilment API', 8305, {
  'POST /holds': oncePerKey(({ body }) => {
    const short = body.lines.find(({ sku, quantity }) => !(stock[sku] >= quantity));
    if (short) throw new Refusal(422, `${short.sku} is out of stock`);
    for (const { sku, quantity } of body.lines) stock[sku] -= quantity;
    return enter(books.holds, body);
  }),
  'DELETE /holds/:id': oncePerKey(({ id }) => {
    const hold = cancel(books.holds[id]);
    for (const { sku, quantity } of hold.lines) stock[sku] += quantity;
    return hold;
  }),
  'PUT /stock/:id': ({ id, body }) => Object.assign(stock, { [id]: body.quantity }),
  'POST /charges': oncePerKey(({ body }) => enter(books.charges, body)),
  'POST /refunds/:id': oncePerKey(({ id }) => cancel(books.charges[id])),
  'POST /parcels': oncePerKey(({ body }) => {
    if (!/^\d{5}$/.test(body.postcode)) throw new Refusal(422, `unknown postcode ${body.postcode}`);
    return enter(books.parcels, body);
  }),
  'GET /halfway': awaitLength(books.charges, 4),
  'GET /books': () => books,
  'GET /counts': () => ({
    holds: standing(books.holds),
    charges: standing(books.charges),
    parcels: books.parcels.length,
    stock,
  }),
  ...alerting(),
});
