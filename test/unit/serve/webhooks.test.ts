import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { Secrets } from '../../../src/engine/item/secrets';
import { readDeclarations } from '../../../src/apps/serve/declarations';
import { BOUNDS, listen } from '../../../src/apps/serve/listener';
import { JsonNumber } from '../../../src/platform/values/numbers';
import { findingsOf, registry, set } from '../pipeline/documents';

const KEY = Buffer.from('a key that both sides have');
const secrets = new Secrets(
  new Map([
    ['HOOK', KEY.toString()],
    ['STANDARD', `whsec_${KEY.toString('base64')}`],
    ['EMPTY', ''],
  ]),
);
const SIGNED = { verify: { header: 'X-Signature', secret: '{{ $secret.HOOK }}' } };
const hmac = (body, encoding: any = 'hex') => createHmac('sha256', KEY).update(body).digest(encoding);
const document = (trigger, more = {}) => ({
  name: 'orders',
  nodes: [set('One')],
  triggers: [{ type: 'webhook', path: '/in', ...trigger }],
  ...more,
});

const listeners: any[] = [];
afterEach(() => Promise.all(listeners.splice(0).map((listener) => listener.close())));

/** A real listener, on which "starting a run" only notes it, once `gate` lets it. */
async function open(trigger, { bounds = {}, more = {}, gate = async () => {} } = {}) {
  const [{ webhooks }] = await readDeclarations([document(trigger, more)], registry, secrets);
  const started = new Map();
  const start = async (id, input) => (await gate(), !started.has(id) && Boolean(started.set(id, input)));
  const routes = {
    webhooks: new Map([['/in', (delivery) => webhooks.get('/in')!.receive(delivery, start)]]),
    checkHealth: gate,
    onTrouble() {},
  };
  const listener = await listen(routes, '127.0.0.1', 0, { ...BOUNDS, closingMs: 2000, ...bounds });
  listeners.push(listener);
  async function post(body, headers = {}, path = '/in') {
    const response = await fetch(listener.url + path, {
      method: 'POST',
      body,
      headers,
      duplex: 'half',
    } as any);
    return { status: response.status, ...((await response.json()) as any) };
  }
  return { listener, post, started };
}

