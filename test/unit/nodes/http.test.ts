import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { Environment } from '../../../src/nodes/environment';
import { JsonNumber } from '../../../src/platform/values/numbers';
import {
  JSON_TYPE,
  answer,
  api,
  call,
  json,
  other,
  reply,
  worker,
  type Route,
} from '../../support/http-node';

describe('the request', () => {
  test('has the idempotency key unless the user gives one', async () => {
    await call({ method: 'put', headers: { 'X-Count': 2, 'x-none': null } });
    await call({ headers: { 'Idempotency-Key': 'mine' } });
    expect(api.calls).toMatchObject([
      { method: 'PUT', headers: { 'idempotency-key': 'key', 'x-count': '2' } },
      { method: 'GET', headers: { 'idempotency-key': 'mine' } },
    ]);
    expect(api.calls[0].headers).not.toHaveProperty('x-none');
  });

  test('repeats a query key for an array and leaves nulls out', async () => {
    const query = JSON.parse('{"id": [1, null, 2], "none": null, "q": "a b+c", "__proto__": true}');
    await call({ url: `${api.url}/p?own=1#part`, query });
    expect(api.calls[0].url).toBe('/p?own=1&id=1&id=2&q=a%20b%2Bc&__proto__=true');
  });

  test('keeps any text in a query as text', async () => {
    const text = fc.string({ unit: 'grapheme' });
    const arrives = fc.asyncProperty(text, text, async (name, value) => {
      await call({ query: { [name]: value } });
      expect([...new URL(api.calls.at(-1).url, api.url).searchParams]).toEqual([[name, value]]);
    });
    await fc.assert(arrives, { seed: 1, numRuns: 50 });
  });

  test.each([
    [undefined, { a: 'é' }, '{"a":"é"}'],
    [undefined, 'text', '"text"'],
    [undefined, 0, '0'],
    ['application/json', '{"as": "it is"}', '{"as": "it is"}'],
    ['application/merge-patch+json', { a: null }, '{"a":null}'],
    ['application/x-www-form-urlencoded', { a: 'x&y', b: [1, 2] }, 'a=x%26y&b=1&b=2'],
    ['text/csv', 'a,b\n', 'a,b\n'],
  ])('under the content type %s, sends %j', async (type, body, sent) => {
    await call({ method: 'POST', body, headers: type && { 'Content-Type': type } });
    expect(api.calls).toMatchObject([
      { body: sent, headers: { 'content-type': type ?? 'application/json' } },
    ]);
  });

  test('turns credentials in the URL into basic authorization', async () => {
    await call({ url: api.url.replace('//', '//ana:p%40ss@') });
    expect(api.calls[0].headers.authorization).toBe(`Basic ${btoa('ana:p@ss')}`);
  });

  test.each([
    [{ url: '/no/host' }, /"\/no\/host" is not a valid URL/],
    [{ url: 'ftp://127.0.0.1/' }, /starts with http/],
    [{ headers: { note: 'a\r\nx-other: 1' } }, /"note".*line break/],
    [{ headers: { note: '☃' } }, /"note".*Latin-1/],
    [{ headers: { 'a b': 1 } }, /"a b" is not a valid name/],
    [{ headers: { 'transfer-encoding': 'chunked' } }, /cannot be sent/],
    [{ method: 'POST', body: {}, headers: { 'content-type': 'text/xml' } }, /cannot be encoded as text\/xml/],
  ])('%j is refused for good, unsent', async (config, message) => {
    await expect(call(config)).rejects.toMatchObject({
      transient: false,
      message: expect.stringMatching(message),
    });
    expect(api.calls).toEqual([]);
  });

  test('is dropped when its signal aborts', async () => {
    const controller = new AbortController();
    const closed = new Promise((resolve) => {
      api.routes['/'] = (response) => (response.on('close', resolve), controller.abort());
    });
    await expect(call({}, { signal: controller.signal })).rejects.toMatchObject({ name: 'AbortError' });
    await closed;
  });
});

