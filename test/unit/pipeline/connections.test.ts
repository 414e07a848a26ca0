import { findingsOf, loop, node, nodesOf, read, set, transaction } from './documents';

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
  ['pages with no next', [http({ url: 'http://a', paginate: { items } })], /paginate.next: it is required/],
  [
    'pages with two',
    [http({ url: 'http://a', paginate: { items, next: items, nextQuery: {} } })],
    /not both/,
  ],
  [
    'pages and polling',
    [http({ url: 'http://a', paginate: { items, next: items }, poll: { until: true, every: 1 } })],
    /poll cannot be used together/,
  ],
  [
    'a condition that is text',
    [http({ url: 'http://a', successIf: '$response.ok' })],
    /successIf: expected a/,
  ],
])('%s', (_, nodes, ...expected) => {
  expect(findingsOf(nodes, { connections })).toEqual(expected.map((each) => expect.stringMatching(each)));
});

test.each([
  [{}, /connections.crm.url is required/],
  [{ url: 'http://a', auth: { type: 'oauth' } }, /Did you mean "oauth2"/],
  [{ url: 'http://a', auth: { type: 'bearer', tokn: 't' } }, /Did you mean "token"/],
  [{ url: 'http://a', rateLimit: { perSecond: 1, perHour: 1 } }, /must have one of/],
  [{ url: '{{ $item }}' }, /only \$vars and \$secret/],
  ['https://crm.test', /expected an object/],
])('the connection %j is refused', (crm, message) => {
  expect(findingsOf([http({ connection: 'crm' })], { connections: { crm } })).toEqual([
    expect.stringMatching(message),
  ]);
});

describe('bulk', () => {
  const bulk = (settings = {}, config = {}) =>
    http({
      url: 'http://a',
      body: '{{ $rows }}',
      bulk: { size: 10, row: '{{ [$item, $idempotencyKey] }}', ...settings },
      ...config,
    });
  const ONLY_ROW = /Only bulk.row may depend on the item/;

  test.each<[string, object[], ...RegExp[]]>([
    [
      'a loop variable that is named row',
      [loop('L', [bulk({ row: '{{ $row }}', result: '{{ $row }}' })], { itemName: 'row' })],
    ],
    [
      'an outer item, and a node before the loop',
      [
        set('A'),
        loop('O', [loop('L', [bulk({}, { url: '{{ $shop }}', query: read('A') })])], { itemName: 'shop' }),
      ],
    ],
    ['the item in a URL', [loop('L', [bulk({}, { url: 'http://a/{{ $item }}' })])], ONLY_ROW],
    ['the index in a result', [loop('L', [bulk({ result: '{{ $index }}' })])], ONLY_ROW],
    [
      "the item's name in a condition",
      [loop('L', [bulk({}, { successIf: '{{ $it }}' })], { itemName: 'it' })],
      ONLY_ROW,
    ],
    [
      'a node of the body in a header',
      [loop('L', [set('A'), bulk({}, { headers: { a: read('A') } })])],
      ONLY_ROW,
    ],
    ['the response in a row', [loop('L', [bulk({ row: '{{ $response }}' })])], /not known yet/],
    [
      '$rows without it',
      [loop('L', [http({ url: 'http://a', body: '{{ $rows }}' })])],
      /Unknown variable \$rows/,
    ],
    ['no loop', [bulk({ row: 1 })], /directly in a loop's body/],
    ['a transaction', [transaction('T', [loop('L', [bulk()])])], /in no transaction/],
    ['another dispatch', [loop('L', [bulk()], { dispatch: 'child' })], /^NO_EFFECT.*takes chunk/],
    ['a narrow crashWindow', [loop('L', [bulk()], { crashWindow: 19 })], /which is 20/],
  ])('with %s', (_, nodes, ...expected) => {
    expect(findingsOf(nodes)).toEqual(expected.map((each) => expect.stringMatching(each)));
  });

  test('makes its loop take chunk', () => {
    expect(nodesOf([loop('L', [bulk()])]).L.policy).toMatchObject({ dispatch: 'chunk', bulkSize: 10 });
  });
});
