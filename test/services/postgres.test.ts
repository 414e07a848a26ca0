import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, startPgBouncer, startPostgres } from '../support/services';
import { sqlCases } from '../support/sql-cases';
import { SqlDriver } from '../support/sql-driver';

let server: Awaited<ReturnType<typeof startPostgres>>;
let db: SqlDriver;

beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());
beforeEach(async () => {
  db = new SqlDriver(server.url);
  await db.sql('drop schema public cascade; create schema public');
});
afterEach(() => db.close());

sqlCases({
  db: () => db,
  schema: 'public',
  listTables: "select tablename from pg_tables where schemaname = 'public'",
  bytes: ['bytea', "'\\x0102ff'"],
});

async function failureAt(url: string, allowedHosts?: string[]) {
  const other = new SqlDriver(url, undefined, allowedHosts);
  const failure = await other.sql('select 1').catch((error) => error);
  await other.close();
  return failure;
}

test.each([
  ['true', true],
  ['12.50::numeric', 12.5],
  ['12345678901234567890::numeric', { digits: '12345678901234567890' }],
  ['12345678901234.5678 union all select 0 limit 1', { digits: '12345678901234.5678' }],
  ["'NaN'::float8", 'NaN'],
  [`'{"id": 9007199254740993}'::jsonb`, { id: { digits: '9007199254740993' } }],
  [
    'array[[1, null], [9007199254740993, 4]]',
    [
      [1, null],
      [{ digits: '9007199254740993' }, 4],
    ],
  ],
  ["array['a,b', 'NULL']", ['a,b', 'NULL']],
  ["array['2026-01-01'::date]", ['2026-01-01']],
  ["'2026-01-01 12:00+02'::timestamptz", '2026-01-01 10:00:00+00'],
  ["interval '90 minutes'", '01:30:00'],
  ["$body$ $1; ' $$ $body$ /* /* $1 */ ; */", " $1; ' $$ "],
  ["E'\\'; $1'", "'; $1"],
  [`'{"a": 1}'::jsonb ? 'a'`, true],
])('reads %s', async (expression, value) => {
  expect(await db.column(`select ${expression}`)).toEqual([value]);
});

test('a table that is copied with sql and bulkInsert is the same', async () => {
  const samples = {
    bytea: ["'\\x00ff5c'", "''"],
    jsonb: [`'"123"'`, "'123'", `'{"a": [1, "b"]}'`, "'[]'", `'"null"'`, "'null'"],
    json: [`'"text"'`, "'[1,2]'", "'null'", `'""'`, "'[0.12345678901234567890123]'"],
    'text[]': [`array['a,b', 'NULL', null, '', 'q"\\', '{x}']`, "'{}'"],
    'int8[]': ['array[[1, null], [9007199254740993, 4]]'],
    'bytea[]': ["array['\\x01'::bytea, null]"],
    'jsonb[]': [`array['[1]', '"a"', '{"b": null}']::jsonb[]`],
    'numeric[]': ['array[0.123456789012345678901, 1.5]'],
    'bool[]': ['array[true, false]'],
    'timestamptz[]': ["array['2026-01-01 12:00:00.123456+02'::timestamptz]"],
    'mood[]': ["'{calm}'"],
    'numeric(30, 8)': ['12345678901234.5678', '0.00000012', "'NaN'", '19.90'],
    int8: ['9223372036854775807'],
    float8: ['1e-300', "'-Infinity'", '0.1'],
    float4: ['0.1'],
    bool: ['false'],
    text: ["''", "'\\x01'", "'123'"],
    uuid: ['gen_random_uuid()'],
    date: ["'infinity'", "'2026-02-28'"],
    timestamp: ["'2026-01-01 12:00:00.123456'"],
    timetz: ["'07:05+01'"],
    interval: ["'1 month -2 days 3 seconds'"],
    money: ['12.34'],
    inet: ["'10.0.0.0/8'"],
    int4range: ["'[1,5)'"],
    point: ["'(1,2)'"],
    mood: ["'calm'"],
    document: [`'"123"'`],
    tags: ["array['a b']"],
  };
  const columns = Object.keys(samples).map((type, at) => `c${at} ${type}`);
  await db.sql(`create type mood as enum ('calm'); create domain document as jsonb; create domain tags as text[];
    create table source (id serial, ${columns}); create table "Copy" (like source)`);
  for (let row = 0; row < 7; row++)
    await db.sql(
      `insert into source values (default, ${Object.values(samples).map((each) => each[row] ?? 'null')})`,
    );

  await db.insert('public.Copy', await db.sql('select * from source'));
  const asText = (table: string) =>
    db.sql(`select ${columns.map((_, at) => `c${at}::text`)} from ${table} order by id`);
  expect(await asText('"Copy"')).toEqual(await asText('source'));
  await expect(db.insert('Copy', [{ c0: 'no base64' }])).rejects.toThrow('"c0" is bytea');
});

