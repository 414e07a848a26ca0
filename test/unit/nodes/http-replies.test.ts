import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { Store } from '../../../src/platform/store/store';
import { JsonNumber } from '../../../src/platform/values/numbers';
import {
  JSON_TYPE,
  answer,
  api,
  call,
  inTurn,
  json,
  other,
  reply,
  type Route,
} from '../../support/http-node';

const keys = () => api.calls.map(({ headers }) => headers['idempotency-key']);
const hangUp: Route = (response) => response.destroy();

describe('successIf and transientIf', () => {
  const config = {
    successIf: '{{ $response.body.errors[0].code == "NONE" }}',
    transientIf: '{{ $response.status == 200 }}',
  };
  const coded = (code: string, status: number) => json({ errors: [{ code }] }, status);

  test('replace the rules by status', async () => {
    expect(await answer(coded('NONE', 404), config)).toEqual({ errors: [{ code: 'NONE' }] });
    await expect(answer(coded('BUSY', 200), config)).rejects.toMatchObject({
      code: 'HTTP_200',
      transient: true,
    });
    await expect(answer(coded('DOWN', 503), config)).rejects.toMatchObject({
      code: 'HTTP_503',
      transient: false,
    });
  });

  test("leave a gateway's page to its status, and must give true or false", async () => {
    const { successIf } = config;
    await expect(answer(reply('<h1>', JSON_TYPE, 502), { successIf })).rejects.toMatchObject({
      code: 'HTTP_502',
      transient: true,
    });
    await expect(answer(json(1), { successIf: '{{ $response.body }}' })).rejects.toThrow(
      'successIf must give true or false',
    );
  });
});

describe('an error', () => {
  test('has the status, and the body as a result would be', async () => {
    await expect(answer(json({ field: 'name' }, 422))).rejects.toMatchObject({
      status: 422,
      body: { field: 'name' },
    });
    await expect(answer(reply('{"cut', JSON_TYPE, 500))).rejects.toMatchObject({
      status: 500,
      body: '{"cut',
    });
  });

  test('says that it had no effect only if that is known', async () => {
    const noEffect = (sent: Promise<unknown>) => sent.catch((error) => error.noEffect === true);
    api.routes['/gone'] = json(null, 404);
    other.close();
    expect({
      reset: await noEffect(answer(hangUp)),
      refused: await noEffect(call({ url: other.url })),
      unsent: await noEffect(call({ headers: { a: '\n' } })),
      429: await noEffect(answer(json(null, 429))),
      500: await noEffect(answer(json(null, 500))),
      seeOther: await noEffect(answer(reply('', { location: '/gone' }, 303), { method: 'POST' })),
      resent: await noEffect(answer(inTurn(hangUp, json(null, 400)))),
    }).toEqual({
      reset: false,
      refused: true,
      unsent: true,
      429: true,
      500: false,
      seeOther: false,
      resent: false,
    });
  });
});

describe('a connection that closes', () => {
  /** The pool takes a connection back a moment after its reply. */
  const warm = () => answer(json(0)).then(() => new Promise((resolve) => setTimeout(resolve, 20)));

  test('before any reply has its request sent once more, if it was a reused one', async () => {
    await expect(answer(hangUp)).rejects.toMatchObject({ code: 'CONNECTION' });
    expect(api.calls).toHaveLength(1);
    await warm();
    expect(await answer(inTurn(hangUp, json('again')))).toBe('again');
    await warm();
    await expect(answer(hangUp)).rejects.toMatchObject({ code: 'CONNECTION' });
    expect(keys()).toEqual(Array(7).fill('key'));
  });

  test.each<[string, Route, object]>([
    ['after a part of the reply', (response) => response.socket!.end('HTTP/1.1 2'), {}],
    ['under repeat: never', hangUp, { repeat: 'never' }],
  ])('%s has nothing sent again', async (_, route, context) => {
    await warm();
    await expect(answer(route, {}, context)).rejects.toMatchObject({ code: 'CONNECTION' });
    expect(api.calls).toHaveLength(2);
  });
});

