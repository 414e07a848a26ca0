import { once } from 'node:events';
import http from 'node:http';
import { codes, mark, run, task, workflow } from './driver';

const calls: { url: string; method: string; headers: any; body: string }[] = [];
const callsTo = (name: string) => calls.filter(({ url }) => url.includes(name));
let connectors: any;

/** Echoes the request. `?plan=503,200` gives the status of each call to that URL, the last one repeating. */
const server = http.createServer(async (request, response) => {
  const { url = '', method = '', headers } = request;
  const call = { url, method, headers, body: Buffer.concat(await request.toArray()).toString() };
  const query = new URL(url, 'http://api').searchParams;
  const plan = (query.get('plan') ?? '200').split(',');
  const status = plan[calls.filter((earlier) => earlier.url === url).length] ?? plan.at(-1);
  calls.push(call);
  if (status === 'hang') return;
  response
    .writeHead(Number(status), { 'content-type': 'application/json' })
    .end(query.get('reply') ?? JSON.stringify(call));
});

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const base_url = `http://127.0.0.1:${(server.address() as any).port}/v1/`;
  connectors = {
    api: { base_url, headers: { Authorization: { cat: ['Bearer ', { secret: 'TOKEN' }] }, 'X-Team': 'a' } },
  };
});
afterAll(() => void server.close().closeAllConnections());

const using = (name: string, input: object, more = {}, options = {}) =>
  run(workflow([task('t', name, { connector: 'api', ...input }, more), mark('after')]), {
    connectors,
    secrets: { TOKEN: 'open-sesame' },
    message: { data: { id: 7, user: { name: 'Ada', tier: 'basic' } } },
    ...options,
  });

describe('http_call', () => {
  test("fetches a token as its connector's auth says, and keeps that out of the response", async () => {
    const { base_url } = connectors.api;
    const tokenUrl = `${base_url}token?reply={"access_token":"granted-token"}`;
    const auth = { type: 'oauth2', tokenUrl, clientId: 'etl', clientSecret: { secret: 'TOKEN' } };
    const input = { path: '/with-oauth', output: 'data.echo' };
    const { data } = await using('http_call', input, {}, { connectors: { api: { base_url, auth } } });
    expect(callsTo('/with-oauth')).toMatchObject([{ headers: { authorization: 'Bearer granted-token' } }]);
    expect(data.echo.headers.authorization).toBe('Bearer ***');
  });

  test('sends what its expressions give, and keeps the secret out of the response', async () => {
    const { data, audit, stored } = await using('http_call', {
      method: 'POST',
      path_logic: { cat: ['/users/', { var: 'data.id' }, '?q=a b'] },
      headers: { 'x-team': [{ var: 'data.id' }] },
      body: { user: { var: 'data.user.name' }, n: 1 },
      output: 'data.echo',
    });
    expect(callsTo('/users/7')).toMatchObject([
      {
        url: '/v1/users/7?q=a%20b',
        method: 'POST',
        body: '{"user":"Ada","n":1}',
        headers: { authorization: 'Bearer open-sesame', 'x-team': '[7]' },
      },
    ]);
    expect([data.echo.headers.authorization, audit[0].changes[0].path]).toEqual(['Bearer ***', 'data.echo']);
    expect(stored()).not.toContain('open-sesame');
  });

  test('has formats for the body and the response', async () => {
    const { data } = await using('http_call', {
      method: 'PUT',
      body: { a: 'x&y', b: 2 },
      body_format: 'form',
      response_format: 'text',
      output: 'data.text',
    });
    expect(JSON.parse(data.text)).toMatchObject({ url: '/v1/', body: 'a=x%26y&b=2' });
  });

  test('retries a transient error and a timeout with one idempotency key', async () => {
    const result = await using('http_call', { path: 'flaky?plan=503,hang,200', timeout_ms: 300 });
    expect([result.status, result.audit.length]).toEqual(['completed', 2]);
    const keys = callsTo('flaky').map(({ headers }) => headers['idempotency-key']);
    expect(keys).toEqual([expect.any(String), keys[0], keys[0]]);
  });

  test.each<[object, string, RegExp, number]>([
    [{ path: 'gone?plan=404&reply=no' }, 'HTTP_ERROR', /^Task t error: HTTP error: 404 - Not Found: no$/, 1],
    [{ path: 'garbled?reply={', output: 'data.x' }, 'DESERIALIZATION_ERROR', /not valid JSON/, 1],
    [{ path: { throw: 'oops' } }, 'LOGIC_ERROR', /Logic evaluation error: .*oops/, 0],
    [{ connector: 'apu' }, 'FUNCTION_NOT_FOUND', /Did you mean "api"/, 0],
    [{ path: 'users/../../admin' }, 'VALIDATION_ERROR', /outside the connector/, 0],
    [{ path: '%2e%2e/admin' }, 'VALIDATION_ERROR', /outside the connector/, 0],
    [{ headers: { 'x-a': 'one\r\nx-b: two' } }, 'VALIDATION_ERROR', /line break/, 0],
    [{ body_format: 'yaml' }, 'VALIDATION_ERROR', /one of json, form, text/, 0],
    [{ timeout_ms: 'soon' }, 'VALIDATION_ERROR', /timeout_ms/, 0],
  ])('%j is a %s, and is not retried', async (input, code, message, sent) => {
    const before = calls.length;
    const { errors, data } = await using('http_call', input, { continue_on_error: true });
    expect(errors).toMatchObject([{ code, message: expect.stringMatching(message) }]);
    expect([calls.length - before, data.after]).toEqual([sent, true]);
  });

  test("keeps to the worker's allowed hosts", async () => {
    const result = await using('http_call', { path: 'barred' }, {}, { allowedHosts: ['api.invalid'] });
    expect([codes(result)[0], callsTo('barred')]).toEqual(['HOST_NOT_ALLOWED', []]);
  });

  test("gives way to a plugin's handler of that name", async () => {
    const handlers = { http_call: (ctx, input) => ctx.set('data.mine', input.path) };
    const { data } = await using('http_call', { path: 'replaced' }, {}, { handlers });
    expect([data.mine, callsTo('replaced')]).toEqual(['replaced', []]);
  });
});

