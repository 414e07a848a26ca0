import path from 'node:path';
import { until, useWorker } from '../support/fanfold';
import { all, constant, each, range, resultOf, step } from '../support/pipelines';

const engine = useWorker();
const startOwnWorker = (taskQueue: string) =>
  engine.sandbox.using(path.join(__dirname, '../support/own-worker.cjs'), () =>
    engine.sandbox.start(engine.sandbox.api.url, taskQueue),
  );
beforeAll(() => void startOwnWorker('billing'));

const callsFor = (id: string) =>
  engine.sandbox.api.calls.map(({ body }) => body).filter((body) => body.id === id);
const attemptsFor = (id: string) => callsFor(id).map(({ attempt }) => attempt);
const retry = { maxAttempts: 3, initialDelayMs: 20 };

describe.each(['activity', 'workflow'])('%s', (type) => {
  const own = (name: string, args: unknown[], more?: object) =>
    step('Own', type, { name, taskQueue: 'billing', args }, more);
  const charge = (id: string, plan: string[], settings?: object) =>
    own('charge', [{ id: type + id, plan }, 'EUR'], { settings });

  test.concurrent.each(['activity', 'child'])(
    'items are retried by the kind of failure (%s)',
    async (dispatch) => {
      const plans = [[], ['down', 'ok'], ['down', 'declined'], ['down']];
      const orders = plans.map((plan, at) => ({ id: `${type} ${dispatch} ${at}`, plan }));
      const policy = { dispatch, concurrency: 4, errorMode: 'continueWithRetry', itemRetryConfig: retry };
      const settings = dispatch === 'child' ? { retryOnFail: true, retry } : undefined;
      const { run, report } = await engine.run([
        each(orders, dispatch === 'child' ? { dispatch, errorMode: 'continue' } : policy, [
          own('charge', ['{{ $item }}', 'EUR'], { settings }),
        ]),
      ]);
      expect(report.output.errors).toMatchObject([
        { index: 2, code: 'CardDeclined', error: expect.stringMatching(/declined/) },
        { index: 3, code: 'BankDown' },
      ]);
      expect(orders.map(({ id }) => attemptsFor(id))).toEqual([[1], [1, 2], [1, 2], [1, 2, 3]]);
      const lines = await all(run.items(dispatch === 'child' ? 'Own' : 'Each'));
      expect(lines.map(({ attemptCount }) => attemptCount)).toEqual([1, 2, 2, 3]);

      await (await run.retry()).result();
      expect(orders.map(({ id }) => callsFor(id).length)).toEqual([1, 2, 4, 6]);
      if (type === 'activity') expect(new Set(callsFor(orders[3].id).map(({ key }) => key)).size).toBe(1);
    },
  );

  test.concurrent.each([
    ['none', ['down'], {}, 'BankDown', 1],
    ['timeout', ['slow'], { timeout: 1, retryOnFail: true, retry }, 'UNKNOWN_OUTCOME', 1],
    ['timeout of a read', ['slow'], { timeout: 1, readOnly: true, retryOnFail: true, retry }, 'TIMEOUT', 1],
    ['timeouts', ['slow'], { timeout: 1, retryOnTimeout: true, retry }, 'TIMEOUT', 3],
    ['only timeouts', ['down'], { retryOnTimeout: true, retry }, 'BankDown', 1],
    ['own NotFoundError', ['lost'], { retryOnFail: true, retry }, 'NotFoundError', 3],
  ])('settings: %s', async (id, plan, settings, code, calls) => {
    const { report } = await engine.run([charge(id, plan, settings)]);
    expect(report.nodes.Own.code).toBe(code);
    // A child that times out on a busy machine may not have got as far as its call.
    if (plan[0] !== 'slow' || type === 'activity') await until(() => callsFor(type + id).length >= calls);
    expect(callsFor(type + id).length).toBeLessThanOrEqual(calls);
  });

  test.concurrent.each([
    ['down ok', true, undefined],
    ['slow ok', true, true],
    ['slow ok', false, true],
    ['slow down ok', true, true],
    ['slow down', true, true],
  ])('attempts that end %s (retryOnFail: %s) are resent: %s', async (plan, retryOnFail, resent) => {
    const settings = { timeout: resent ? 2 : 60, retryOnFail, retryOnTimeout: true, retry };
    // Where Temporal makes no retries, each attempt is a first one, and so takes the plan's first ending.
    const { run } = await engine.run([
      each([1], {}, [charge(plan + retryOnFail, plan.split(' '), settings)]),
    ]);
    expect((await run.item('Each', 0))!.resent).toBe(resent);
  });

  test.concurrent('a name that the worker lacks fails, and is not retried', async () => {
    const { run, report } = await engine.run([
      own('misspelt', [], { settings: { retryOnFail: true, retry: { maxAttempts: 999 } } }),
    ]);
    expect(report.nodes.Own).toMatchObject({
      code: 'NotFoundError',
      error: expect.stringMatching(/misspelt/),
    });
    if (type === 'activity') return;
    const child = await (await engine.sandbox.temporal()).workflow.getHandle(`${run.id}/Own`).describe();
    expect([child.status.name, child.raw.workflowExtendedInfo!.cancelRequested]).toEqual(['RUNNING', true]);
  });

  test.concurrent("any value gets there and back whole, even one that looks like Fanfold's", async () => {
    const values = [
      null,
      { kind: 'node', node: 'Own', run: { status: 'failed' }, scope: { item: { index: 9 } } },
      { $fanfold: { value: 'f'.repeat(64), bytes: 1 } },
      'é\n"'.repeat(100_000),
      range(20_000).map((id) => ({ id })),
      'x'.repeat(1_600_000),
    ];
    const loop = each('{{ $trigger.result }}', { concurrency: 8, errorMode: 'continue', resultMode: 'all' }, [
      own('echo', ['{{ $item }}']),
    ]);
    const { run } = await engine.run([loop], {}, { input: values });
    const results: any[] = await all(run.results('Each'));
    expect(results.map(({ Own }) => Own)).toEqual(values.slice(0, -1));
    expect(await all(run.items('Each', { status: 'failed' }))).toMatchObject([{ index: 5, code: 'LIMIT' }]);
  });

  test.concurrent('a Stop cancels it', async () => {
    const { run } = await engine.start([each([`${type} stop`], {}, [own('linger', ['{{ $item }}'])])]);
    await until(() => callsFor(`${type} stop began`).length);
    await run.stop();
    expect(await run.result()).toMatchObject({
      status: 'cancelled',
      nodes: { Each: { items: { failed: 0 } } },
    });
    if (type === 'activity') await until(() => callsFor('activity stop cancelled').length);
    expect(callsFor(`${type} stop cancelled`)).toHaveLength(1);
  });

  test.concurrent.each(['activity', 'child'])('repeat and undo hold for it (%s)', async (dispatch) => {
    const id = (name: string) => `${type} ${dispatch} ${name}`;
    const call = (name: string, plan: string[], more?: object) => ({
      ...own('charge', [{ id: id(name), plan }, 'EUR'], more),
      name,
    });
    const policy = { dispatch, errorMode: 'continueWithRetry', itemRetryConfig: retry };
    const body = [
      call('Once', [], { settings: { repeat: 'untilDone' }, undo: [call('Refund', [])] }),
      call('Unsure', ['down'], { settings: { repeat: 'never' } }),
    ];
    const { report } = await engine.run([each([0], policy, body)]);
    expect(report.output.errors).toMatchObject([{ code: 'UNKNOWN_OUTCOME' }]);
    expect(['Once', 'Unsure', 'Refund'].map((name) => callsFor(id(name)).length)).toEqual([1, 1, 1]);

    const again = [call('Kept', [], { settings: { repeat: 'untilDone' } }), call('Down', ['down'])];
    await engine.run([each([0], policy, again)]);
    expect(['Kept', 'Down'].map((name) => callsFor(id(name)).length)).toEqual([1, 3]);
  });
});

