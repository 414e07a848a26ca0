import { FanfoldError, defineNode, simulate, z, type Mock } from '../../src';
import { constant, each, range, resultOf, send, step } from '../support/pipelines';

const run = async (
  nodes: object[],
  mocks: Record<string, Mock> = {},
  more = {},
  options = {},
): Promise<any> =>
  simulate({ name: 'test', vars: { api: 'http://127.0.0.1:9' }, nodes, ...more } as any, {
    mocks,
    ...options,
  });
const get = (config: object, more?: object) =>
  step('Get', 'http', { url: '{{ $vars.api }}/rows', ...config }, more);
const ok = () => ({});
const HOUR = 3_600_000;

describe('time', () => {
  test('waits, back-offs, rates and Retry-After pass, and now() sees them', async () => {
    const policy = {
      errorMode: 'continueWithRetry',
      rateLimit: { perMinute: 1 },
      itemRetryConfig: { initialDelayMs: 30_000 },
    };
    const { report, requests } = await run(
      [
        each([1, 2], policy, [step('Nap', 'wait', { duration: '24h' }), send()]),
        constant('Hours', '{{ floor(secondsBetween($execution.startedAt, now()) / 3600) }}'),
      ],
      {
        Send: (_, { attempt }) =>
          [{ status: 429, headers: { 'Retry-After': 1800 } }, { status: 500 }, {}][attempt - 1],
      },
    );
    expect(report).toMatchObject({ status: 'completed', output: 2 * (2 * 24 + 0.5) });
    expect(requests.Send.map(({ body }) => body)).toEqual([1, 1, 1, 2, 2, 2]);
  });

  test('a mock that really takes time is not timed out by a jump, but is by its own timeout', async () => {
    const slow = () => new Promise((resolve) => setTimeout(resolve, 20, { body: 'late' }));
    expect((await run([get({})], { Get: slow })).report.output).toBe('late');
    const { report } = await run([get({}, { settings: { timeout: '10ms' } })], {
      Get: () => new Promise(() => {}),
    });
    expect(report.code).toBe('TIMEOUT');
  });

  test('a timeout of the run ends its loop, and what follows and finally still run', async () => {
    const { report, requests } = await run(
      [
        each(range(5), {}, [step('Nap', 'wait', { duration: '1h' })]),
        constant('After', '{{ $node["End Each"].successCount }}'),
      ],
      { Send: ok },
      { settings: { timeout: '150m' }, finally: [send('{{ $run }}')] },
    );
    expect(report).toMatchObject({ status: 'failed', code: 'TIMEOUT', nodes: { After: { output: 2 } } });
    expect(requests.Send).toMatchObject([{ body: { status: 'failed', items: { total: 5, succeeded: 2 } } }]);
  });

  test('a budget that is spent ends the run as a Stop does', async () => {
    const { report, requests } = await run([each(range(5), { budget: { limit: 2, cost: 1 } }, [send()])], {
      Send: ok,
    });
    expect([report.status, requests.Send.length]).toEqual(['cancelled', 2]);
  });

  test('simulations that overlap each have their own, and leave the process its own', async () => {
    const before = Date.now();
    const both = await Promise.all(['1h', '5h'].map((duration) => run([step('Nap', 'wait', { duration })])));
    expect(both.map(({ report }) => Math.round(report.durationMs / HOUR))).toEqual([1, 5]);
    expect(Date.now() - before).toBeLessThan(HOUR);
  });

  test("jest's fake timers do not hold it up", async () => {
    jest.useFakeTimers({ now: new Date('2027-03-01T00:00:00Z') });
    const nodes = [each([1], {}, [step('Nap', 'wait', { duration: '1h' }), send('{{ now()[:16] }}')])];
    const { requests } = await run(nodes, { Send: ok }).finally(() => jest.useRealTimers());
    expect(requests.Send[0].body).toBe('2027-03-01T01:00');
  });
});

