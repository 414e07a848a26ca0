// Signed webhooks into `fanfold serve`, on a warm embedded server whose worker is in the same process.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { inLanes } from './lanes.cjs';
import { median, printRow, secondsOf } from './measure.mjs';

const LATENCY = 'A webhook to the first item of a three-item run';
const RATE = 'Webhooks accepted, 16 in flight, while their runs go on';
const SECRET = randomUUID();
const DELIVERIES = 200;
/** Lets the runs before end, so that they do not count towards the next figure. */
const SETTLE_MS = 500;

function pipelineFor(api) {
  const send = { name: 'Send', type: 'http', config: { method: 'POST', url: api, body: '{{ $item }}' } };
  const verify = { header: 'x-signature', secret: '{{ $secret.HOOK }}' };
  return {
    name: 'webhooks',
    triggers: [{ type: 'webhook', path: '/orders', verify, runId: '{{ $request.body.id }}' }],
    nodes: [
      { name: 'Each', type: 'forEach', config: { sourceArray: '{{ $trigger.result.lines }}' }, body: [send] },
    ],
  };
}

async function deliver(url) {
  const body = JSON.stringify({ id: randomUUID(), lines: [1, 2, 3] });
  const headers = { 'x-signature': createHmac('sha256', SECRET).update(body).digest('hex') };
  const response = await fetch(url, { method: 'POST', body, headers });
  assert.equal(response.status, 202, await response.text());
}

export async function benchWebhooks({ folder, rounds, sized }) {
  let items = 0;
  const api = createServer((request, response) => {
    items++;
    request.resume().on('end', () => response.end());
  });
  await once(api.listen(0, '127.0.0.1'), 'listening');
  const cwd = fs.mkdtempSync(path.join(folder, 'webhooks-'));
  fs.writeFileSync(
    path.join(cwd, 'hook.json'),
    JSON.stringify(pipelineFor(`http://127.0.0.1:${api.address().port}`)),
  );
  const command = path.join(import.meta.dirname, '../dist/cli/main.js');
  const env = { ...process.env, FANFOLD_SECRET_HOOK: SECRET };
  const server = spawn(process.execPath, [command, 'serve', 'hook.json', '--port', '0'], {
    cwd,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(server, 'exit');

  /** The figure of some work that starts so many runs, once all their items have come. */
  async function withRuns(count, measure) {
    const due = items + 3 * count;
    const figure = await measure();
    while (items < due) {
      assert.equal(server.exitCode, null, 'fanfold serve has exited');
      await sleep(10);
    }
    await sleep(SETTLE_MS);
    return figure;
  }

  try {
    const [line] = await Promise.race([once(createInterface(server.stdout), 'line'), exited]);
    const url = `${/http:\S+/.exec(line)[0]}/orders`;
    const toFirstItem = () =>
      withRuns(1, () => secondsOf(() => Promise.all([once(api, 'request'), deliver(url)])));
    for (let warming = 0; warming < 5; warming++) await toFirstItem();

    const latencies = [];
    while (latencies.length < rounds * 5) latencies.push(await toFirstItem());
    printRow({ work: LATENCY, ours: median(latencies) * 1000, unit: 'ms' });

    const count = sized(DELIVERIES);
    const burst = () => secondsOf(() => inLanes({ items: count, concurrency: 16 }, () => deliver(url)));
    const bursts = [];
    while (bursts.length < rounds) bursts.push(await withRuns(count, burst));
    printRow({ work: RATE, ours: count / median(bursts), unit: 'a second' });
  } finally {
    server.kill('SIGTERM');
    await exited;
    api.close().closeAllConnections();
  }
}
