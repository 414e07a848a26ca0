import fs from 'node:fs';
import path from 'node:path';
import { joinServer } from '../../src/platform/hosting/embedded';
import { PROJECT, Sandbox, inSandbox, until } from '../support/fanfold';
import { connectionsTo, subscribe } from '../support/mqtt';
import { DISPATCHES, SENDS_AGAIN, each, range, resultOf, send, step } from '../support/pipelines';
import { startMosquitto, startPostgres, startSeaweed } from '../support/services';
import { SqlDriver } from '../support/sql-driver';

describe('on PostgreSQL', () => {
  const url = '{{ $secret.DATABASE_URL }}';
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let sandbox: Sandbox;
  let db: SqlDriver;

  let runs = 0;
  // With an id a run is a new job, which the failed items of the test before do not hold back.
  const run = (nodes: object[]) => sandbox.json('run', sandbox.file(nodes), '--id', `run-${++runs}`);
  const stored = () => db.column('select n from lines order by id');

  beforeAll(async () => {
    server = await startPostgres();
    db = new SqlDriver(server.url);
    sandbox = await Sandbox.open();
    sandbox.env.FANFOLD_SECRET_DATABASE_URL = server.url;
    // Keeps the embedded server up between the commands.
    await sandbox.connect();
  });
  afterAll(async () => {
    await sandbox?.close();
    await db?.close();
    await server?.stop();
  });
  beforeEach(() => db.sql('drop table if exists lines; create table lines (id serial, n integer unique)'));

  test('a loop over a large result commits its rows in order', async () => {
    const report = await run([
      step('Read', 'sql', { url, query: 'select generate_series(0, $1::int) as n', params: [19_999] }),
      each(resultOf('Read'), { concurrency: 8 }, [
        step('Save', 'bulkInsert', { url, table: 'public.lines', row: '{{ $item }}' }),
      ]),
    ]);
    expect(report).toMatchObject({ exit: 0, nodes: { Save: { output: { count: 20_000 } } } });
    expect(await stored()).toEqual(range(20_000));
  });

  test('a retry of the run inserts only the rows that were missing', async () => {
    const save = step('Save', 'bulkInsert', { url, table: 'lines', row: { n: '{{ $index }}' } });
    const first = await run([
      each([{}, { statuses: [400, 200] }, {}], { errorMode: 'continue' }, [save, send()]),
    ]);
    expect([first.exit, await stored()]).toEqual([3, [0, 2]]);
    expect([(await sandbox.json('retry', first.id)).exit, await stored()]).toEqual([0, [0, 2, 1]]);
  });

  test.each(DISPATCHES)('each transaction commits or rolls back whole (%s)', async (dispatch) => {
    const body = [
      step('First', 'sql', { query: 'insert into lines (n) values ($1)', params: ['{{ $item[0] }}'] }),
      step(
        'Rest',
        'forEach',
        { sourceArray: '{{ $item[1:] }}' },
        { body: [step('Save', 'bulkInsert', { table: 'lines', row: { n: '{{ $item }}' } })] },
      ),
      step('Count', 'sql', { query: 'select count(*) from lines' }),
    ];
    const orders = [[1, 2, 3], [4, 5, 1], [6]];
    const policy = { dispatch, errorMode: 'continue', resultMode: 'all' };
    const report = await run([each(orders, policy, [step('Order', 'transaction', { url }, { body })])]);
    expect(report.output).toMatchObject({
      results: [{ Order: [{ count: 3 }] }, { Order: [{ count: 4 }] }],
      errors: [{ index: 1, code: 'SQL', error: expect.stringContaining('Key (n)=(1) already exists') }],
    });
    expect(await stored()).toEqual([1, 2, 3, 6]);
  });
});

test(
  'the sensor example publishes each tag to its own topic, over one connection',
  inSandbox(async (sandbox) => {
    const broker = await startMosquitto();
    try {
      fs.cpSync(path.join(PROJECT, 'examples/sensor-tags'), sandbox.folder, { recursive: true });
      const { site, takenAt, tags } = JSON.parse(sandbox.read('readings.json'));
      const expected = Object.keys(tags).map((tag) => [
        `sensors/${site}/${tag}`,
        JSON.stringify({ ...tags[tag], takenAt }),
      ]);
      const take = await subscribe(broker.url);
      const report = await sandbox.json(
        'run',
        'pipeline.yaml',
        '--input',
        JSON.stringify({ broker: broker.url }),
      );
      expect(report.exit).toBe(0);
      expect((await take(expected.length)).sort()).toEqual(expected.sort());
      expect(connectionsTo(broker)).toBe(1);
    } finally {
      await broker.stop();
    }
  }),
);

describe('two workers that share only Temporal and a bucket', () => {
  let s3: Awaited<ReturnType<typeof startSeaweed>>;
  let cluster: Sandbox;
  let temporal: Awaited<ReturnType<typeof joinServer>>;
  const machines: Sandbox[] = [];

  beforeAll(async () => {
    s3 = await startSeaweed();
    cluster = await Sandbox.open();
    temporal = await joinServer({ home: cluster.home });
  });
  afterEach(() => Promise.all(machines.splice(0).map((opened) => opened.close())));
  afterAll(async () => {
    await temporal?.leave();
    await cluster?.close();
    await s3?.stop();
  });

  /** A home and a root of its own. */
  async function machine() {
    const sandbox = await Sandbox.open();
    machines.push(sandbox);
    Object.assign(sandbox.env, s3.env, {
      TEMPORAL_ADDRESS: temporal.address,
      FANFOLD_STORE: `s3://${s3.bucket}/values`,
    });
    return sandbox;
  }

  test.each(['activity', 'chunk'])(
    'finish a loop of large values when one is killed (%s)',
    async (dispatch) => {
      const [user, first, second] = [await machine(), await machine(), await machine()];
      const { api } = user;
      const items = range(24).map((id) => ({ id, text: String(id).padEnd(100_000, '.'), hang: id === 12 }));
      const policy = { dispatch, concurrency: 2, resultMode: 'all' };
      const file = user.file([each('{{ $trigger.result }}', policy, [send('{{ $item }}', SENDS_AGAIN)])]);

      // The second worker joins once the first is sure to have an item in flight.
      const doomed = await first.worker();
      const run = user.start('run', file, '--input', `@${user.write('input.json', items)}`, '--json');
      await until(() => api.sent().includes(12) || run.child.exitCode !== null);
      await second.worker();
      api.mended = true;
      await doomed.kill();

      const { id, exit } = await run.json();
      expect(exit).toBe(0);
      expect((await user.lines('results', id, 'End Each')).map((entry) => entry.Send)).toEqual(items);
      expect(api.sent().filter((sent) => sent === 12)).toHaveLength(2);
      expect(api.calls.length).toBeLessThanOrEqual(items.length + 4);
      for (const { home } of machines) expect(fs.existsSync(path.join(home, 'store'))).toBe(false);
    },
  );
});
