// Stands in for a blog that ignores idempotency keys, and is too busy for one comment the first time.
// Usage: node blog.mjs [port]
import { Refusal, alerting, serveMock } from '../mock.mjs';

const tables = { authors: [], posts: [], comments: [] };
const add = (table, row) => table[table.push({ ...row, id: table.length }) - 1];
let hasRefused = false;

serveMock('The blog', 8306, {
  'POST /authors': ({ body }) => add(tables.authors, body),
  'POST /posts': ({ body }) => add(tables.posts, body),
  'POST /comments'({ body }) {
    if (body.text !== '2b' || hasRefused) return add(tables.comments, body);
    hasRefused = true;
    throw new Refusal(503, 'try again later');
  },
  'GET /tables': () => tables,
  ...alerting(),
});