describe('signatures', () => {
  test('are over the raw bytes, in each spelling, and are checked before the body is read', async () => {
    const { post, started } = await open(SIGNED);
    const body = '{ "total": 1.50, "id": 12345678901234567890 }\n';
    const statusWith = async (signature, sent = body) =>
      (await post(sent, { 'x-signature': signature })).status;
    for (const good of [hmac(body), hmac(body).toUpperCase(), `sha256=${hmac(body)}`, hmac(body, 'base64')])
      expect(await statusWith(good)).toBe(202);
    for (const bad of [
      '',
      'sha256=',
      hmac(body).slice(2),
      `${hmac(body)}00`,
      hmac(body.trim()),
      'é'.repeat(64),
    ])
      expect(await statusWith(bad)).toBe(401);
    expect([await statusWith(hmac(body), '{'), await statusWith(hmac('{'), '{')]).toEqual([401, 400]);
    expect([...started.values()]).toEqual(
      Array(4).fill({ total: 1.5, id: new JsonNumber('12345678901234567890') }),
    );
  });

  test('of Standard Webhooks cover the id and the time, which must be within five minutes', async () => {
    const verify = { standard: true, secret: '{{ $secret.STANDARD }}' };
    const { post, started } = await open({ verify, runId: '{{ $request.headers["webhook-id"] }}' });
    const statusAt = async (offset, id, signedId = id) => {
      const time = Math.round(Date.now() / 1000) + offset;
      const signature = `v1,${hmac('an older key', 'base64')} v1,${hmac(`${signedId}.${time}.{}`, 'base64')}`;
      return (
        await post('{}', { 'webhook-id': id, 'webhook-timestamp': `${time}`, 'webhook-signature': signature })
      ).status;
    };
    expect([await statusAt(-200, 'a'), await statusAt(0, 'a')]).toEqual([202, 200]);
    expect([await statusAt(-400, 'b'), await statusAt(400, 'c'), await statusAt(0, 'd', 'a')]).toEqual([
      401, 401, 401,
    ]);
    expect((await post('{}')).status).toBe(401);
    expect([...started.keys()]).toEqual(['a']);
  });

  test("may be in Svix's headers", async () => {
    const { post } = await open({ verify: { standard: true, secret: '{{ $secret.STANDARD }}' } });
    const time = Math.round(Date.now() / 1000);
    const headers = {
      'svix-id': 'a',
      'svix-timestamp': time,
      'svix-signature': `v1,${hmac(`a.${time}.{}`, 'base64')}`,
    };
    expect([(await post('{}', headers)).status, (await post('[]', headers)).status]).toEqual([202, 401]);
  });

  const SCHEMES = {
    stripe: (time, body) => ({
      'stripe-signature': `t=${time},v1=${hmac('older')},v1=${hmac(`${time}.${body}`)}`,
    }),
    slack: (time, body) => ({
      'x-slack-request-timestamp': time,
      'x-slack-signature': `v0=${hmac(`v0:${time}:${body}`)}`,
    }),
  };

  test.each(Object.entries(SCHEMES))(
    'of %s cover the time, which must be within five minutes',
    async (scheme, sign) => {
      const { post, started } = await open({ verify: { scheme, secret: '{{ $secret.HOOK }}' } });
      const now = Math.round(Date.now() / 1000);
      for (const headers of [
        {},
        sign(now - 400, '{}'),
        sign(now + 400, '{}'),
        sign('soon', '{}'),
        sign(now, '[]'),
      ])
        expect((await post('{}', headers)).status).toBe(401);
      expect([(await post('{}', sign(now - 200, '{}'))).status, started.size]).toEqual([202, 1]);
    },
  );

  test("Slack's challenge is answered if it is signed, and starts nothing", async () => {
    const { post, started } = await open({ verify: { scheme: 'slack', secret: '{{ $secret.HOOK }}' } });
    const body = '{"type":"url_verification","challenge":"abc"}';
    expect(await post(body, SCHEMES.slack(Math.round(Date.now() / 1000), body))).toEqual({
      status: 200,
      challenge: 'abc',
    });
    expect([(await post(body)).status, started.size]).toEqual([401, 0]);
  });

  test.each(['EMPTY', 'MISSING'])('with the secret %s, nothing is served', async (name) => {
    const verify = { header: 'x', secret: `{{ $secret.${name} }}` };
    await expect(open({ verify })).rejects.toThrow('cannot check signatures');
  });
});

test('a long number is an id with all its digits', async () => {
  const { post, started } = await open({ public: true, runId: '{{ $request.body.id }}' });
  await post('{"id":9007199254740993}');
  expect([...started.keys()]).toEqual(['9007199254740993']);
});

test('a form becomes an object, and JSON under its type stays JSON', async () => {
  const { post, started } = await open({ public: true, runId: '{{ $request.body.id }}' });
  const send = async (body) =>
    (await post(body, { 'content-type': 'application/x-www-form-urlencoded' })).status;
  const bodies = ['id=1&to=a+b&to=%C3%A9&__proto__=x', '{"id":12345678901234567890}', '{"id":', 'id=%E9'];
  expect(await Promise.all(bodies.map(send))).toEqual([202, 202, 400, 400]);
  expect(JSON.stringify(started.get('1'))).toBe('{"id":"1","to":["a b","é"],"__proto__":"x"}');
  expect(started.has('12345678901234567890')).toBe(true);
});

test('a body that cannot be a run is refused, and above all one that lacks a part of its id', async () => {
  const input = { type: 'object', properties: { n: { type: 'number', default: 1 } } };
  const { post, started } = await open(
    { public: true, runId: 'order-{{ $request.body.id }}' },
    { more: { input } },
  );
  const deep = `{"id":1,"x":${'['.repeat(5000)}${']'.repeat(5000)}}`;
  const bodies = [
    '',
    'null',
    '{}',
    '{"id":""}',
    '{"id":"a/b"}',
    '{"id":"\\u0000"}',
    '{"id":1,"n":"x"}',
    deep,
  ];
  for (const body of [...bodies, Buffer.from('{"id":"\xe9"}', 'latin1'), `{"id":"${'x'.repeat(200)}"}`])
    expect(await post(body)).toMatchObject({ status: 400 });
  expect(await post('\ufeff{"id":0}', {}, '/in?a=1')).toEqual({ status: 202, id: 'order-0' });
  expect([...started]).toEqual([['order-0', { id: 0, n: 1 }]]);
});

