// Stands in for a paid look-up, and for a model that answers with a text's first word and is busy once.
// Usage: node providers.mjs [port]
import { Refusal, alerting, serveMock } from '../mock.mjs';

const bill = { lookUps: 0, answers: 0 };
let requests = 0;

serveMock('The providers', 8308, {
  'GET /companies/:id'({ id }) {
    bill.lookUps++;
    return { staff: 10 * id.length };
  },
  'POST /answers'({ headers, body }) {
    if (headers.authorization !== 'Bearer demo-key') throw new Refusal(401, 'unknown API key');
    if (++requests === 4) throw new Refusal(429, 'slow down', { 'retry-after': '1' });
    bill.answers++;
    return { output: /\w*/.exec(body.input)[0].toLowerCase(), usage: { tokens: body.input.length } };
  },
  'GET /bill': () => bill,
  ...alerting(),
});