describe('the mock of an http node', () => {
  test('is paged, polled and judged as a server is', async () => {
    const paginate = { items: '{{ $response.body.rows }}', next: '{{ $response.links.next }}' };
    const page: Mock = ({ url }) =>
      url.endsWith('2')
        ? { body: { rows: [2] } }
        : { headers: { link: '<?page=2>; rel=next' }, body: { rows: [1] } };
    expect((await run([get({ paginate })], { Get: page })).report.output).toEqual([1, 2]);
    const poll = { until: '{{ $response.body == 3 }}', every: '2m' };
    expect((await run([get({ poll })], { Get: (_, { attempt }) => ({ body: attempt }) })).report.output).toBe(
      3,
    );
    const { report } = await run([get({ successIf: '{{ $response.body.ok }}' })], {
      Get: () => ({ body: { ok: false } }),
    });
    expect(report).toMatchObject({ code: 'HTTP_200', nodes: { Get: { request: { method: 'GET' } } } });
  });

  test('gets bulk requests, whose rows each keep their outcome', async () => {
    const bulk = { size: 2, row: '{{ $item }}', error: '{{ $row == 1 ? "odd" : null }}' };
    const call = step('Send', 'http', { method: 'POST', url: '{{ $vars.api }}', body: '{{ $rows }}', bulk });
    const { report, requests } = await run([each(range(3), { errorMode: 'continue' }, [call])], { Send: ok });
    expect(requests.Send.map(({ body }) => body)).toEqual([[0, 1], [2]]);
    expect(report.output.errors).toMatchObject([{ index: 1, code: 'REJECTED' }]);
  });

  test('that got no answer leaves a write unknown', async () => {
    const { report } = await run([send(1)], {
      Send: () => Promise.reject(new FanfoldError('TIMEOUT', 'late', { transient: true })),
    });
    expect(report.code).toBe('UNKNOWN_OUTCOME');
  });

  test.each([[{ id: 7 }], ['text'], [[1]], [{ status: '200' }]])(
    'is refused if it gives %j',
    async (given) => {
      expect((await run([get({})], { Get: () => given })).report.error).toMatch(/must give \{status/);
    },
  );

  test('needs no secret, no token and no limit of its connection', async () => {
    const auth = {
      type: 'oauth2',
      tokenUrl: 'http://127.0.0.1:9/token',
      clientId: 'a',
      clientSecret: '{{ $secret.CRM }}',
    };
    const connections = {
      crm: { url: 'http://127.0.0.1:9', auth, rateLimit: { perHour: 1 }, concurrency: 1 },
    };
    const { requests } = await run(
      [each([1, 2], {}, [get({ connection: 'crm', url: '/a' })])],
      { Get: ok },
      { connections },
    );
    expect(requests.Get).toMatchObject(Array(2).fill({ headers: { authorization: 'Bearer ***' } }));
  });
});

test('other calls get their config and give their result, with retries, in transactions and in undos', async () => {
  const nodes = [
    step(
      'Bill',
      'activity',
      { name: 'bill', taskQueue: 'own', args: [7] },
      { settings: { retryOnFail: true } },
    ),
    step(
      'Both',
      'transaction',
      { url: 'sqlite:absent/shop.db' },
      { body: [step('Query', 'sql', { query: 'delete from t' })] },
    ),
    each(['a'], { errorMode: 'continue' }, [
      send(1, { undo: [get({})] }),
      step('No', 'fail', { message: 'no' }),
    ]),
  ];
  const { report, requests } = await run(nodes, {
    Bill: (_, { attempt }) =>
      attempt < 2 ? Promise.reject(new FanfoldError('BUSY', 'busy', { transient: true })) : 'paid',
    Query: () => [{ n: 1 }],
    Send: ok,
    Get: ok,
  });
  expect(report.nodes).toMatchObject({ Bill: { output: 'paid' }, Both: { output: [{ n: 1 }] } });
  expect(requests).toMatchObject({
    Bill: [{ args: [7] }, { args: [7] }],
    Query: [{ query: 'delete from t' }],
    Get: [{}],
  });
});

test('a commit is recorded, unless its batch rolls back', async () => {
  const save = step('Save', 'writeFile', { path: 'absent/out.csv', value: { half: '{{ 1 / $item }}' } });
  const { report, requests } = await run([each([1, 2], {}, [save])]);
  expect(requests.Save).toEqual([1, 0.5].map((half) => ({ path: 'absent/out.csv', value: { half } })));
  expect(report.nodes.Save.output).toEqual({ path: 'absent/out.csv', count: 2 });
  expect((await run([each([1, 0], {}, [save])])).requests).toEqual({});
});

test('a plugin that calls out needs a mock, and one that does not is run', async () => {
  const plugin = (type: string, callsOut?: boolean) =>
    defineNode({ type, description: '', config: z.object({}), callsOut, run: () => type });
  const plugins = [{ nodes: [plugin('pure', false), plugin('outward')] }];
  const { report } = await run([step('A', 'pure', {}), step('B', 'outward', {})], {}, {}, { plugins });
  expect(report).toMatchObject({ code: 'MOCK', nodes: { A: { output: 'pure' }, B: { status: 'failed' } } });
});

test('an approval is given unless its mock says otherwise, and state is read and committed', async () => {
  const nodes = [
    step('Ask', 'approval', {}),
    step('Mark', 'setState', { values: { n: '{{ $state.n + 1 }}' } }),
  ];
  const { report } = await run(nodes, {}, { state: { n: 0 } }, { state: { n: 4 } });
  expect(report).toMatchObject({ output: { n: 5 }, stateCommitted: true });
  const refused = await run(
    nodes,
    { Ask: () => Promise.reject(new FanfoldError('REJECTED', 'no')) },
    { state: { n: 0 } },
  );
  expect(refused.report).toMatchObject({ code: 'REJECTED', stateCommitted: false });
});

test('environments, remember and once apply, with a memory that starts empty', async () => {
  const once = { settings: { once: { key: '{{ $vars.api }}' } } };
  const nodes = [each([1, 2], { itemKey: '{{ $item }}', remember: true }, [get({}, once), send()])];
  const environments = { staging: { vars: { api: 'http://127.0.0.1:8' } } };
  const { report, requests } = await run(nodes, { Get: ok, Send: ok }, { environments }, { env: 'staging' });
  expect(report).toMatchObject({ environment: 'staging', nodes: { Each: { items: { added: 2 } } } });
  expect(requests).toMatchObject({ Get: [{ url: 'http://127.0.0.1:8/rows' }], Send: [{}, {}] });
});

describe('a recorded request has no secret in it', () => {
  const secrets = { KEY: 'pa55/w0rd+Tail&more' };
  test.each([
    ['Bearer {{ $secret.KEY }}', 'Bearer ***'],
    ['{{ urlEncode($secret.KEY) }}', '***'],
    ['Token {{ toBase64("ana:" + $secret.KEY) }}', 'Token ***'],
    ['{{ upper($secret.KEY) }}', '***'],
    ['{{ $secret.KEY[0:9] }}', '***'],
    ['v1={{ hmacSha256("text", $secret.KEY) }}&for={{ 1 }}', 'v1=***&for=1'],
  ])('%s', async (template, shown) => {
    const connections = { crm: { url: 'http://127.0.0.1:9', headers: { 'x-shared': template } } };
    const nodes = [
      step('Send', 'http', {
        method: 'POST',
        url: '{{ $vars.api }}',
        headers: { 'x-key': template },
        body: [template, 'kept'],
      }),
      get({ connection: 'crm', url: '/a' }),
      step('Query', 'sql', { url: 'sqlite:a.db', query: 'select $1', params: [template] }),
    ];
    const { requests } = await run(nodes, { Send: ok, Get: ok, Query: ok }, { connections }, { secrets });
    expect(requests).toMatchObject({
      Send: [{ headers: { 'x-key': shown }, body: [shown, 'kept'] }],
      Get: [{ headers: { 'x-shared': shown } }],
      Query: [{ params: [shown] }],
    });
  });

  test('in a URL, a form or a password', async () => {
    const { requests } = await run(
      [
        step('Send', 'http', {
          method: 'POST',
          url: 'http://ana:{{ urlEncode($secret.KEY) }}@127.0.0.1:9/{{ $secret.KEY }}',
          query: { key: '{{ $secret.KEY }}' },
          headers: { 'content-type': 'application/x-www-form-urlencoded' },
          body: { key: '{{ $secret.KEY }}' },
        }),
      ],
      { Send: ok },
      {},
      { secrets },
    );
    expect(requests.Send).toMatchObject([
      { url: 'http://127.0.0.1:9/***?key=***', headers: { authorization: 'Basic ***' }, body: 'key=***' },
    ]);
  });
});

test('a reply that is passed on whole shows as what it says', async () => {
  const { requests } = await run([get({}), send(resultOf('Get'))], {
    Get: () => ({ body: { a: 1 } }),
    Send: ok,
  });
  expect(requests.Send[0].body).toEqual({ a: 1 });
});

test('a table that is mocked has the columns of its rows, as a real one has', async () => {
  const reading = (column: string) =>
    run(
      [
        step('Rows', 'readFile', { path: 'a.csv' }),
        each(resultOf('Rows'), {}, [send(`{{ $item.${column} }}`)]),
      ],
      {
        Rows: () => [{ Email: 'a' }],
        Send: ok,
      },
    );
  expect((await reading('email')).requests.Send).toMatchObject([{ body: 'a' }]);
  expect((await reading('phone')).report.error).toMatch(/the column "phone"/);
});
