import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api } from '../support/api';
import { SHORT_HISTORIES, startCluster } from '../support/cluster';
import { inSandbox, onCluster, until, type Sandbox } from '../support/fanfold';
import { DISPATCHES, all, constant, each, range, sendAgain, step } from '../support/pipelines';

// Workers that are absent, busy, frozen or killed, and loops that are shared among several.

jest.setTimeout(240_000);

const PLUGIN = path.join(__dirname, '../support/plugin.cjs');

async function start(sandbox: Sandbox, nodes: object[]) {
  const api = await Api.start();
  const client = await sandbox.connect({ plugins: [require(PLUGIN)] });
  return { api, run: await client.start(sandbox.pipeline(nodes, {}, api)) };
}

async function serve(answer: http.RequestListener) {
  const server = http.createServer(answer);
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test.concurrent(
  'of pauses and resumes that no worker saw, the last one wins',
  onCluster(async (sandbox) => {
    const first = await sandbox.worker();
    async function begin(dispatch: string, orders: ('pause' | 'resume')[]) {
      const started = await start(sandbox, [
        each([{ hang: true }, { id: 'next' }], { dispatch }, [sendAgain()]),
      ]);
      await until(() => started.api.calls.length);
      return { ...started, orders };
    }
    const [held, freed] = await Promise.all([
      Promise.all(DISPATCHES.map((dispatch) => begin(dispatch, ['pause', 'resume', 'pause']))),
      Promise.all(DISPATCHES.map((dispatch) => begin(dispatch, ['pause', 'resume', 'pause', 'resume']))),
    ]);
    await first.kill();
    for (const { api, run, orders } of [...held, ...freed]) {
      api.mended = true;
      for (const order of orders) await run[order]();
    }

    await sandbox.worker();
    for (const { run } of freed) expect((await run.result()).status).toBe('completed');
    await sleep(2000);
    for (const { api, run } of held) {
      expect([api.sent().includes('next'), (await run.report()).paused]).toEqual([false, true]);
      await run.resume();
      expect((await run.result()).status).toBe('completed');
    }
  }),
);

test.concurrent(
  'a pause that no worker saw holds the work that is waiting for the next worker',
  onCluster(async (sandbox) => {
    const first = await sandbox.worker();
    const client = await sandbox.connect();
    const itemRetryConfig = { initialDelayMs: 6000, jitterFactor: 0 };
    const held = await Promise.all(
      [...DISPATCHES, ...DISPATCHES].map(async (dispatch, at) => {
        const api = await Api.start();
        const config = { dispatch, errorMode: 'continueWithRetry', itemRetryConfig };
        const body = at < DISPATCHES.length ? [sendAgain()] : [constant('First', 1), sendAgain()];
        const loop = each([{ statuses: [503, 200] }], config, body);
        return { api, run: await client.start(sandbox.pipeline([loop], {}, api)) };
      }),
    );
    await until(() => held.every(({ api }) => api.calls.length));
    await sleep(1000);
    await first.kill();
    for (const { run } of held) await run.pause();
    // Each retry comes due, and is in the queue before any workflow has seen its pause.
    await sleep(itemRetryConfig.initialDelayMs);
    const sent = () => held.map(({ api }) => api.calls.length);
    const before = sent();

    await sandbox.worker();
    await sleep(4000);
    expect(sent()).toEqual(before);
    for (const { run } of held) await run.resume();
    for (const { run } of held) expect((await run.result()).status).toBe('completed');
  }),
);

test.concurrent(
  'a chunk that only waits hardly heartbeats, and a busy worker is not taken for a lost one',
  onCluster(async (sandbox) => {
    await sandbox.worker('--plugin', PLUGIN);
    async function heartbeats() {
      const lines = (await (await fetch(process.env.TEST_TEMPORAL_METRICS!)).text()).split('\n');
      const namespace = new RegExp(sandbox.env.TEMPORAL_NAMESPACE!.replaceAll('-', '.'));
      const own = lines.filter((line) => /^action\{.*Heartbeat/.test(line) && namespace.test(line));
      return own.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    }
    const waiting = await start(sandbox, [each([{ hang: true }], { dispatch: 'chunk' }, [sendAgain()])]);
    await until(heartbeats);
    const [since, before] = [performance.now(), await heartbeats()];
    await sleep(6000);
    // The server's counts are up to 2 s behind.
    expect((await heartbeats()) - before).toBeLessThanOrEqual(2 * ((performance.now() - since) / 1000 + 2));
    waiting.api.release();

    // Together they take longer than a worker may be silent.
    const busy = await start(sandbox, [
      each(range(6), { dispatch: 'chunk', concurrency: 6 }, [
        step('Block', 'block', { ms: 2000, note: 'blocked.txt' }),
      ]),
    ]);
    expect((await busy.run.result()).output).toMatchObject({ successCount: 6 });
    expect(sandbox.read('blocked.txt')).toBe('.'.repeat(6));
  }),
);

test.concurrent(
  'a listing that gets further between crashes outlives any number of them',
  onCluster(async (sandbox) => {
    const CRASHES = 7;
    sandbox.env.FANFOLD_LOST_AFTER_MS = '2000';
    let worker = await sandbox.worker();
    const seen = new Set<number>();
    const url = await serve((request, response) => {
      const page = Number(request.url!.slice(1));
      const isFatal = page > 0 && !seen.has(page);
      seen.add(page);
      if (isFatal) return void worker.kill().then(() => (worker = sandbox.start('worker')));
      response.writeHead(200, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ items: [page], next: page < CRASHES ? `/${page + 1}` : null }));
    });
    const paginate = { items: '{{ $response.body.items }}', next: '{{ $response.body.next }}' };
    const { run } = await start(sandbox, [step('List', 'http', { url: `${url}/0`, paginate })]);
    expect(await run.result()).toMatchObject({ status: 'completed', output: range(CRASHES + 1) });
  }),
);