describe('enrich', () => {
  test('merges an object into what is there', async () => {
    const { data } = await using('enrich', { path: '?reply={"tier":"gold"}', merge_path: 'data.user' });
    expect(data.user).toEqual({ name: 'Ada', tier: 'gold' });
  });

  test.each([
    ['skip', [], ['after']],
    ['fail', ['HTTP_ERROR', 'WORKFLOW_ERROR'], ['t']],
  ])('with on_error %s', async (on_error, errors, audited) => {
    const result = await using('enrich', { path: '?plan=404', merge_path: 'data.user', on_error });
    expect([codes(result), result.audit.map(({ task_id }) => task_id)]).toEqual([errors, audited]);
  });
});

describe('in a fan-out', () => {
  const fanOut = (name: string, plans: string[], more = {}) =>
    using(
      'http_call',
      {
        path: { cat: [name, '?reply=1&n=', { var: 'temp_data.p_index' }, '&plan=', { var: 'temp_data.p' }] },
        output: 'temp_data.out',
      },
      { for_each: { over: plans, as: 'p', collect: 'temp_data.out', into: 'data.all' }, ...more },
    );

  test('each element is retried by itself, five times at most', async () => {
    const { data, errors } = await fanOut('each', ['429,200', '500', '400', '200'], {
      continue_on_error: true,
    });
    expect([data.all, callsTo('each').length]).toEqual([[1, null, null, 1], 2 + 5 + 1 + 1]);
    expect(errors).toMatchObject([1, 2].map((element_index) => ({ code: 'HTTP_ERROR', element_index })));
    expect(new Set(callsTo('each').map(({ headers }) => headers['idempotency-key'])).size).toBe(4);
  });

  test.each([
    ['expression', { throw: 'oops' }, 'LOGIC_ERROR'],
    ['path', '../admin', 'VALIDATION_ERROR'],
  ])('enrich skips failed requests, but a bad %s stops further calls', async (name, bad, code) => {
    const good = {
      cat: [name, '?reply=1&n=', { var: 'temp_data.p_index' }, '&plan=', { var: 'temp_data.p' }],
    };
    const input = {
      path: { if: [{ var: 'temp_data.p' }, good, bad] },
      merge_path: 'temp_data.out',
      on_error: 'skip',
    };
    const for_each = {
      over: ['404', '503,200', null, '200'],
      as: 'p',
      collect: 'temp_data.out',
      into: 'data.all',
    };

    const stopped = await using('enrich', input, { for_each });
    expect([stopped.data.all, codes(stopped), callsTo(name).length]).toEqual([
      [null, 1, null, null],
      [code, 'WORKFLOW_ERROR'],
      1 + 2,
    ]);
    const continued = await using('enrich', input, { for_each, continue_on_error: true });
    expect([continued.data.all, codes(continued)]).toEqual([[null, 1, null, 1], [code]]);
  });

  test('a failure stops further calls', async () => {
    const { data, status } = await fanOut('stops', ['200', '400', '200']);
    expect([status, data.all, callsTo('stops').length]).toEqual(['failed', [1, null, null], 2]);
  });
});
