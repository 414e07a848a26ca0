import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import fc from 'fast-check';
import { useWorker } from '../support/fanfold';
import { DISPATCHES, each, resultOf, step } from '../support/pipelines';
import { startPostgres } from '../support/services';

const engine = useWorker();
let server: Awaited<ReturnType<typeof startPostgres>>;
const echo = http.createServer((request, response) => request.pipe(response));
beforeAll(async () => {
  await once(echo.listen(0, '127.0.0.1').unref(), 'listening');
  server = await startPostgres();
});
afterAll(() => server?.stop());
afterAll(() => echo.close().closeAllConnections());

const urlOf = (kind: string) => (kind === 'postgres' ? server.url : 'sqlite:copies.db');
const sql = (name: string, kind: string, query: string) => step(name, 'sql', { url: urlOf(kind), query });

/** The nodes that put rows somewhere and read them back. The last is called `name`. */
function through(kind: string, name: string, rows: string) {
  if (kind === 'http')
    return [
      step(name, 'http', {
        method: 'POST',
        url: `http://127.0.0.1:${(echo.address() as AddressInfo).port}`,
        body: `{{ map(${rows}, #) }}`,
      }),
    ];
  if (kind !== 'postgres' && kind !== 'sqlite') {
    const path = `${name}.${kind}`;
    return [
      step(`${name} put`, 'writeFile', { path, value: `{{ ${rows} }}` }),
      step(name, 'readFile', { path }),
    ];
  }
  return [
    // SQLite has no type for a long decimal but text.
    sql(
      `${name} made`,
      kind,
      `create table ${name} (note text, id bigint, amount ${kind === 'sqlite' ? 'text' : 'numeric'})`,
    ),
    step(`${name} put`, 'bulkInsert', { url: urlOf(kind), table: name, row: `{{ ${rows} }}` }),
    sql(name, kind, `select * from ${name}`),
  ];
}

const KINDS = ['csv', 'json', 'xlsx', 'http', 'sqlite', 'postgres'];
const row = fc.record({
  note: fc.string({ unit: fc.constantFrom(...`a ,;"'\n\\=+é😀07`), minLength: 1 }),
  id: fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.integer()).map(String),
  amount: fc.tuple(fc.bigInt(1n, 10n ** 20n), fc.nat(9999)).map(([whole, part]) => `${whole}.${part}1`),
});

test.each(KINDS)('values from %s come back from every other kind of place', async (source) => {
  const rows = fc.sample(row, { seed: KINDS.indexOf(source), numRuns: 40 });
  const given = 'map($trigger.result, {note: #.note, id: jsonNumber(#.id), amount: jsonNumber(#.amount)})';
  const sinks = KINDS.map((kind) => `copy_${source}_${kind}`);
  const nodes = [
    ...through(source, `from_${source}`, given),
    ...KINDS.flatMap((kind, at) => through(kind, sinks[at], `$node["from_${source}"].result`)),
  ];
  const { report } = await engine.run(nodes, {}, { input: rows });
  expect(report.error).toBeFalsy();
  for (const sink of sinks) {
    const back = report.nodes[sink].output.map(({ note, id, amount }) => ({
      note,
      id: `${id}`,
      amount: `${amount}`,
    }));
    expect([sink, back]).toEqual([sink, rows]);
  }
});

test.each(DISPATCHES)(
  'a loop copies JSON nulls and blobs, and names the item that is refused (%s)',
  async (dispatch) => {
    const copy = (kind: string, type: string, values: string, shown: string, row: unknown) =>
      engine.run([
        sql(
          'Make',
          kind,
          `create table ${dispatch}_a (id int, v ${type}); create table ${dispatch}_b (id int unique, v ${type}); insert into ${dispatch}_a values ${values}`,
        ),
        sql('Rows', kind, `select * from ${dispatch}_a`),
        each(resultOf('Rows'), { dispatch, itemKey: 'k{{ $index }}' }, [
          step('Copy', 'bulkInsert', { url: urlOf(kind), table: `${dispatch}_b`, row }),
        ]),
        sql('Back', kind, `select ${shown} as v from ${dispatch}_b order by id`),
      ]);
    const mapped = { id: '{{ $item.id }}', v: '{{ $item.v }}' };
    const json = await copy('postgres', 'jsonb', "(1, 'null'), (2, null)", 'v::text', mapped);
    expect(json.report.output).toEqual([{ v: 'null' }, { v: null }]);
    const blobs = await copy(
      'sqlite',
      '',
      "(1, x'00ff10'), (2, 'AP8Q')",
      'typeof(v)',
      '{{ merge($item, {}) }}',
    );
    expect(blobs.report.output).toEqual([{ v: 'blob' }, { v: 'text' }]);

    const { report } = await engine.run([
      each([3, 4, 2, 5], { dispatch, itemKey: 'k{{ $item }}' }, [
        step('Copy', 'bulkInsert', { url: server.url, table: `${dispatch}_b`, row: { id: '{{ $item }}' } }),
      ]),
    ]);
    expect(report.error).toMatch(/item 2 \(k2\): duplicate key/);
  },
);

test.each([
  ['postgres', 'jsonb', `(1, 'null'), (2, '"123"'), (3, '""'), (4, null)`, 'v::text'],
  ['postgres', 'bytea', `(1, '\\x00ff'), (2, '')`, 'v::text'],
  ['sqlite', 'blob', `(1, x'00ff'), (2, x''), (3, 'AP8=')`, 'quote(v)'],
])('an insert for each row copies the cells of %s, of the type %s', async (kind, type, values, shown) => {
  const [from, to] = [`${type}_from`, `${type}_to`];
  const params = ['{{ $item.id }}', '{{ $item.v }}'];
  const { report } = await engine.run([
    sql(
      'Make',
      kind,
      `create table ${from} (id int, v ${type}); create table ${to} (id int, v ${type}); insert into ${from} values ${values}`,
    ),
    sql('Rows', kind, `select * from ${from}`),
    each(resultOf('Rows'), {}, [
      step('Copy', 'sql', { url: urlOf(kind), query: `insert into ${to} values ($1, $2)`, params }),
    ]),
    sql('Changed', kind, `select id, ${shown} from ${from} except select id, ${shown} from ${to}`),
  ]);
  expect([report.status, report.output]).toEqual(['completed', []]);
});
