import { generateKeyPairSync, verify } from 'node:crypto';
import { openConnection } from '../../../src/nodes/connections/open';
import { connectionSchema } from '../../../src/nodes/connections/schema';
import { Environment } from '../../../src/nodes/environment';
import { api, call, inTurn, json, other, reply, worker } from '../../support/http-node';
import { memoryKeepers } from '../../support/keepers';

function via(
  settings: object,
  config: object = {},
  { environment = worker.environment, runId = 'run' } = {},
) {
  const parsed = connectionSchema.parse({ url: api.url, ...settings });
  const connection = () => openConnection(environment, 'crm', parsed, () => {});
  return call({ connection: 'crm', url: undefined, ...config }, { environment, runId, connection });
}

const many = (count: number, make: (at: number) => Promise<unknown>) =>
  Promise.all(Array.from({ length: count }, (_, at) => make(at).catch((error) => error.code)));

test.each([
  ['/v2', '/a?b=1', '/v2/a?b=1'],
  ['/v2/', 'a', '/v2/a'],
  ['/v2?key=k', '/a?b=1', '/v2/a?key=k&b=1'],
  ['/v2', undefined, '/v2'],
  ['', '//elsewhere.test/a', '//elsewhere.test/a'],
  ['', '@elsewhere.test', '/@elsewhere.test'],
])('under %j, %j leads to %s', async (base, url, path) => {
  await via({ url: api.url + base }, { url });
  expect(api.calls).toMatchObject([{ url: path }]);
});

test("a connection's headers go to no other origin, by URL, redirect or link, and a node's own win", async () => {
  const settings = { headers: { 'Accept-Language': 'en', 'x-a': 'a' }, auth: { type: 'bearer', token: 't' } };
  api.routes['/moved'] = reply('', { location: other.url }, 307);
  api.routes['/pages'] = json({ next: other.url });
  await via(settings, { url: other.url });
  await via(settings, { url: '/moved', headers: { 'X-A': null, 'accept-language': 'de' } });
  await via(settings, { url: '/pages', paginate: { items: '{{ [] }}', next: '{{ $response.body?.next }}' } });
  const seen = ({ headers }) => [headers.authorization, headers['accept-language'], headers['x-a']];
  expect(api.calls.map(seen)).toEqual([
    ['Bearer t', 'de', undefined],
    ['Bearer t', 'en', 'a'],
  ]);
  expect(other.calls.map(seen)).toEqual(Array(3).fill([undefined, undefined, undefined]));
});

