import { findingsOf, node } from './documents';

const connections = { crm: { url: '{{ $vars.api }}', concurrency: '{{ $vars.most }}' } };
const http = (config) => node('Call', 'http', config);
const sql = (config) => node('Query', 'sql', { query: 'select 1', ...config });
const items = '{{ $response.body }}';

test.each<[string, object[], ...RegExp[]]>([
  ['a connection in place of a url', [http({ connection: 'crm' }), sql({ connection: 'crm' })]],
  ['a connection that a template names', [http({ connection: '{{ $vars.which }}' })]],
  ['a mistyped connection', [http({ connection: 'cmr' })], /no connection "cmr".*Did you mean "crm"/],
  ['neither', [http({})], /url is required/],
  ['both, for a database', [sql({ connection: 'crm', url: 'sqlite:a.db' })], /cannot be used together/],
  [
    'a connection inside a transaction',
    [node('T', 'transaction', { connection: 'crm' }, { body: [sql({ connection: 'crm' })] })],
    /connection must be left out/,
  ],
  ['pages with no next', [http({ url: 'a', paginate: { items } })], /paginate.next: it is required/],
  ['pages with two', [http({ url: 'a', paginate: { items, next: items, nextQuery: {} } })], /not both/],
  [
    'pages and polling',
    [http({ url: 'a', paginate: { items, next: items }, poll: { until: true, every: 1 } })],
    /poll cannot be used together/,
  ],
  ['a condition that is text', [http({ url: 'a', successIf: '$response.ok' })], /successIf: expected a/],
])('%s', (_, nodes, ...expected) => {
  expect(findingsOf(nodes, { connections })).toEqual(expected.map((each) => expect.stringMatching(each)));
});

test.each([
  [{}, /connections.crm.url is required/],
  [{ url: 'a', auth: { type: 'oauth' } }, /Did you mean "oauth2"/],
  [{ url: 'a', auth: { type: 'bearer', tokn: 't' } }, /Did you mean "token"/],
  [{ url: 'a', rateLimit: { perSecond: 1, perHour: 1 } }, /give one of/],
  [{ url: '{{ $item }}' }, /only \$vars and \$secret/],
  ['https://crm.test', /expected an object/],
])('the connection %j is refused', (crm, message) => {
  expect(findingsOf([http({ connection: 'crm' })], { connections: { crm } })).toEqual([
    expect.stringMatching(message),
  ]);
});
