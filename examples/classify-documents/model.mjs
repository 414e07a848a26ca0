// Stands in for a language model: it answers with a text's first word, and bills each answer.
// Usage: node model.mjs [port]
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal, awaitLength, serveMock } from '../mock.mjs';

const MAX_CHARACTERS = 300;
/** Slow enough to kill a run in the middle. */
const DELAY_MS = 400;

const bill = [];
let requests = 0;

serveMock('The model', 8304, {
  'POST /answers'({ headers, body }) {
    if (headers.authorization !== 'Bearer demo-key') throw new Refusal(401, 'unknown API key');
    if (++requests === 10) throw new Refusal(429, 'slow down', { 'retry-after': '1' });
    if (body.input.length > MAX_CHARACTERS) throw new Refusal(400, 'the input is too long');
    const tokens = `${body.instructions} ${body.input}`.split(' ').length;
    bill.push({ document: body.document, tokens });
    return sleep(DELAY_MS, { output: /\w*/.exec(body.input)[0], usage: { tokens } });
  },
  // Of the first budget.
  'GET /halfway': awaitLength(bill, 18),
  'GET /bill': () => bill,
  'GET /counts': () => ({ answers: bill.length, tokens: bill.reduce((sum, line) => sum + line.tokens, 0) }),
});
