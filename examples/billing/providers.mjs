// A payment provider that honours idempotency keys, and a mail provider that ignores them.
// Usage: node providers.mjs [port]
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal, alerting, awaitLength, oncePerKey, serveMock } from '../mock.mjs';

/** Slow enough to kill a run in the middle. */
const DELAY_MS = 200;

const charges = [];
const mails = [];
// Three things go wrong on purpose.
const expiredCards = new Set(['A09']);
const failsAfterSending = new Set(['A17']);
const failsBeforeSending = new Set(['A21']);

serveMock('The billing API', 8303, {
  'POST /charges': oncePerKey(({ body }) => {
    if (expiredCards.has(body.account)) throw new Refusal(402, 'the card has expired');
    charges.push({ ...body, id: `ch${charges.length + 1}` });
    return sleep(DELAY_MS, charges.at(-1));
  }),
  'PUT /cards/:id': ({ id }) => ({ renewed: expiredCards.delete(id) }),
  'POST /mails'({ body }) {
    if (failsBeforeSending.delete(body.account)) throw new Refusal(504, 'no answer from upstream');
    mails.push(body);
    if (failsAfterSending.delete(body.account)) throw new Refusal(504, 'no answer from upstream');
    return sleep(DELAY_MS, { sent: true });
  },
  'GET /mails/:id': ({ id }) => mails.find((mail) => mail.account === id),
  'GET /halfway': awaitLength(mails, 12),
  'GET /mails': () => mails,
  'GET /charges': () => charges,
  'GET /counts': () => ({ charges: charges.length, mails: mails.length }),
  ...alerting(),
});