describe('the listener', () => {
  const PUBLIC = { public: true };
  function held() {
    const gate = { waiting: 0, open() {}, pass: () => (gate.waiting++, opened) };
    const opened = new Promise<void>((resolve) => (gate.open = resolve));
    return gate;
  }
  const until = async (holds) => {
    while (!holds()) await new Promise((resolve) => setTimeout(resolve, 5));
  };

  test('serves the declared paths and /health only, and says 503 when no run can start', async () => {
    let isDown = false;
    const { listener, post } = await open(PUBLIC, {
      gate: async () => (isDown ? Promise.reject(new Error('db.internal')) : undefined),
    });
    const get = async (path) => (await fetch(listener.url + path)).status;
    expect(await Promise.all(['/health', '/in', '/', '/api/runs', '/in/'].map(get))).toEqual([
      200, 405, 404, 404, 404,
    ]);
    isDown = true;
    expect(await get('/health')).toBe(503);
    expect(await post('{}')).toEqual({ status: 503, error: expect.not.stringContaining('db.internal') });
  });

  test('bounds a body, with or without a declared length', async () => {
    const { post, started } = await open(PUBLIC, { bounds: { bodyBytes: 100 } });
    const text = (length) => JSON.stringify('x'.repeat(length - 2));
    const streamed = (length) => new Blob([text(length)]).stream();
    for (const body of [text(101), streamed(101), text(3e6), streamed(3e6)])
      expect((await post(body)).status).toBe(413);
    expect([(await post(text(100))).status, started.size]).toEqual([202, 1]);
  });

  test.each([{ requestsInFlight: 2 }, { bytesInFlight: 5 }])(
    'bounds what is in flight: %j',
    async (bounds) => {
      const gate = held();
      const { post } = await open(PUBLIC, { bounds, gate: gate.pass });
      const two = Promise.all([post('{}'), post('{}')]);
      await until(() => gate.waiting === 2);
      expect((await post('{}')).status).toBe(503);
      gate.open();
      expect([...(await two), await post('{}')].map(({ status }) => status)).toEqual([202, 202, 202]);
    },
  );

  test('hangs up on a sender that stalls, and frees its place', async () => {
    const { listener, post, started } = await open(PUBLIC, {
      bounds: { headersMs: 500, requestMs: 500, requestsInFlight: 1 },
    });
    const socket = net.connect(Number(new URL(listener.url).port), '127.0.0.1').resume();
    socket.write('POST /in HTTP/1.1\r\nhost: a\r\ncontent-length: 10\r\n\r\n12');
    await once(socket, 'close');
    expect([(await post('{}')).status, started.size]).toEqual([202, 1]);
  });

  test('answers the requests in flight as it closes', async () => {
    const gate = held();
    const { listener, post } = await open(PUBLIC, { gate: gate.pass });
    const inFlight = post('{}');
    await until(() => gate.waiting);
    const closed = listener.close();
    await expect(post('{}')).rejects.toThrow();
    gate.open();
    expect((await inFlight).status).toBe(202);
    await closed;
  });
});

describe('triggers', () => {
  const hook = (more) => ({ type: 'webhook', path: '/in', public: true, ...more });
  test.each([
    [[hook({ public: false })], /INVALID.*public/],
    [[hook(SIGNED)], /INVALID.*not "public"/],
    [[hook({ public: false, verify: { secret: 's' } })], /INVALID.*"header", "scheme"/],
    [[hook({ path: '/health' })], /INVALID.*server's own/],
    [[hook({}), hook({})], /INVALID.*Two triggers/],
    [[hook({ runId: 'fixed' })], /INVALID.*only the first/],
    [[hook({ runId: '{{ $secret.HOOK }}' })], /BAD_EXPRESSION.*not \$secret/],
    [[hook({ runid: '{{ 1 }}' })], /INVALID.*"runId"/],
    [[{ type: 'schedule', cron: '0 0 4 * * *' }], /INVALID.*six fields/],
    [[{ type: 'schedule', cron: '@daily', timezone: 'Berlin' }], /INVALID.*IANA/],
  ])('%j has a finding', (triggers, finding) => {
    expect(findingsOf([set('One')], { triggers })).toEqual([expect.stringMatching(finding)]);
  });

  test('two files cannot share a path', async () => {
    const both = [document({ public: true }), document({ public: true }, { name: 'other' })];
    await expect(readDeclarations(both, registry, secrets)).rejects.toThrow('The path /in stands in');
  });
});
