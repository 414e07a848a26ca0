import { unescape } from 'node:querystring';
import fc from 'fast-check';
import { openConnection } from '../../../src/nodes/connections/open';
import { connectionSchema } from '../../../src/nodes/connections/schema';
import { Secrets } from '../../../src/engine/item/secrets';
import { toFailure } from '../../../src/platform/values/errors';
import { api, call, worker } from '../../support/http-node';

const WORD = 'Tell4Tale';
const awkward = fc.string({ unit: fc.constantFrom(...' +/=&?#%:@"\'<>\\~!*é€😀\t\n', '%41'), maxLength: 4 });
const secrets = fc.tuple(awkward, awkward, awkward).map((parts) => parts.join(WORD));

function connected(settings: object) {
  const parsed = connectionSchema.parse({ url: api.url, ...settings });
  return call(
    { connection: 'crm' },
    { connection: () => openConnection(worker.environment, 'crm', parsed, () => {}) },
  );
}

/** Each sends a secret, and may give the secret that the worker has in its place. */
const PLACES: Record<string, (secret: string) => [sent: Promise<unknown>, known?: string]> = {
  header: (secret) => [call({ headers: { 'x-key': secret } })],
  path: (secret) => [call({ url: `${api.url}/${encodeURIComponent(secret)}` })],
  query: (secret) => [call({ query: { key: secret } })],
  json: (secret) => [call({ method: 'POST', body: { key: secret } })],
  form: (secret) => [
    call({
      method: 'POST',
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: { key: secret },
    }),
  ],
  'secret URL': (secret) => {
    const url = `${api.url}/hook/${encodeURIComponent(secret)}?token=${encodeURIComponent(secret)}`;
    return [call({ url }), url];
  },
  'password of a secret URL': (secret) => {
    const url = api.url.replace('//', `//etl:${encodeURIComponent(secret)}@`);
    return [call({ url }), url];
  },
  bearer: (token) => [connected({ auth: { type: 'bearer', token } })],
  basic: (password) => [
    connected({ auth: { type: 'basic', username: 'u'.repeat(password.length % 3), password } }),
  ],
};

const unicode = (text: string) =>
  text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const ENCODINGS: ((text: string) => string)[] = [
  (text) => text,
  (text) => JSON.stringify(text),
  (text) =>
    JSON.stringify(text)
      .replace(/[<>&]|[^\0-~]/g, unicode)
      .replaceAll('/', '\\/'),
  (text) =>
    text.replace(
      /[&<>"']/g,
      (char) => ({ '&': '&amp;', '<': '&lt;', '"': '&quot;' })[char] ?? `&#${char.charCodeAt(0)};`,
    ),
  (text) => encodeURIComponent(text).replace(/%../g, (escape) => escape.toLowerCase()),
  (text) => new URLSearchParams({ text }).toString(),
];

test.each(Object.keys(PLACES))('a secret sent in the %s is hidden in every echo', async (place) => {
  api.routes['*'] = (response, { url, headers }, body) => {
    const parts = [url!, unescape(url!), body, headers.authorization ?? '', String(headers['x-key'])];
    response.writeHead(401).end(ENCODINGS.flatMap((encode) => parts.map(encode)).join('\n'));
  };
  const spellings = [WORD, ...[0, 1, 2].map((skip) => btoa(WORD.slice(skip)).slice(0, 8))];
  const found = (text: string) => spellings.filter((spelling) => text.includes(spelling));
  let echoes = 0;
  const property = fc.asyncProperty(secrets, async (secret) => {
    const [sent, known = secret] = PLACES[place](secret);
    const { message, body = null } = toFailure(await sent.catch((error) => error));
    const hidden = new Secrets(new Map([['KEY', known]])).hide([message, body]);
    if (found(message).length) echoes++;
    expect(found(hidden.join())).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
  expect(echoes).toBeGreaterThan(2);
});

test('a short password is hidden in a Basic header, and its base64 mangles nothing else', () => {
  const short = new Secrets(new Map([['PIN', 'x7']]));
  for (const user of ['a', 'ab', 'abc'])
    expect(short.hideText(`Basic ${btoa(`${user}:x7`)}.`)).toBe('Basic ***.');
  expect(short.hideText(btoa('x7'))).toBe(btoa('x7'));
});

test("the ordinary parts of a secret URL, and a database's, are left in data", () => {
  const urls = [
    'https://crm.test/v2?fields=subscriptions&day=2026-01-01',
    'postgres://app:test@db/warehouse',
  ];
  const data = { subscriptions: ['/v2/a', '2026-01-01', 'test', '/warehouse'] };
  expect(new Secrets(new Map(urls.map((url) => [url, url]))).hide(data)).toEqual(data);
});

test('a token is hidden from when it is learnt, and a cursor that quotes one is sealed', () => {
  const all = new Secrets(
    new Map([
      ['A', 'first'],
      ['B', 'second'],
    ]),
  );
  const view = all.only(['A']);
  expect(view.hide('granted-token')).toBe('granted-token');
  all.learn('granted-token', {});
  expect(view.hide('granted-token')).toBe('***');

  const concealed = view.conceal({ next: '?token=granted-token' });
  expect(JSON.stringify(concealed)).not.toContain('token');
  expect([view.reveal(concealed), all.only(['B']).reveal(concealed)]).toEqual([
    { next: '?token=granted-token' },
    undefined,
  ]);
});