test('a server that has become read-only is transient, and all its connections are replaced', async () => {
  await Promise.all(
    [1, 2, 3].map(() => db.sql('set default_transaction_read_only = on; select pg_sleep(0.3)')),
  );
  await expect(db.sql('insert into lines values (1)')).rejects.toMatchObject({
    transient: true,
    noEffect: true,
  });
  await db.sql('insert into lines values (1)');
});

test('behind PgBouncer a batch commits once, and only its want of connections is transient', async () => {
  const bouncer = await startPgBouncer(server, 1);
  const pooled = new SqlDriver(bouncer.url);
  try {
    const wrongPassword = bouncer.url.replace(server.password, 'wrong');
    expect(await failureAt(wrongPassword)).toMatchObject({ code: 'SQL', transient: false });
    for (let attempt = 0; attempt < 2; attempt++)
      await pooled.insert('lines', [{ n: 1 }], { idempotencyKey: 'same' });
    expect(await pooled.column('select n from lines')).toEqual([1]);
    expect(await failureAt(bouncer.url)).toMatchObject({
      message: expect.stringContaining('no more connections'),
      code: 'CONNECTION',
      transient: true,
      noEffect: true,
    });
  } finally {
    await pooled.close();
    await bouncer.stop();
  }
});

test('a timeout cancels its statement through PgBouncer', async () => {
  const bouncer = await startPgBouncer(server, 10);
  const pooled = new SqlDriver(bouncer.url);
  const sleepers = async () =>
    (await db.sql("select from pg_stat_activity where wait_event = 'PgSleep'")).length;
  try {
    const timeout = new AbortController();
    const inserts = Promise.allSettled(
      [1, 2, 3].map((n) =>
        pooled.sql('insert into lines select $1 from pg_sleep(5)', [n], { signal: timeout.signal }),
      ),
    );
    while ((await sleepers()) < 3) await sleep(20);
    timeout.abort();
    await inserts;
    while (await sleepers()) await sleep(20);
    expect(await pooled.column('select n from lines where n <> all($1)', [[0]])).toEqual([]);
  } finally {
    await pooled.close();
    await bouncer.stop();
  }
});

test('a connection that is stuck is not used again', async () => {
  await expect(db.sql('copy lines from stdin')).rejects.toMatchObject({ code: 'SQL' });
  expect(await db.column('select 1', [], { signal: AbortSignal.timeout(20_000) })).toEqual([1]);
});

test('a param goes in as its type asks', async () => {
  const script = `create domain labels as text[]; create table t (tags labels, doc jsonb, grid int[], day date, note text);
    insert into t values ($1, $5, $2, $3, $6); select tags::text[], doc, grid, day, note from t where 2 = any($4)`;
  const tags = ['a,b', 'q"\\', null, 'NULL'];
  await expect(db.sql('select $1 from nowhere', [[1]])).rejects.toThrow('nowhere');
  expect(await db.sql(script, [tags, [[1], [2]], '', [1, 2], tags, ''])).toEqual([
    { tags, doc: tags, grid: [[1], [2]], day: null, note: '' },
  ]);
});

