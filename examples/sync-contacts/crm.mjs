// Stands in for a CRM that ignores idempotency keys, and refuses a contact without a plan.
// Usage: node crm.mjs [port]
import { Refusal, alerting, serveMock } from '../mock.mjs';

const contacts = [];

function checked(contact) {
  if (!contact.plan) throw new Refusal(422, 'a contact needs a plan');
  return contact;
}

serveMock('The CRM', 8304, {
  'POST /contacts': ({ body }) => contacts[contacts.push({ ...checked(body), id: contacts.length }) - 1],
  'PUT /contacts/:id': ({ id, body }) => Object.assign(contacts[id], checked(body)),
  'DELETE /contacts/:id': ({ id }) => Object.assign(contacts[id], { archived: true }),
  'GET /contacts': () => contacts,
  ...alerting(),
});