test('a 409 is waited out only after an answer that never came, and for a minute', async () => {
  const conflict = json('under way', 409);
  const inDoubt = { mayBeUnderWay: true } as object;
  await expect(answer(conflict)).rejects.toMatchObject({ code: 'HTTP_409' });
  expect(await answer(inTurn(conflict, json('charged')), {}, inDoubt)).toBe('charged');
  const late: Route = (...args) => (
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000),
    conflict(...args)
  );
  await expect(
    answer(inTurn(conflict, late), {}, inDoubt).finally(jest.restoreAllMocks),
  ).rejects.toMatchObject({ code: 'HTTP_409' });
  expect(keys()).toEqual(Array(5).fill('key'));
});

test('poll asks under a new key each time, also in a later attempt', async () => {
  const poll = { until: '{{ $response.body == "done" }}', every: '5ms' };
  for (let attempt = 0; attempt < 2; attempt++)
    expect(await answer(inTurn(json('no'), json('no'), json('done')), { poll })).toBe('done');
  expect([keys()[0], keys()[3], new Set(keys()).size]).toEqual(['key', 'key', 5]);
});

test('redirects says how many are followed', async () => {
  const moved = reply('here', { location: '/' }, 302);
  expect(await answer(moved, { redirects: 0 })).toBe('here');
  await expect(answer(moved, { redirects: 1 })).rejects.toMatchObject({ code: 'HTTP_302' });
  expect(api.calls).toHaveLength(3);
});

test('a 207 to a change is a success only by successIf', async () => {
  await expect(answer(json([], 207), { method: 'POST' })).rejects.toMatchObject({
    code: 'HTTP_207',
    noEffect: false,
  });
  expect(await answer(json([], 207), { method: 'POST', successIf: true })).toEqual([]);
});

test.each([
  [{ a: '{{ x }}' }, { a: null }],
  [{ a: ['{{ x }}'] }, { a: [null] }],
  [{ a: '{{ x }}' }, { a: [] }],
  [{ a: '{{ x }}' }, { a: '' }],
  ['{{ x }}', { b: 1, a: null }],
])('a DELETE whose query %j gives %j is not sent', async (written, query) => {
  const context = { written: { query: written } };
  await expect(call({ method: 'DELETE', query }, context)).rejects.toMatchObject({
    message: expect.stringContaining('query.a'),
    noEffect: true,
  });
  await call({ query }, context);
  await call({ method: 'DELETE', query });
  expect(api.calls).toHaveLength(2);
});

test('nor is one whose url has an empty filter, unless it was written so, or its path names its target', async () => {
  const deleting = (query: string, written: string) =>
    call({ method: 'DELETE', url: `${api.url}/?${query}` }, { written: { url: `${api.url}/?${written}` } });
  await expect(deleting('b=1&a=', 'b=1&a={{ x }}')).rejects.toThrow('"a" in the url');
  await deleting('b=&a=1', 'b=&a={{ x }}');
  await call(
    { method: 'DELETE', url: `${api.url}/7?a=` },
    { written: { url: `${api.url}/{{ id }}?a={{ x }}` } },
  );
  expect(api.calls.map(({ url }) => url)).toEqual(['/?b=&a=1', '/7?a=']);
});