test('bulkInsert fills an identity column if its rows have it', async () => {
  await db.sql('create table t (id int generated always as identity primary key, name text unique)');
  await db.insert('t', [{ id: 7, name: 'a' }, { name: 'b' }]);
  const shared = { url: db.url, table: 't', onConflict: { columns: ['name'], do: 'update' } };
  await db.commit(shared, () => [[{ row: { id: 8, name: 'a' } }]]);
  expect(await db.column('select id from t order by name')).toEqual([7, 1]);
});

test('serializable transactions commit once, and conflict only over what they share', async () => {
  await db.transaction(async () => {});
  let begun = 0;
  const add = (n: number) =>
    db.transaction(
      async (inside) => {
        expect(await db.column('show transaction_isolation', [], inside)).toEqual(['serializable']);
        for (begun++; begun < 2;) await sleep(5);
        await db.sql('insert into lines values ($1)', [n], inside);
      },
      { key: `key ${n}`, isolation: 'serializable' },
    );
  await Promise.all([add(1), add(2)]);
  await add(1);
  expect(await db.column('select n from lines order by n')).toEqual([1, 2]);
});

test('the body of a function is part of its statement', async () => {
  const query = `create function two() returns int begin atomic select 1; select case when true then 2 end; end;
    select two()`;
  expect(await db.column(query)).toEqual([2]);
});

test('a cancelled statement stops on the server', async () => {
  const signal = AbortSignal.timeout(300);
  await expect(db.sql('select pg_sleep(600)', [], { signal })).rejects.toThrow(/timeout/);
  while ((await db.sql("select from pg_stat_activity where wait_event = 'PgSleep'")).length) await sleep(20);
});

test('a deadlock is transient', async () => {
  await db.sql('insert into lines values (1), (2)');
  let holding = 0;
  const lockBoth = (first: number) =>
    db.transaction(async (inside) => {
      const lock = (n: number) => db.sql('select from lines where n = $1 for update', [n], inside);
      await lock(first);
      for (holding++; holding < 2;) await sleep(5);
      await lock(3 - first);
    });
  const outcomes = await Promise.allSettled([lockBoth(1), lockBoth(2)]);
  expect(outcomes.filter(({ status }) => status === 'rejected')).toMatchObject([
    { reason: { code: 'SQL', transient: true } },
  ]);
});

test('lost connections, idle or in use, are transient and are replaced', async () => {
  const lost = { code: 'CONNECTION', transient: true };
  await expect(db.sql('select pg_terminate_backend(pg_backend_pid())')).rejects.toMatchObject(lost);
  const losing = db.transaction(async (inside) => {
    await db.sql('insert into lines values (1)', [], inside);
    await db.sql('select 1');
    await db.withAnotherWorker((other) =>
      other.sql(`select pg_terminate_backend(pid, 5000) from pg_stat_activity
        where application_name = 'fanfold' and pid <> pg_backend_pid()`),
    );
  });
  await expect(losing).rejects.toMatchObject(lost);
  expect(await db.sql('select n from lines')).toEqual([]);
});

test('a url that does not work is explained without its password', async () => {
  const at = `127.0.0.1:${server.port}`;
  const failures = [
    await failureAt(`postgres://fanfold:hunter2@127.0.0.1:${await freePort()}/postgres`),
    await failureAt(`postgres://fanfold:hunter2@${at}/postgres`),
    await failureAt(`postgres://fanfold:hunter2/x#@${at}/postgres`),
    await failureAt(`postgres://fanfold:hunter2@${at}/postgres`, ['127.0.0.1:1']),
    await failureAt(`postgres://fanfold:hunter2@localhost:${server.port}/postgres?host=127.0.0.1`, [
      'localhost',
    ]),
  ];
  expect(failures.map(({ code, transient }) => [code, transient])).toEqual([
    ['CONNECTION', true],
    ['SQL', false],
    ['SQL', false],
    ['HOST_NOT_ALLOWED', false],
    ['HOST_NOT_ALLOWED', false],
  ]);
  expect(failures.map(({ message }) => message).join()).not.toContain('hunter2');
});
