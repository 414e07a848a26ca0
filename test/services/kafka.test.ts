import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { freePort } from '../support/services';
import { codes, mark, range, run, task, workflow } from '../unit/dataflow/driver';

// librdkafka's mock cluster speaks Kafka's wire protocol, and kcat is a client of its own to read back with.

let cluster: ChildProcess;
let broker: string;

beforeAll(async () => {
  const args = `-b 127.0.0.1:${await freePort()} -X test.mock.num.brokers=1 -C -t keepalive -d mock`;
  cluster = spawn('kcat', args.split(' '), { stdio: ['ignore', 'ignore', 'pipe'] });
  broker = await new Promise((resolve, reject) => {
    let log = '';
    cluster.on('error', reject).on('exit', () => reject(new Error(`kcat ended: ${log}`)));
    cluster.stderr!.on('data', (text) => {
      const found = /replaced with (127\.0\.0\.1:\d+)\s/.exec((log = (log + text).slice(-10_000)));
      if (found) resolve(found[1]);
    });
  });
});
afterAll(async () => {
  if (cluster.kill('SIGKILL')) await once(cluster, 'close');
});

function consume(topic: string) {
  const lines = execFileSync('kcat', ['-b', broker, '-C', '-t', topic, '-o', 'beginning', '-e', '-q', '-J'], {
    encoding: 'utf8',
  });
  return lines.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
}

const publish = (input: object, more = {}, options = {}) =>
  run(workflow([mark('before'), task('t', 'publish_kafka', { connector: 'bus', ...input }, more)]), {
    connectors: { bus: { brokers: [broker] } },
    message: { payload: 'é', data: { id: 7 } },
    ...options,
  });

test('the value is by default the whole message, as it is then', async () => {
  const { status, message } = await publish({ topic: 'whole' });
  const [{ key, payload, headers }, ...more] = consume('whole');
  expect([status, key, more, headers[0]]).toEqual(['completed', null, [], 'idempotency-key']);
  expect(JSON.parse(payload)).toMatchObject({
    id: message.id,
    payload: 'é',
    context: { data: { id: 7, before: true } },
    audit_trail: [{ task_id: 'before' }],
  });
});

test('a fan-out publishes a record for each element, with its key and value', async () => {
  const input = {
    topic: { cat: ['each-', { var: 'data.id' }] },
    key_logic: { var: 'temp_data.n' },
    value: { n: { var: 'temp_data.n' } },
  };
  await publish(input, { for_each: { over: range(20), as: 'n', max_concurrency: 4 } });
  const records = consume('each-7').sort((a, b) => a.key - b.key);
  expect(records.map(({ key, payload }) => [key, payload])).toEqual(
    range(20).map((n) => [`${n}`, `{"n":${n}}`]),
  );
});

test('a broker that is down is an IO_ERROR, after the retries', async () => {
  const { errors, trace } = await publish(
    { topic: 'nowhere' },
    { continue_on_error: true },
    { connectors: { bus: { brokers: [`127.0.0.1:${await freePort()}`] } }, trace: 'timings' },
  );
  expect(errors).toMatchObject([{ code: 'IO_ERROR', message: expect.stringContaining('ECONNREFUSED') }]);
  expect(Date.parse(trace.steps[1].started_at) - Date.parse(trace.steps[0].started_at)).toBeGreaterThan(3000);
});

test("the worker's allowed hosts hold for brokers", async () => {
  expect(codes(await publish({ topic: 'barred' }, {}, { allowedHosts: ['bus.invalid'] }))[0]).toBe(
    'HOST_NOT_ALLOWED',
  );
});