describe('the response', () => {
  test.each<[string, Route, unknown]>([
    [
      'a large integer',
      reply('\uFEFF{"id": 12345678901234567890}', JSON_TYPE),
      { id: new JsonNumber('12345678901234567890') },
    ],
    ['an empty body', reply('', JSON_TYPE, 204), null],
    ['text that looks like JSON', reply('123', { 'content-type': 'text/plain' }), '123'],
    ['JSON with no content type', reply('[1]'), [1]],
    ['text with no content type', reply('ok'), 'ok'],
    [
      'a charset',
      reply(Buffer.from('Zoë', 'latin1'), { 'content-type': 'text/plain; charset="ISO-8859-1"' }),
      'Zoë',
    ],
    ['gzip', reply(gzipSync('[2]'), { ...JSON_TYPE, 'content-encoding': 'gzip' }), [2]],
  ])('reads %s', async (_, route, result) => {
    expect(await answer(route)).toEqual(result);
  });

  test('gives its status and headers as metadata', async () => {
    const setMetadata = jest.fn();
    api.routes['/'] = reply('', { ETag: 'v1' }, 201);
    await call({}, { setMetadata });
    expect(setMetadata.mock.calls).toMatchObject([[{ status: 201, headers: { etag: 'v1' } }]]);
  });

  test.each([
    [reply('{"cut', JSON_TYPE), 'not valid JSON: {"cut'],
    [reply('plain', { 'content-encoding': 'gzip' }), 'not valid gzip'],
    [reply('a', { 'content-type': 'text/plain; charset=klingon' }), 'klingon'],
  ])('that is not what it says is an error (%#)', async (route, message) => {
    await expect(answer(route)).rejects.toMatchObject({
      code: 'BAD_RESPONSE',
      message: expect.stringContaining(message),
    });
  });

  test('is limited, also once unpacked, but a JSON array may be larger than one value', async () => {
    const rows = Array(17).fill('x'.repeat(2 ** 20));
    const tooLarge = { code: 'LIMIT', message: expect.stringContaining('16 MiB') };
    await expect(answer(reply(rows.join()))).rejects.toMatchObject(tooLarge);
    await expect(answer(reply(gzipSync(rows.join()), { 'content-encoding': 'gzip' }))).rejects.toMatchObject(
      tooLarge,
    );
    await expect(answer(reply(rows.join(), {}, 502))).rejects.toMatchObject({ code: 'HTTP_502' });
    expect(await answer(json(rows))).toHaveLength(17);
  });

  test.each([
    [400, false],
    [404, false],
    [408, true],
    [429, true],
    [503, true],
  ])('with the status %d fails, transient: %s', async (status, transient) => {
    await expect(answer(reply('no  such\tthing', {}, status))).rejects.toMatchObject({
      code: `HTTP_${status}`,
      message: expect.stringMatching(new RegExp(`^HTTP ${status} .*: no  such\tthing$`)),
      transient,
    });
  });

  test('may say when to retry, in seconds or as a date', async () => {
    const waitFor = (value: string) =>
      answer(reply('', { 'retry-after': value }, 429)).catch((error) => error.retryAfterMs);
    expect(await waitFor('2')).toBe(2000);
    expect(await waitFor(new Date(Date.now() + 3_600_000).toUTCString())).toBeCloseTo(3_600_000, -5);
    expect(await waitFor(new Date(0).toUTCString())).toBe(0);
    expect(await waitFor('soon')).toBeUndefined();
  });

  test('is transient if it is for a limit, unless that asks for more than an hour', async () => {
    const refused = (seconds: number) =>
      answer(reply('', { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': seconds }, 403));
    await expect(refused(30)).rejects.toMatchObject({
      code: 'HTTP_403',
      transient: true,
      retryAfterMs: 30_000,
      noEffect: true,
    });
    await expect(refused(7200)).rejects.toMatchObject({
      transient: false,
      retryAfterMs: undefined,
      message: expect.stringMatching(/x-ratelimit-reset.*2h0m0s.*more than an hour/),
    });
  });

  test('that succeeds with none remaining holds the loop', async () => {
    const holdRequests = jest.fn();
    for (const left of [1, 0])
      await answer(reply('', { ratelimit: `"all";r=${left};t=5` }), {}, { holdRequests });
    expect(holdRequests.mock.calls).toEqual([[5000]]);
  });

  test('that is refused, reset or cut short is a transient CONNECTION error naming the host', async () => {
    const failure = (url: string) => ({
      code: 'CONNECTION',
      transient: true,
      message: expect.stringContaining(new URL(url).host),
    });
    const cutShort: Route = (response) =>
      response.writeHead(200, { 'content-length': 9 }).write('a', () => response.destroy());
    await expect(answer((response) => response.socket!.resetAndDestroy())).rejects.toMatchObject(
      failure(api.url),
    );
    await expect(answer(cutShort)).rejects.toMatchObject(failure(api.url));
    other.close();
    await expect(call({ url: other.url })).rejects.toMatchObject(failure(other.url));
  });
});

describe('a redirect', () => {
  const headers = { authorization: 'Bearer t', 'x-api-key': 'k', accept: 'text/csv' };

  test.each([
    [303, 'GET', ''],
    [307, 'POST', '1'],
  ])('%d turns a POST into a %s', async (status, method, body) => {
    await answer(reply('', { location: 'next' }, status), { method: 'POST', body: 1, headers });
    expect(api.calls[1]).toMatchObject({ url: '/next', method, body, headers });
  });

  test.each([404, 429, 503])('a %d after a 303 is no reason to send a write again', async (status) => {
    api.routes['/next'] = reply('', {}, status);
    await expect(answer(reply('', { location: 'next' }, 303), { method: 'POST' })).rejects.toMatchObject({
      code: 'BAD_RESPONSE',
      transient: false,
      message: expect.stringContaining(`HTTP ${status}`),
    });
  });

  test.each([300, 307, 308])('%d with no location fails a change', async (status) => {
    await expect(answer(reply('', {}, status), { method: 'POST' })).rejects.toMatchObject({
      code: `HTTP_${status}`,
    });
  });

  test.each([301, 302])(
    '%d fails a change, unless the node accepts it, and is followed by a read',
    async (status) => {
      api.routes['/'] = reply('<a>', { location: '/sign-in' }, status);
      for (const config of [
        { method: 'POST' },
        { method: 'PUT' },
        { method: 'DELETE', successIf: '{{ $response.headers.a.b }}' },
      ]) {
        const message = expect.stringContaining('/sign-in');
        await expect(call(config)).rejects.toMatchObject({
          code: `HTTP_${status}`,
          message,
          noEffect: false,
        });
      }
      expect(await call({ method: 'POST', redirects: 0 })).toBe('<a>');
      expect(await call({ method: 'POST', successIf: '{{ $response.status < 400 }}' })).toBe('<a>');
      expect(api.calls).toHaveLength(5);
      await call({ method: 'POST', body: 1 }, { kind: 'read' });
      expect(api.calls[6]).toMatchObject({ url: '/sign-in', method: 'POST', body: '1' });
      api.routes['/'] = reply('', { location: other.url.replace('127.0.0.1', 'localhost') }, status);
      await expect(call({ method: 'POST', body: 1 }, { kind: 'read' })).rejects.toThrow('not sent on');
    },
  );

  test('to another origin carries no credentials', async () => {
    await answer(reply('', { location: other.url }, 302), { headers });
    expect(Object.keys(headers).filter((name) => name in other.calls[0].headers)).toEqual(['accept']);
  });

  test('cannot lead to a host that is not allowed', async () => {
    worker.environment = new Environment({ root: '.', allowedHosts: [new URL(api.url).host] });
    await expect(answer(reply('', { location: other.url }, 302))).rejects.toMatchObject({
      code: 'HOST_NOT_ALLOWED',
    });
    expect([api.calls.length, other.calls.length]).toEqual([1, 0]);
  });

  test('in a circle ends', async () => {
    await expect(answer(reply('', { location: '/' }, 301))).rejects.toThrow('more than 5 redirects');
  });
});

describe('paginate', () => {
  const paginate = { items: '{{ $response.body.items }}', next: '{{ $response.body.next }}' };
  const config = { paginate, query: { page: 1 }, headers: { authorization: 'Bearer t' } };

  beforeEach(() => {
    api.routes['/?page=1'] = json({ items: [1, 2], next: '?page=2' });
    api.routes['/?page=2'] = json({ items: [], next: `${other.url}/last` });
    other.routes['/last'] = json({ items: [3] });
  });

  test('follows relative and absolute links, with a key for each page and credentials for one origin', async () => {
    expect(await call(config)).toEqual([1, 2, 3]);
    const sent = [...api.calls, ...other.calls].map(({ headers }) => headers);
    expect(sent.map(({ authorization }) => authorization)).toEqual(['Bearer t', 'Bearer t', undefined]);
    expect(new Set(sent.map((headers) => headers['idempotency-key'])).size).toBe(3);
  });

  test.each([1, '{{ 3 - 2 }}'])('stops at maxPages %j', async (maxPages) => {
    expect(await call({ ...config, paginate: { ...paginate, maxPages } })).toEqual([1, 2]);
    expect(api.calls).toHaveLength(1);
  });

  test('goes on from any saved cursor without fetching earlier pages', async () => {
    const pagesFrom = async (cursor?: any) => {
      const pages: any[] = [];
      const setMetadata = jest.fn();
      const collectResumable = async (source: any) => {
        for await (const page of source(cursor)) pages.push(page);
        return [];
      };
      await call(config, { collectResumable, setMetadata });
      expect(setMetadata.mock.calls).toMatchObject([[{ status: 200, pages: 3 }]]);
      return pages;
    };
    const all = await pagesFrom();
    for (const [at, { cursor }] of all.entries()) {
      api.calls.length = other.calls.length = 0;
      expect((await pagesFrom(cursor)).map(({ items }) => items)).toEqual(
        all.slice(at + 1).map(({ items }) => items),
      );
      expect(api.calls.length + other.calls.length).toBe(2 - at);
    }
  });

  test.each([
    [{ items: [], next: '/?page=1' }, /\/\?page=1 came twice/],
    [{ items: 1, next: null }, /paginate.items must give an array, but on page 2 .* number/],
    [{ items: [], next: 3 }, /paginate.next must give a URL or null, but on page 2 .* number/],
  ])('names what is wrong with the page %j', async (page, message) => {
    api.routes['/?page=2'] = json(page);
    await expect(call(config)).rejects.toThrow(message);
  });
});