describe('OAuth', () => {
  const oauth = (more = {}) => ({
    auth: { type: 'oauth2', tokenUrl: other.url, clientId: 'etl', clientSecret: 'a+b:c', ...more },
  });
  const forms = () => other.calls.map(({ body }) => Object.fromEntries(new URLSearchParams(body)));
  let revoked: number;

  beforeEach(() => {
    revoked = 0;
    other.routes['/'] = (...args) => {
      const n = other.calls.length;
      json({ access_token: `access-${n}`, refresh_token: `refresh-${n}`, expires_in: '100' })(...args);
    };
    api.routes['/'] = (response, request, body) =>
      json('fine', Number(request.headers.authorization!.split('-')[1]) > revoked ? 200 : 401)(
        response,
        request,
        body,
      );
  });
  afterEach(() => jest.restoreAllMocks());

  test("the client's secret is form-encoded in a Basic header, or goes in the form", async () => {
    await via(oauth({ scope: 'read write' }));
    await via(oauth({ clientAuth: 'body' }));
    expect(other.calls.map(({ headers }) => headers.authorization)).toEqual([
      `Basic ${btoa('etl:a%2Bb%3Ac')}`,
      undefined,
    ]);
    expect(forms()).toEqual([
      { grant_type: 'client_credentials', scope: 'read write' },
      { grant_type: 'client_credentials', client_id: 'etl', client_secret: 'a+b:c' },
    ]);
  });

  test('a client may have no secret, and more fields', async () => {
    await via(oauth({ clientSecret: undefined, params: { audience: 'api' } }));
    expect([forms(), other.calls[0].headers.authorization]).toEqual([
      [{ grant_type: 'client_credentials', client_id: 'etl', audience: 'api' }],
      undefined,
    ]);
    for (const wrong of [{ clientId: undefined }, { claims: {} }, { privateKey: 'k', refreshToken: 'r' }])
      expect(() => via(oauth(wrong))).toThrow();
  });

  test('a signed assertion is sent in place of a secret, and is not quoted', async () => {
    const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const pem = JSON.stringify(privateKey.export({ type: 'pkcs8', format: 'pem' })).slice(1, -1);
    const signing = oauth({
      clientId: undefined,
      clientSecret: undefined,
      privateKey: pem,
      claims: { iss: 'etl' },
    });
    other.routes['/'] = (response, request, body) =>
      json({ error: 'invalid_grant', error_description: body }, 400)(response, request, body);
    await expect(via(signing)).rejects.toThrow(/jwt-bearer&assertion=\*\*\*\)/);
    const [head, claims, signature] = forms()[0]
      .assertion.split('.')
      .map((part) => Buffer.from(part, 'base64url'));
    const signed = Buffer.from(forms()[0].assertion.replace(/\.[^.]*$/, ''));
    expect(verify('sha256', signed, { key: publicKey, dsaEncoding: 'ieee-p1363' }, signature)).toBe(true);
    expect([head, claims].map((part) => JSON.parse(String(part)))).toMatchObject([
      { alg: 'ES256' },
      { iss: 'etl', aud: other.url },
    ]);
    await expect(via(oauth({ privateKey: 'not a key' }))).rejects.toThrow('must be a private key in PEM');
  });

  test('a refusal that is not about the credentials is asked again', async () => {
    other.routes['/'] = inTurn(json({ error: 'temporarily_unavailable' }, 400), other.routes['/']);
    expect(await via(oauth())).toBe('fine');
  });

  test('a token is used for most of its life, and never after it', async () => {
    const start = Date.now();
    for (const seconds of [0, 70, 99]) {
      jest.spyOn(Date, 'now').mockReturnValue(start + seconds * 1000);
      await via(oauth());
    }
    expect(api.calls.map(({ headers }) => headers.authorization.at(-1))).toEqual(['1', '1', '2']);
  });

  test('a 401 renews it once for all, and a server that takes no token gets no more of them', async () => {
    await via(oauth());
    revoked = 1;
    expect(await many(10, () => via(oauth()))).toEqual(Array(10).fill('fine'));
    expect(other.calls).toHaveLength(2);
    revoked = Infinity;
    for (let item = 0; item < 3; item++)
      await expect(via(oauth())).rejects.toMatchObject({ code: 'HTTP_401' });
    expect(other.calls).toHaveLength(3);
  });

  test('a refusal is asked for once in a run, and an outage is transient', async () => {
    other.routes['/'] = inTurn(json({}, 503), json({ error: 'invalid_client' }, 401));
    await expect(via(oauth())).rejects.toMatchObject({ transient: true, noEffect: true });
    const refused = {
      code: 'AUTH',
      transient: false,
      noEffect: true,
      message: expect.stringContaining('invalid_client'),
    };
    for (let item = 0; item < 3; item++) await expect(via(oauth())).rejects.toMatchObject(refused);
    expect(other.calls).toHaveLength(2);
    await expect(via(oauth({ clientSecret: 'changed' }))).rejects.toMatchObject(refused);
    await expect(via(oauth(), {}, { runId: 'next' })).rejects.toMatchObject(refused);
    expect([other.calls.length, api.calls.length]).toEqual([4, 0]);
  });

  test('workers spend each refresh token once, and keep its successor sealed', async () => {
    const keepers = memoryKeepers();
    const workers = [1, 2, 3].map(() => new Environment({ root: '.', keepers }));
    const send = (at: number) => via(oauth({ refreshToken: 'refresh-0' }), {}, { environment: workers[at] });
    for (revoked = 0; revoked < 2; revoked++)
      expect(await many(6, (at) => send(at % 2))).toEqual(Array(6).fill('fine'));
    expect(await send(2)).toBe('fine');
    await Promise.all(workers.map((environment) => environment.close()));
    expect(forms().map((form) => form.refresh_token)).toEqual(['refresh-0', 'refresh-1', 'refresh-2']);
    const [[id, { sealed }]] = [...keepers.states] as any;
    expect(id + atob(sealed)).not.toMatch(/refresh-|access-/);
  });
});
