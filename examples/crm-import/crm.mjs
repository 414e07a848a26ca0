// A CRM with OAuth and a bulk endpoint. Usage: node crm.mjs [port]
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal, alerting, awaitLength, serveMock } from '../mock.mjs';

const CLIENT = `Basic ${btoa('importer:demo-secret')}`;
const COUNTRIES = ['DE', 'FR', 'GB', 'US'];
/** Short, so that one import needs several tokens. */
const TOKEN_SECONDS = 3;
/** Slow enough to kill a run in the middle. */
const DELAY_MS = 800;

const expiries = new Map();
const contacts = [];
const resultsByKey = new Map();
const locked = new Set(['C099']);
let requests = 0;

/** Adds a contact each time, unless the row's key is known. */
function create({ key, contact }) {
  if (resultsByKey.has(key)) return resultsByKey.get(key);
  if (locked.delete(contact.id)) return { error: { code: 'LOCKED', message: 'try again', transient: true } };
  if (!COUNTRIES.includes(contact.country)) return { error: `unknown country ${contact.country}` };
  if (!contact.email.includes('@')) return { error: 'email is not an address' };
  const crmId = 5000 + contacts.length;
  contacts.push({ ...contact, crmId });
  return resultsByKey.set(key, { crmId }).get(key);
}

serveMock('The CRM', 8302, {
  'POST /token'({ headers }) {
    if (headers.authorization !== CLIENT) throw new Refusal(401, 'invalid_client');
    const token = randomUUID();
    expiries.set(`Bearer ${token}`, Date.now() + TOKEN_SECONDS * 1000);
    return { access_token: token, token_type: 'Bearer', expires_in: TOKEN_SECONDS };
  },
  'POST /contacts'({ headers, body }) {
    if (!(expiries.get(headers.authorization) > Date.now())) throw new Refusal(401, 'invalid_token');
    if (body.records.length > 20) throw new Refusal(413, 'at most 20 records');
    if (++requests === 5) throw new Refusal(429, 'slow down', { 'retry-after': '1' });
    return sleep(DELAY_MS, { results: body.records.map(create) });
  },
  'GET /halfway': awaitLength(contacts, 120),
  'GET /contacts': () => contacts,
  'GET /counts': () => ({ contacts: contacts.length, requests, tokens: expiries.size }),
  ...alerting(),
});