describe('pages', () => {
  const items = '{{ [$page] }}';
  const bodies = () => api.calls.map(({ body }) => JSON.parse(body));

  test("nextQuery replaces a parameter wherever it was written, and counts this page's items", async () => {
    const paginate = {
      items: '{{ [0, 0] }}',
      nextQuery: { from: '{{ $count }}' },
      until: '{{ $page == 3 }}',
    };
    await call({ url: `${api.url}/?from=0&a=%7e`, query: { b: 1 }, paginate });
    expect(api.calls.map(({ url }) => url)).toEqual([
      '/?from=0&a=%7e&b=1',
      '/?a=%7e&b=1&from=2',
      '/?a=%7e&b=1&from=4',
    ]);
  });

  test('nextBody goes into objects as they are written, and takes a cursor that is an object whole', async () => {
    const paginate = { items, nextBody: { variables: { after: '{{ $response.body }}' } } };
    const route = inTurn(json({ id: 1, shard: null }), json({ key: 2 }), json(''));
    expect(
      await answer(route, { method: 'POST', body: { q: 1, variables: { first: 5 } }, paginate }),
    ).toEqual([1, 2, 3]);
    expect(bodies().map(({ q, variables }) => [q, variables])).toEqual([
      [1, { first: 5 }],
      [1, { first: 5, after: { id: 1, shard: null } }],
      [1, { first: 5, after: { key: 2 } }],
    ]);
  });

  test.each([
    [{ query: { after: 'a', b: 1 }, paginate: { items, nextQuery: { after: '{{ "a" }}' } } }],
    [{ method: 'POST', body: { after: 'a' }, paginate: { items, nextBody: { after: '{{ "a" }}' } } }],
  ])('the same request is not sent twice (%#)', async (config) => {
    await expect(call(config)).rejects.toMatchObject({ code: 'BAD_RESPONSE' });
    expect(api.calls).toHaveLength(1);
  });

  test('nextBody goes into arrays element by element, and takes a cursor that is an array whole', async () => {
    const paginate = { items, nextBody: [null, { after: '{{ $response.body }}' }] };
    const body = ['list', { after: [0, 0, 0], size: 5 }, 'more'];
    await answer(inTurn(json([7, null]), json(null)), {
      method: 'POST',
      body,
      paginate: { ...paginate, maxPages: 2 },
    });
    expect(bodies()[1]).toEqual(['list', { after: [7, null], size: 5 }, 'more']);
  });

  describe.each(['{{ $response.body.data.users }}', '{{ map($response.body.data.users, #) }}'])(
    'a later page, for %s,',
    (items) => {
      const ending = (last: Route) => {
        api.routes['*'] = inTurn(json({ data: { users: [1] } }), last);
        return call({ paginate: { items, nextQuery: { page: '{{ $page + 1 }}' } } });
      };

      test('ends the paging if it has no list', async () => {
        for (const last of [
          reply('', {}, 204),
          json({ data: null }),
          json({ data: { users: null }, errors: [], error: '' }),
        ])
          expect(await ending(last)).toEqual([1]);
      });

      test('fails if it has an error in its place', async () => {
        for (const last of [
          json({ data: null, errors: [{}] }),
          json({ data: { users: [] }, errors: [{}] }),
          json({ error: 'expired' }),
          reply('<form>'),
        ])
          await expect(ending(last)).rejects.toMatchObject({ code: 'BAD_RESPONSE' });
      });
    },
  );

  test.each<[object, RegExp?]>([
    [{ next: '{{ $response.body.meta.next_url }}' }, /"next_url".*"nextUrl"/],
    [{ nextQuery: { after: '{{ last($response.body.rows).Id }}' } }, /"Id".*"id"/],
    [{ next: '{{ $response.headers["Content-Type"] }}' }, /"content-type"/],
    [{ next: '{{ null }}', until: '{{ $response.body.row == 1 }}' }, /"rows"/],
    [{ next: '{{ $response.body.meta.next_url ?? null }}' }],
    [{ next: '{{ null == $response.body.meta.next_url ? null : "x" }}' }],
    [{ next: '{{ $response.body.meta?.next_url }}' }],
    [{ next: '{{ $response.body.meta.cursor }}' }],
  ])(
    'a near miss on the first page is refused, unless it is allowed for: %j',
    async (paginate, error = undefined) => {
      const paging = answer(json({ rows: [{ id: 1 }], meta: { nextUrl: '/2' } }), {
        paginate: { items, ...paginate },
      });
      await (error ? expect(paging).rejects.toThrow(error) : expect(paging).resolves.toEqual([1]));
    },
  );

  test('a malformed Link header fails only the paging that reads it', async () => {
    const route = reply('', { link: 'nonsense' });
    await expect(answer(route, { paginate: { items, next: '{{ $response.links.next }}' } })).rejects.toThrow(
      'Link header',
    );
    expect(await answer(route, { paginate: { items, next: '{{ $response.body }}' } })).toEqual([1]);
  });
});