test.concurrent.each([
  ['json/plain', '{"id":9007199254740993}', { output: { id: '9007199254740993' } }],
  ['json/protobuf', '{"id":"7"}', { output: { id: '7' } }],
  ['binary/plain', 'abc', { output: { bytes: 3 } }],
  ['json/plain', '{"id', { code: 'UNKNOWN_OUTCOME', error: expect.stringMatching(/JSON/) }],
  ['binary/other', 'abc', { code: 'CODEC' }],
])('a result in %s: %s', async (encoding, text, expected) => {
  const { report } = await engine.run([
    step('Own', 'activity', { name: 'raw', taskQueue: 'billing', args: [encoding, text] }),
  ]);
  expect(report.nodes.Own).toMatchObject(expected);
});

test.concurrent('a failure whose details cannot be read still fails the node', async () => {
  const args = [{ id: 'proto', plan: ['protobuf'] }, 'EUR'];
  const { report } = await engine.run([
    step('Own', 'activity', { name: 'charge', taskQueue: 'billing', args }),
  ]);
  expect(report.nodes.Own.code).toBe('Proto');
});

test.concurrent('an open run shows its calls: those that have ended, and those under way', async () => {
  const call = (name: string, args: unknown[]) =>
    step('Own', 'activity', { name, taskQueue: 'billing', args });
  const { run } = await engine.start([
    { ...call('echo', [7]), name: 'First' },
    each(['echo', 'linger', 'echo'], { concurrency: 3 }, [call('{{ $item }}', ['{{ $index }}'])]),
  ]);
  await until(async () => (await run.report()).nodes.Each?.items?.succeeded === 2);
  expect((await run.report()).nodes).toMatchObject({ First: { output: 7 }, Each: { status: 'running' } });
  expect(await all(run.items('Own', { status: 'completed' }))).toMatchObject([{ index: 0 }, { index: 2 }]);
  await run.stop();
  expect((await run.result()).nodes.Each.items).toMatchObject({ succeeded: 2, interrupted: 1 });
});

test.concurrent('it works in a body that is one activity, beside other calls', async () => {
  const body = [
    step('Own', 'activity', { name: 'echo', taskQueue: 'billing', args: ['{{ $item }}'] }),
    step('Script', 'javascript', { code: 'return $node["Own"].result * 2' }),
    step('Gather', 'buildArray', { value: resultOf('Script') }),
  ];
  const { report } = await engine.run([
    each([1, 2], { dispatch: 'activity' }, body),
    constant('All', resultOf('Gather')),
  ]);
  expect(report.output).toEqual([2, 4]);
});

test('a run says which queue nobody polls, and goes on when somebody does', async () => {
  const nodes = ['activity', 'workflow'].map((type) =>
    step(type, type, { name: 'echo', taskQueue: 'late', args: [1] }, { after: [] }),
  );
  const command = engine.sandbox.start(
    'run',
    engine.sandbox.file([each([0], { dispatch: 'child' }, nodes)]),
    '--json',
  );
  await until(() => /"late" for activity/.test(command.stderr) && /"late" for workflow/.test(command.stderr));
  startOwnWorker('late');
  expect(await command.json()).toMatchObject({ status: 'completed' });
});