test.concurrent(
  "a frozen worker's items start on another, though its polls stay open",
  onCluster(async (sandbox) => {
    const frozen = await sandbox.worker();
    const loops = await Promise.all(
      DISPATCHES.map((dispatch) => start(sandbox, [each([{ hang: true }, {}], { dispatch }, [sendAgain()])])),
    );
    await until(() => loops.every(({ api }) => api.calls.length));
    await sandbox.worker();
    frozen.child.kill('SIGSTOP');
    const frozenAt = performance.now();
    for (const { api } of loops) api.mended = true;
    for (const { api, run } of loops) {
      expect((await run.result()).status).toBe('completed');
      // The promise is 25 s. This leaves room for a loaded machine, and is well short of the minute that a poll lasts.
      expect(api.calls[1].at - frozenAt).toBeLessThan(45_000);
    }
  }),
);

test.concurrent(
  'no item fails for a connection that was closed while its worker stood still',
  onCluster(async (sandbox) => {
    const worker = await sandbox.worker();
    const idle = new Set<Socket>();
    const seen = new Set<string>();
    const url = await serve(({ socket, url: item }, response) => {
      idle.delete(socket);
      seen.add(item!);
      setTimeout(() => response.end(() => idle.add(socket)), 10);
    });
    const { run } = await start(sandbox, [
      each(range(800), { dispatch: 'chunk', concurrency: 8, errorMode: 'continue' }, [
        step('Get', 'http', { url: `${url}/{{ $item }}` }),
      ]),
    ]);
    let hasEnded = false;
    const ended = run.result().finally(() => (hasEnded = true));
    for (let next = 40; next < 800; next += 40) {
      await until(() => seen.size >= next || hasEnded);
      worker.child.kill('SIGSTOP');
      await sleep(100);
      for (const socket of idle) socket.destroy();
      idle.clear();
      await sleep(20);
      worker.child.kill('SIGCONT');
    }
    expect([(await ended).output, seen.size]).toEqual([expect.objectContaining({ successCount: 800 }), 800]);
  }),
);