describe('exact data', () => {
  const objects = new Map();
  const driver: any = {
    put: async (key, content) => void objects.set(key, content),
    get: async (key) => objects.get(key),
  };
  const { storeBytes } = new Store(driver, {} as any);
  const PNG = Buffer.from('89504e470d0a1a0afffe0080', 'hex');
  const get = (body: Buffer | string, headers: object, config = {}) =>
    answer(reply(body, headers), config, { storeBytes });
  const typed = (type: string) => ({ 'content-type': type });

  test.each([
    ['text/plain; charset=windows-1252', '\x80\x93', '€“'],
    ['text/plain; charset=Shift_JIS', '\x93\xfa', '日'],
    ['text/csv', '\xff\xfea\0', 'a'],
    ['application/octet-stream', 'Zo\xc3\xab', 'Zoë'],
  ])('%s is text', async (type, bytes, text) => {
    expect(await get(Buffer.from(bytes, 'latin1'), typed(type))).toBe(text);
  });

  test.each(['text/plain', 'application/json', 'application/xml', 'text/plain; charset=shift_jis'])(
    'what is not valid under %s is refused',
    async (type) => {
      await expect(get(Buffer.from('"\x93"', 'latin1'), typed(type))).rejects.toMatchObject({
        code: 'BAD_RESPONSE',
      });
    },
  );

  test('bytes come in, unpacked, and go out as they are or as a file of a form', async () => {
    const disposition = {
      'content-disposition': 'attachment; filename="a/logo.png"',
      'content-encoding': 'gzip',
    };
    const logo = await get(gzipSync(PNG), { ...typed('image/png'), ...disposition });
    await call({ method: 'PUT', body: logo }, { storeBytes });
    expect(api.calls[1]).toMatchObject({
      bytes: PNG,
      headers: { 'content-type': 'image/png', 'content-length': '12' },
    });

    api.routes = {};
    const upload = {
      method: 'POST',
      headers: typed('multipart/form-data'),
      body: { 'a"b': ['é\n', 1e21], logo },
    };
    await Promise.all([call(upload), call(upload)]);
    const [first, second] = api.calls.slice(2);
    const form = await new Response(first.bytes, { headers: first.headers }).formData();
    const file = form.get('logo') as File;
    expect([form.getAll('a"b'), file.name, file.type]).toEqual([
      ['é\n', `1${'0'.repeat(21)}`],
      'logo.png',
      'image/png',
    ]);
    expect([Buffer.from(await file.arrayBuffer()), second.bytes]).toEqual([PNG, first.bytes]);
  });

  test('a large body is text or bytes by all of its content, wherever it is cut', async () => {
    const text = '€'.repeat(400_000);
    const unknown = typed('application/octet-stream');
    expect((await get(text, unknown)) === text).toBe(true);
    for (const parts of [
      [PNG, Buffer.from(text)],
      [Buffer.from(text), PNG],
    ]) {
      const content = Buffer.concat(parts);
      expect(content.equals(await buffer((await get(content, unknown)).chunks()))).toBe(true);
    }
  });

  test('responseType overrides the content type', async () => {
    expect(await get('[1]', typed('text/html'), { responseType: 'json' })).toEqual([1]);
    expect(await get('[1]', JSON_TYPE, { responseType: 'text' })).toBe('[1]');
    expect(String(await buffer((await get('[1]', JSON_TYPE, { responseType: 'binary' })).chunks()))).toBe(
      '[1]',
    );
  });

  test('long numbers keep their digits, unless they are to be rounded', async () => {
    const digits = '0.123456789012345678';
    const config = { method: 'POST', body: [new JsonNumber(digits)], query: { n: 1.2e-7 }, numbers: 'exact' };
    api.routes['*'] = reply(`[${digits}]`, JSON_TYPE);
    expect(await call(config)).toEqual([digits]);
    expect(api.calls).toMatchObject([{ url: '/?n=0.00000012', body: `[${digits}]` }]);
    expect([await call({}), await call({ numbers: 'double' })]).toEqual([
      [new JsonNumber(digits)],
      [Number(digits)],
    ]);
  });
});

test('a proxy is used for all but loopback', async () => {
  const { env } = process;
  process.env = { HTTP_PROXY: other.url.replace('http://', '') };
  try {
    await call({ url: 'http://api.test/a', headers: { 'x-a': 'a' } });
    await call({});
  } finally {
    process.env = env;
  }
  expect(other.calls).toMatchObject([
    { url: 'http://api.test/a', headers: { host: 'api.test', 'x-a': 'a' } },
  ]);
  expect(api.calls).toHaveLength(1);
});
