import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { until, useWorker } from '../support/fanfold';
import { expectedResult, loopOf, scenarios } from '../support/model';
import { DISPATCHES, all, constant, each, range, send, step } from '../support/pipelines';

const engine = useWorker({
  plugin: path.join(__dirname, '../support/plugin.cjs'),
  env: { FANFOLD_SECRET_KEY: 'k3y/v@lue' },
});
const afterLoop = constant('After', '{{ $node["End Each"]._metadata }}');
const oneHangs = [{ id: 0 }, { id: 1, hang: true }, { id: 2 }, { id: 3, hang: true }, { id: 4 }];
const indexes = (report: any) =>
  report.nodes['End Each'].output.results.map((entry: any) => entry._loop.index);

/** When each call of a loop came, from a moment just before the loop could begin. Load only makes these later. */
async function timesOfCalls(loop: object) {
  const { api, run } = await engine.start([{ ...send({ hang: true }), name: 'Gate' }, loop]);
  await until(() => api.calls.length);
  const openedAt = performance.now();
  api.release();
  await run.result();
  return api.calls.slice(1).map(({ at }) => at - openedAt);
}

function expectSpaced(times: number[], count: number, gapMs: number) {
  expect(times).toHaveLength(count);
  expect(times.filter((ms, nth) => ms < nth * gapMs - 10)).toEqual([]);
}

