// The API that every contender calls, in a process of its own. `/<ms>` answers after so long, and under
// `/<ms>/slow` one item in a hundred takes 3 s.
import { createServer } from 'node:http';

const server = createServer((request, response) => {
  const [, ms, slow] = request.url.split('/');
  let body = '';
  request.on('data', (part) => (body += part));
  request.on('end', () => {
    const delay = slow && JSON.parse(body).id % 100 === 50 ? 3000 : Number(ms);
    const answer = () => response.writeHead(200, { 'content-type': 'application/json' }).end(body);
    if (delay) setTimeout(answer, delay);
    else answer();
  });
});
server.keepAliveTimeout = 0;
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on('disconnect', () => process.exit());