test.concurrent(
  'a loop over three workers stops where one would, and loses nothing when a worker is killed',
  onCluster(async (sandbox) => {
    const [TOTAL, CONCURRENCY] = [3000, 24];
    const workers = await Promise.all(
      range(3).map((nth) => ((sandbox.env.FANFOLD_SECRET_WHO = `worker-${nth}`), sandbox.worker())),
    );
    const senderOf = ({ headers }: Api['calls'][number]) => Number(`${headers.from}`.at(-1));
    const request = sendAgain({
      id: '{{ $item }}',
      delayMs: 20,
      statuses: ['{{ $item % 700 == 699 ? 400 : 200 }}'],
    });
    const body = [
      { ...request, config: { ...request.config, headers: { from: '{{ $secret.WHO }}' } } },
      step('Write', 'writeFile', { path: 'ids.jsonl', value: '{{ $item }}' }),
    ];
    const loop = (config: object) => [
      each(`{{ 0..${TOTAL - 1} }}`, { concurrency: CONCURRENCY, errorMode: 'continue', ...config }, body),
    ];

    const outputOf = async (workers: number) =>
      (await (await start(sandbox, loop({ workers, maxErrorCount: 2 }))).run.result()).output;
    const [shared, alone] = await Promise.all([outputOf(3), outputOf(1)]);
    expect(shared).toMatchObject({ successCount: 1398, errors: [{ index: 699 }, { index: 1399 }] });
    expect(shared).toEqual(alone);

    const { api, run } = await start(sandbox, loop({ workers: 3 }));
    await until(() => api.calls.length > TOTAL / 3);
    expect(new Set(api.calls.map(senderOf)).size).toBeGreaterThan(1);
    expect(api.mostInFlight).toBeLessThanOrEqual(CONCURRENCY);
    await workers[senderOf(api.calls.at(-1)!)].kill();
    expect((await run.result()).output).toMatchObject({ successCount: TOTAL - 4, errorCount: 4 });
    expect(sandbox.read('ids.jsonl')).toBe(
      `${range(TOTAL)
        .filter((id) => id % 700 !== 699)
        .join('\n')}\n`,
    );
    expect(new Set(api.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(TOTAL);
    expect(api.calls.length - TOTAL).toBeLessThanOrEqual(2 * CONCURRENCY);
  }),
);

test.concurrent(
  'a tuning, what was spent, and a wider crash window all hold across a crash',
  onCluster(async (sandbox) => {
    sandbox.env.FANFOLD_LOST_AFTER_MS = '3000';
    const worker = await sandbox.worker();
    const items = range(8).map((id) => ({ id, hang: id >= 2 }));
    const loops = await Promise.all(
      DISPATCHES.map(async (dispatch) => {
        const started = await start(sandbox, [
          each(items, { dispatch, budget: { cost: '{{ 1 }}', limit: 100 } }, [sendAgain()]),
        ]);
        await until(() => started.api.calls.length === 3);
        await started.run.tune({ concurrency: 3 });
        await until(
          async () =>
            started.api.calls.length === 5 && (await started.run.report()).nodes.Each.items?.succeeded === 2,
        );
        return started;
      }),
    );
    const wide = await start(sandbox, [
      each('{{ 0..2999 }}', { dispatch: 'chunk', concurrency: 4, crashWindow: 100 }, [
        sendAgain({ id: '{{ $item }}', delayMs: 2 }),
      ]),
    ]);
    await until(() => wide.api.calls.length > 500);
    await worker.kill();
    await sandbox.worker();

    for (const { api, run } of loops) {
      await until(() => api.calls.length === 8);
      api.mended = true;
      api.release();
      expect([(await run.result()).nodes.Each, api.calls.length]).toEqual([
        expect.objectContaining({ spent: 8 }),
        11,
      ]);
    }
    expect((await wide.run.result()).output).toMatchObject({ successCount: 3000 });
    expect([new Set(wide.api.sent()).size, wide.api.calls.length <= 3100]).toEqual([3000, true]);
  }),
);

test.concurrent(
  'neither a slow item nor its retries stop a loop, however short a history must be',
  inSandbox(async (sandbox) => {
    const cluster = await startCluster({
      ...SHORT_HISTORIES,
      'limit.historyCount.suggestContinueAsNew': 60,
      'limit.historyCount.error': 1500,
    });
    try {
      Object.assign(sandbox.env, { TEMPORAL_ADDRESS: cluster.address, FANFOLD_CHUNK_MS: '200' });
      await sandbox.worker();
      for (const [dispatch, total] of Object.entries({ activity: 300, child: 30, chunk: 12_000 })) {
        const body = [sendAgain({ id: '{{ $item }}', hang: '{{ $item == 0 }}' })];
        const { api, run } = await start(sandbox, [
          each(
            `{{ 0..${total - 1} }}`,
            { dispatch, concurrency: dispatch === 'chunk' ? 32 : 4, resultMode: 'all' },
            body,
          ),
        ]);
        await until(() => api.calls.length >= total, `all to pass the first (${dispatch})`);
        api.release();
        expect([(await run.result()).status, api.calls.length]).toEqual(['completed', total]);
        expect((await all(run.results('Each'))).map((entry: any) => entry.Send.id)).toEqual(range(total));

        const outage = range(4).map(() => ({
          statuses: [...Array(dispatch === 'child' ? 49 : 9).fill(503), 200],
        }));
        const itemRetryConfig = { maxAttempts: 50, initialDelayMs: 1, maxDelayMs: 1 };
        const retried = await start(sandbox, [
          each(outage, { dispatch, concurrency: 4, errorMode: 'continueWithRetry', itemRetryConfig }, [
            sendAgain(),
          ]),
        ]);
        expect((await retried.run.result()).status).toBe('completed');
        expect((await all(retried.run.items('Each'))).map(({ attemptCount }) => attemptCount)).toEqual(
          Array(4).fill(outage[0].statuses.length),
        );
      }
    } finally {
      await cluster.stop();
    }
  }),
);