describe.each(DISPATCHES)('dispatch: %s', (dispatch) => {
  test.concurrent('random loops give what the sequential model gives', async () => {
    for (const scenario of fc.sample(scenarios(7), { seed: 7, numRuns: 6 })) {
      const { report } = await engine.run([loopOf(scenario, { dispatch, concurrency: 3 })]);
      expect(report.output).toEqual(expectedResult(scenario));
      expect(report.nodes.Each.dispatch).toBe(dispatch);
    }
  });

  test.concurrent('a retry waits for Retry-After, and keeps the idempotency key', async () => {
    const items = [
      { id: 0, statuses: [429, 200], retryAfter: '1' },
      { id: 1, statuses: [404] },
    ];
    const config = { dispatch, errorMode: 'continueWithRetry', itemRetryConfig: { initialDelayMs: 1 } };
    const { api, report } = await engine.run([each(items, config, [send()])]);
    expect(report.output).toMatchObject({
      successCount: 1,
      errors: [{ index: 1, code: 'HTTP_404', attemptCount: 1 }],
    });
    const [first, again, other] = api.calls.map(({ headers }) => headers['idempotency-key']);
    expect([api.sent(), again === first, other === first]).toEqual([[0, 0, 1], true, false]);
    expect(api.calls[1].at - api.calls[0].at).toBeGreaterThan(950);
  });

  test.concurrent("a node's own retry repeats only that node", async () => {
    const settings = {
      retryOnFail: true,
      retryOnTimeout: true,
      timeout: '2s',
      retry: { maxAttempts: 2, initialDelayMs: 1 },
    };
    const body = [{ ...send({ id: 'before' }), name: 'Before' }, send('{{ $item }}', { settings })];
    const { api, report } = await engine.run([
      each(
        [
          { id: 0, statuses: [503, 200] },
          { id: 1, hang: true },
        ],
        { dispatch },
        body,
      ),
    ]);
    expect(api.sent()).toEqual(['before', 0, 0, 'before', 1, 1]);
    expect(report.output.errors).toMatchObject([
      { index: 1, code: 'TIMEOUT', error: 'Send: timed out after 2s' },
    ]);
  });

  test.concurrent('a Stop keeps the finished items, gaps and all, and the later nodes run', async () => {
    const { api, run } = await engine.start([
      each(oneHangs, { dispatch, concurrency: 2, resultMode: 'all' }, [send()]),
      afterLoop,
    ]);
    await until(() => api.calls.length === 4);
    await run.stop();
    const report: any = await run.result();
    expect(report).toMatchObject({
      status: 'cancelled',
      output: { successCount: 2, errorCount: 0, partial: true },
    });
    expect(report.output.stopReason).toMatch(
      /^Stopped after \d+s: the run was stopped\. 2 of 5 items ran, 3 did not\.$/,
    );
    expect([indexes(report), report.nodes.Each.error]).toEqual([[0, 2], report.output.stopReason]);
  });

  test.concurrent('a Stop reaches the calls in flight in an inner loop', async () => {
    const inner = { ...each('{{ $item }}', {}, [send()]), name: 'Inner' };
    const { api, run } = await engine.start([each([[{}], oneHangs], { dispatch }, [inner]), afterLoop]);
    await until(() => api.calls.length === 3);
    await run.stop();
    expect(await run.result()).toMatchObject({
      status: 'cancelled',
      output: { successCount: 1, errorCount: 0 },
    });
  });

  test.concurrent.each(['For-Each', 'pipeline'])(
    'the %s timeout fails the run, and starts no item of a later loop in the run that it ends',
    async (which) => {
      const later = { ...each([1], {}, [constant('One', 1)]), name: 'Later' };
      let seconds = 0.5;
      let report: any;
      // On a slow machine the pipeline's time may be up before its loop begins. It then gets more.
      do {
        const limited = { settings: { timeout: `${(seconds *= 2)}s` } };
        const [node, more] = which === 'pipeline' ? [{}, limited] : [limited, {}];
        ({ report } = await engine.run(
          [each([{ hang: true }], { dispatch }, [send()], node), afterLoop, later],
          more,
        ));
      } while (report.nodes.Each.status === 'skipped' && seconds < 16);
      expect(report.nodes.After.output.stopReason).toBe(
        `Stopped after ${seconds}s: the ${which} timeout was reached. 0 of 1 items ran, 1 did not.`,
      );
      expect([report.status, report.nodes.One.status]).toEqual([
        'failed',
        which === 'pipeline' ? 'skipped' : 'completed',
      ]);
    },
  );

  test.concurrent(
    'a pause lets the items in flight finish, and starts no more until it is lifted',
    async () => {
      const items = range(6).map((id) => ({ id, hang: id < 2 }));
      const { api, run } = await engine.start([each(items, { dispatch, concurrency: 2 }, [send()])]);
      await until(() => api.calls.length === 2);
      await run.pause();
      await sleep(3000);
      api.release();
      await until(async () => (await run.report()).nodes.Each.items?.succeeded === 2);
      await sleep(500);
      expect([api.calls.length, (await run.report()).paused]).toEqual([2, true]);
      await run.resume();
      expect(await run.result()).toMatchObject({ status: 'completed', output: { successCount: 6 } });
      expect(api.calls).toHaveLength(6);
    },
  );

  test.concurrent('a pause reaches an inner loop', async () => {
    const inner = {
      ...each(
        range(3).map((id) => ({ id, hang: id === 0 })),
        {},
        [send()],
      ),
      name: 'Inner',
    };
    const { api, run } = await engine.start([each([1], { dispatch }, [inner])]);
    await until(() => api.calls.length);
    await run.pause();
    await sleep(3000);
    api.release();
    await sleep(1000);
    expect(api.calls).toHaveLength(1);
    await run.resume();
    expect([(await run.result()).status, api.sent()]).toEqual(['completed', [0, 1, 2]]);
  });

  test.concurrent('nodes that are ready together start together, however quick one of them is', async () => {
    const body = [constant('First', 1), step('Bad', 'fail', { message: 'bad' }), send({}, { after: [] })];
    expect((await engine.run([each([1], { dispatch }, body)])).api.calls).toHaveLength(1);
  });

  test.concurrent('a rate limit spaces out the items, and each runs once', async () => {
    const loop = each(range(12), { dispatch, concurrency: 12, rateLimit: { perSecond: 4 } }, [send()]);
    expectSpaced(await timesOfCalls(loop), 12, 250);
  });

  test.concurrent("an inner loop's rate limit holds across outer items", async () => {
    const inner = { ...each([{}], { rateLimit: { perSecond: 2 } }, [send()]), name: 'Inner' };
    expectSpaced(await timesOfCalls(each(range(5), { dispatch, concurrency: 5 }, [inner])), 5, 500);
  });

  test.concurrent('a batch commits in index order, and a failed loop rolls it back', async () => {
    const write = (file: string) =>
      step('Write', 'writeFile', { path: file, value: { id: '{{ $item.id }}' } });
    const items = [{ id: 0, delayMs: 200 }, { id: 1, statuses: [400] }, { id: 2 }];
    await engine.run([
      each(items, { dispatch, concurrency: 3, errorMode: 'continue' }, [write(`${dispatch}.csv`), send()]),
    ]);
    expect(engine.sandbox.read(`${dispatch}.csv`).split(/\r?\n/)).toEqual(['id', '0', '2', '']);
    const { report } = await engine.run([
      each(items, { dispatch }, [write(`${dispatch}-undone.csv`), send()]),
    ]);
    expect(report.status).toBe('failed');
    expect(() => engine.sandbox.read(`${dispatch}-undone.csv`)).toThrow(/ENOENT/);
  });

  test.concurrent('a secret that an API echoes is hidden in results, errors and history', async () => {
    const body = [send({ key: '{{ $secret.KEY }}', statuses: '{{ [$item] }}' })];
    const loop = each([200, 401], { dispatch, errorMode: 'continue', resultMode: 'all' }, body);
    const { api, run, report } = await engine.run([loop], { settings: { historyDetail: 'full' } });
    expect(api.sent('key')).toEqual(['k3y/v@lue', 'k3y/v@lue']);
    const told = JSON.stringify([report, await all(run.items('Send')), await all(run.watch())]);
    expect([told.includes('***'), told.includes('k3y')]).toEqual([true, false]);
  });
});

test.concurrent('a Stop outside a loop interrupts the running node and starts nothing', async () => {
  const { api, run } = await engine.start([send({ hang: true }), constant('Next', 1)]);
  await until(() => api.calls.length);
  await run.stop();
  expect(await run.result()).toMatchObject({
    status: 'cancelled',
    nodes: { Send: { status: 'failed' }, Next: { status: 'skipped' } },
  });
});

test.concurrent.each([
  [{ sourceArray: { b: 1, a: 2 } }, [2, 1]],
  [{ sourceArray: { b: 1, a: 2, c: 3 }, iterate: { by: 'keys', except: ['c'] } }, ['b', 'a']],
  [{ sourceArray: 'a,,b', iterate: { by: 'split', separator: ',' }, range: [1, 9] }, ['', 'b']],
  [
    { sourceArray: [{ c: 'x' }, { c: '' }, { c: 'y' }, { c: 'x' }], iterate: { by: 'column', column: 'c' } },
    ['x', 'y'],
  ],
  [
    { sourceArray: '{{ 1..3 }}', iterate: { by: 'groups', size: 2 }, wrap: true },
    [{ Value: [1, 2] }, { Value: [3] }],
  ],
  [{ sourceArray: '{{ $vars.absent }}', onNull: 'empty' }, []],
])('the source %j gives its items', async (config, items) => {
  const { report } = await engine.run([
    each(null, { ...config, dispatch: 'chunk' }, [step('All', 'buildArray', { value: '{{ item }}' })]),
  ]);
  expect(report.nodes.All.output).toEqual(items);
});

test.concurrent('a source that is no collection fails the loop, with no LoopResult', async () => {
  const { report } = await engine.run([each('{{ 7 }}', {}, [send()]), afterLoop]);
  expect(report).toMatchObject({
    status: 'failed',
    error: expect.stringMatching(/^Each: .* a number/),
    nodes: { After: { status: 'skipped' } },
  });
});

test.concurrent('a failure after a failed loop halts the rest', async () => {
  const loop = each([1], {}, [step('Bad', 'fail', { message: 'bad' })]);
  const later = [
    step('Worse', 'fail', { message: 'worse' }),
    step('Wait', 'wait', { duration: 2 }, { after: 'End Each' }),
    send({}),
  ];
  expect((await engine.run([loop, ...later])).api.calls).toEqual([]);
});

test.concurrent('a retry of a paginated request goes on from the page that failed', async () => {
  const paginate = { items: '{{ [1] }}', next: '{{ $response.headers["x-next"] }}' };
  const pages: string[] = [];
  const server = http.createServer(({ url }, response) => {
    const isBusy = pages.push(url!) === 2;
    response.writeHead(isBusy ? 503 : 200, url === '/1' ? { 'x-next': '/2' } : {}).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as any).port}/1`;
  const { report } = await engine.run([
    step('All', 'http', { url, paginate }, { settings: { retryOnFail: true } }),
  ]);
  server.close().closeAllConnections();
  expect([report.output, pages]).toEqual([
    [1, 1],
    ['/1', '/2', '/2'],
  ]);
});
