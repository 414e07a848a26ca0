import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http2 from 'node:http2';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { promisify } from 'node:util';
import { connect, type Client, type Run } from '../../src';
import { findTemporal } from '../../src/platform/hosting/embedded/binary';
import { freePorts } from '../../src/platform/hosting/embedded/command';
import { PROJECT, Sandbox, inSandbox, until, type Command } from '../support/fanfold';
import { DISPATCHES, all, constant, each, range, resultOf, send, step } from '../support/pipelines';

const SECRET = 'open sesame/42';
const PLAIN = [constant('Hello', 'world')];
const QUICK_SERVER = [
  'history.timerProcessorMaxTimeShift="10ms"',
  // A deletion waits for these, which are 30 s by default.
  'history.transferProcessorUpdateAckInterval="200ms"',
  'history.visibilityProcessorUpdateAckInterval="200ms"',
];

let binary: string;
let server: ChildProcess;
let address: string;
let sandbox: Sandbox;
let worker: Command;
let client: Client;
let health: string;
let metrics: string;

async function temporal(...args: string[]) {
  return (await promisify(execFile)(binary, [...args, '--address', address])).stdout;
}

/** The command, with some variables changed. */
function startWith(env: NodeJS.ProcessEnv, ...args: string[]) {
  const usual = { ...sandbox.env };
  Object.assign(sandbox.env, env);
  const command = sandbox.start(...args);
  for (const name in env) sandbox.env[name] = usual[name];
  return command;
}

/** An SDK client, made with some variables changed. */
async function connectWith(env: NodeJS.ProcessEnv, options: object) {
  const replaced = jest.replaceProperty(process, 'env', { ...process.env, ...env });
  return connect({ home: sandbox.home, notify() {}, ...options }).finally(() => replaced.restore());
}

const start = (nodes: object[], more?: object, options?: object) =>
  client.start(sandbox.pipeline(nodes, more), options);

// A cluster as someone else might have set it up: it has none of Fanfold's search attributes.
beforeAll(async () => {
  binary = await findTemporal();
  const ports = await freePorts();
  [address, health, metrics] = [ports.grpc, ports.ui, ports.http].map((port) => `127.0.0.1:${port}`);
  const quick = QUICK_SERVER.flatMap((setting) => ['--dynamic-config-value', setting]);
  const listening = ['--headless', '--ip', '127.0.0.1', '--port', `${ports.grpc}`];
  server = spawn(binary, ['server', 'start-dev', ...listening, ...quick], { stdio: 'ignore' });
  sandbox = await Sandbox.open();
  Object.assign(sandbox.env, { TEMPORAL_ADDRESS: address, FANFOLD_SECRET_TOKEN: SECRET });
  await until(async () => (client = await sandbox.connect().catch(() => client)), 'the server');
  worker = await sandbox.worker(
    ...['--health', `${ports.ui}`, '--metrics', metrics, '--allow-host', new URL(sandbox.api.url).host],
  );
});

afterAll(async () => {
  server.kill('SIGKILL');
  await sandbox.close();
});

describe('a cluster', () => {
  test('lists runs by pipeline and status without search attributes', async () => {
    const good = await start(PLAIN, { name: 'listed' });
    const bad = await start([step('Fail', 'fail', { message: 'no' })], { name: 'listed' });
    await Promise.all([good.result(), bad.result()]);
    const ids = async (filter: object) => (await client.runs(filter)).map(({ id }) => id).sort();
    await until(async () => (await ids({ pipeline: 'listed', status: 'failed' })).length);
    await until(async () => (await ids({ pipeline: 'listed', status: 'completed' })).length);
    expect(await ids({ pipeline: 'listed' })).toEqual([good.id, bad.id].sort());
    expect(await ids({ pipeline: 'listed', status: 'failed' })).toEqual([bad.id]);
  });

  test("runs what Temporal's own command starts", async () => {
    const input = { pipeline: sandbox.pipeline([constant('Echo', '{{ $trigger.result }}')]), input: [7] };
    const flags = ['--type', 'runPipeline', '--task-queue', 'fanfold', '--workflow-id', 'by-hand'];
    await temporal('workflow', 'start', ...flags, '--input', JSON.stringify(input));
    expect(await (await client.run('by-hand')).result()).toMatchObject({ status: 'completed', output: [7] });
  });

  test('says when no worker polls', async () => {
    const command = startWith({ FANFOLD_TASK_QUEUE: 'idle' }, 'run', sandbox.file(PLAIN), '--detach');
    const { stdout, stderr } = await command.exited;
    expect(stderr).toContain('No worker is polling the task queue "idle"');
    expect(await (await client.run(stdout.trim())).report()).toMatchObject({
      status: 'running',
      noWorker: true,
    });
    await temporal('workflow', 'terminate', '--workflow-id', stdout.trim());
  });

  test.each(['runs', 'worker'])('%s says in one line why it cannot be used', async (command) => {
    const closed = `127.0.0.1:${(await freePorts()).grpc}`;
    const [unreachable, unknown] = await Promise.all([
      startWith({ TEMPORAL_ADDRESS: closed }, command).exited,
      startWith({ TEMPORAL_NAMESPACE: 'shpo' }, command).exited,
    ]);
    expect([unreachable.status, unknown.status]).toEqual([2, 2]);
    expect(unreachable.stderr).toMatch(/^Cannot reach Temporal at .*ECONNREFUSED.*\n$/);
    expect(unknown.stderr).toMatch(/^Temporal at .* has no namespace "shpo".*\n$/);
  });
});

describe('TLS and API keys', () => {
  const authorizations = new Set<unknown>();
  let proxy: http2.Http2SecureServer;
  let upstream: http2.ClientHttp2Session;
  let settings: NodeJS.ProcessEnv;

  // It demands a client certificate and a key, and passes calls on to the server.
  beforeAll(async () => {
    const [cert, key] = ['cert.pem', 'key.pem'].map((name) => path.join(sandbox.folder, name));
    await promisify(execFile)('openssl', [
      ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=temporal.test'.split(' '),
      ...['-addext', 'subjectAltName=DNS:temporal.test', '-addext', 'basicConstraints=CA:FALSE'],
      ...['-out', cert, '-keyout', key],
    ]);
    const pair = { cert: fs.readFileSync(cert), key: fs.readFileSync(key) };
    upstream = http2.connect(`http://${address}`).on('error', () => {});
    proxy = http2.createSecureServer({ ...pair, ca: pair.cert, requestCert: true });
    proxy.on('stream', (stream: http2.ServerHttp2Stream, headers) => {
      stream.on('error', () => {});
      authorizations.add(headers.authorization);
      if (headers.authorization !== 'Bearer right-key') {
        const refusal = { 'content-type': 'application/grpc', 'grpc-status': 16, 'grpc-message': 'bad key' };
        return stream.respond(refusal, { endStream: true });
      }
      if (upstream.destroyed) return stream.close();
      const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => {});
      let trailers = {};
      call.on('trailers', (sent) => (trailers = sent));
      call.on('response', (response) => {
        if (stream.destroyed) return;
        if ('grpc-status' in response) return stream.respond(response, { endStream: true });
        stream.respond(response, { waitForTrailers: true });
        call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
      });
      stream.on('close', () => call.close(http2.constants.NGHTTP2_CANCEL)).pipe(call);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    settings = {
      TEMPORAL_ADDRESS: `127.0.0.1:${(proxy.address() as AddressInfo).port}`,
      TEMPORAL_API_KEY: 'right-key',
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: cert,
      TEMPORAL_TLS_CLIENT_CERT_PATH: cert,
      TEMPORAL_TLS_CLIENT_KEY_PATH: key,
    };
  });

  afterAll(() => {
    upstream.destroy();
    proxy.close();
  });

  const connectThrough = (env: NodeJS.ProcessEnv) => connectWith({ ...settings, ...env }, {});

  test("the same variables serve a worker, a client and Temporal's own command", async () => {
    const env = { ...settings, TEMPORAL_TLS: 'TRUE', FANFOLD_TASK_QUEUE: 'secure' };
    const secureWorker = startWith(env, 'worker');
    const report = await startWith(env, 'run', sandbox.file(PLAIN), '--json').json();
    expect(report).toMatchObject({ status: 'completed', output: 'world' });
    const describe = ['workflow', 'describe', '--workflow-id', report.id];
    const { stdout } = await promisify(execFile)(binary, describe, { env: { ...process.env, ...env } });
    expect(stdout).toContain('COMPLETED');
    expect([...authorizations]).toEqual(['Bearer right-key']);
    expect((await secureWorker.kill()).stderr).not.toContain('right-key');
  });

  test('an empty variable counts as unset', async () => {
    const secure = await connectThrough({ TEMPORAL_TLS: '', TEMPORAL_NAMESPACE: '' });
    expect(await secure.runs({ limit: 1 }).finally(() => secure.close())).toHaveLength(1);
  });

  test.each([
    [{ TEMPORAL_API_KEY: 'wrong-key' }, /refuses access .*bad key.*TEMPORAL_API_KEY/],
    [{ TEMPORAL_TLS_SERVER_CA_CERT_PATH: '' }, /self.signed certificate/],
    [{ TEMPORAL_TLS_SERVER_NAME: 'other.test' }, /does not match certificate/],
    [{ TEMPORAL_TLS_CLIENT_KEY_PATH: '' }, /certificate and its key/],
    [{ TEMPORAL_TLS_CLIENT_CERT_PATH: '/nowhere/cert.pem' }, /\/nowhere\/cert\.pem/],
    [{ TEMPORAL_TLS: 'yes' }, /must be true or false/],
  ])('names what is wrong with %j', async (env, message) => {
    await expect(connectThrough(env)).rejects.toThrow(message);
  });
});

describe('a worker', () => {
  test('counts the items of every dispatch in one series for each status', async () => {
    const body = [step('Check', 'fail', { message: 'odd' }, { when: '{{ $item == 1 }}' })];
    const loop = (dispatch: string) =>
      each(range(3), { dispatch, errorMode: 'continue' }, body, { name: 'Counted' });
    await Promise.all(DISPATCHES.map(async (dispatch) => (await start([loop(dispatch)])).result()));
    const lines = (await (await fetch(`http://${metrics}/metrics`)).text()).split('\n');
    expect(lines.filter((line) => line.includes('loop="Counted"')).sort()).toEqual([
      expect.stringMatching(/^fanfold_items_total\{.*status="completed".*\} 6$/),
      expect.stringMatching(/^fanfold_items_total\{.*status="failed".*\} 3$/),
    ]);
  });

  test('calls only the allowed hosts', async () => {
    const other = `http://${health}/health`;
    const report = await (await start([send({}), step('Other', 'http', { url: other })])).result();
    expect(report.nodes.Send.status).toBe('completed');
    expect(report.nodes.Other.error).toContain(`${health} is not among this worker's allowed hosts`);
  });

  test('logs JSON Lines, without secrets', async () => {
    const url = '{{ $vars.api }}/{{ $secret.TOKEN }}';
    const call = step('Call', 'http', {
      method: 'POST',
      url,
      body: { statuses: [500], key: '{{ $secret.TOKEN }}' },
    });
    const retry = { errorMode: 'continueWithRetry', itemRetryConfig: { maxAttempts: 2, initialDelayMs: 1 } };
    const body = [step('Say', 'log', { message: 'at {{ $item }}' }), call];
    const runs = await Promise.all(
      DISPATCHES.map((dispatch) => start([each(['x'], { dispatch, ...retry }, body)])),
    );
    await Promise.all(runs.map((run) => run.result()));
    expect(sandbox.api.sent('key')).toContain(SECRET);
    const lines = worker.stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines).toContainEqual(expect.objectContaining({ level: 'info', msg: 'at x', node: 'Say' }));
    expect(worker.stderr).not.toMatch(/sesame|taskToken/);
  });

  test.each([
    ['--health', () => 'localhost', /Cannot serve health checks at "localhost": give a port/],
    ['--metrics', () => metrics, /Cannot serve metrics at .* in use/],
  ])('refuses an address for %s that it cannot use', async (flag, given, message) => {
    const { status, stderr } = await sandbox.fanfold('worker', flag, given());
    expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
  });

  test('that fails to start leaves no connection open', async () => {
    // Temporal's runtime shuts down with its last connection, and only then can it be installed again.
    const script = `require(${JSON.stringify(PROJECT)}).createWorker({ health: '${health}' }).catch((error) => {
      require('@temporalio/worker').Runtime.install({});
      console.log(error.message);
    })`;
    const { stdout } = await promisify(execFile)(process.execPath, ['-e', script], {
      cwd: PROJECT,
      env: sandbox.env,
      timeout: 60_000,
    });
    expect(stdout).toMatch(/Cannot serve health checks at .* in use/);
  });
});

describe('schedules', () => {
  test('start runs that can be shown, until they are deleted', async () => {
    const file = sandbox.file([constant('Echo', '{{ $trigger.result }}')], { name: 'Tick tock' });
    const created = await sandbox.json('schedule', 'create', file, '--cron', '@every 1s', '--input', '5');
    expect(created).toMatchObject({ id: 'tick-tock', pipeline: 'Tick tock', cron: '@every 1s', exit: 0 });
    await expect(client.schedules.create(sandbox.pipeline(PLAIN), created)).rejects.toThrow('already');
    const finished = () => client.runs({ pipeline: 'Tick tock', status: 'completed' });
    await until(async () => (await finished()).length && (await client.schedules.list()).length);
    const [{ id }] = await finished();
    expect(id).toMatch(/^tick-tock-\d{4}-.*:\d\dZ$/);

    const [shown, listed] = await Promise.all([
      sandbox.json('show', id),
      sandbox.fanfold('schedule', 'list'),
    ]);
    expect(shown).toMatchObject({ id, status: 'completed', output: 5 });
    expect(listed.stdout).toMatch(/tick-tock +Tick tock +@every 1s/);
    expect((await sandbox.fanfold('schedule', 'delete', 'tick-tock')).status).toBe(0);
    await expect(client.schedules.delete('tick-tock')).rejects.toThrow('There is no schedule "tick-tock"');
  });

  test.each([
    [{ cron: 'daily' }, 'has 1 field'],
    [{ cron: '61 * * * *' }, '"61" for the minute'],
    [{ cron: '0 */5 * * * *' }, 'six fields'],
    [{ cron: '0 0 30 2 *' }, 'names no time'],
    [{ cron: '@daily', timezone: 'Europe/Berln' }, 'unknown time zone'],
    [{ cron: '@daily', id: 'a/b' }, 'no slash'],
  ])('refuse %j', async (options, message) => {
    const id = 'refused';
    await expect(client.schedules.create(sandbox.pipeline(PLAIN), { id, ...options })).rejects.toThrow(
      message,
    );
    await expect(client.schedules.delete(id)).rejects.toThrow('There is no schedule');
  });
});

describe('prune', () => {
  const store = () => path.join(sandbox.home, 'store');
  const pages = () =>
    (fs.readdirSync(store(), { recursive: true }) as string[])
      .filter((name) => /[0-9a-f]{64}$/.test(name))
      .map((name) => path.join(store(), name));
  const isStored = (text: string) => pages().some((page) => fs.readFileSync(page, 'utf8').includes(text));
  /** Too large to travel through Temporal. */
  const large = (word: string) => `${word} `.repeat(60_000 / word.length);

  function orphan(text: string) {
    const key = createHash('sha256').update(text).digest('hex');
    fs.mkdirSync(path.join(store(), key.slice(0, 2)), { recursive: true });
    fs.writeFileSync(path.join(store(), key.slice(0, 2), key), text);
  }

  async function deleteRun({ id }: Run) {
    await temporal('workflow', 'delete', '--workflow-id', id);
    await until(async () => !(await client.run(id).catch(() => undefined)));
  }

  /** So that nothing is kept merely for being new. */
  function age() {
    for (const page of pages()) fs.utimesSync(page, 0, 0);
  }

  async function readAll(run: Run) {
    const { nodes } = await run.report();
    return [nodes, await all(run.items('Send')), await all(run.results('Gather')), await all(run.watch())];
  }

  const gathering = (dispatch: string) => [
    each('{{ $trigger.result }}', { dispatch, errorMode: 'continue', concurrency: 2, resultMode: 'all' }, [
      send(),
      step('Gather', 'buildArray', { value: resultOf('Send') }),
    ]),
    constant('Lengths', '{{ map($node["Gather"].result, len(#.text)) }}'),
  ];
  const rows = (word: string, last: object) =>
    range(6).map((id) => ({ id, text: large(`${word}${id}`), ...(id === 5 && last) }));
  const startEach = (word: string, last: object) =>
    Promise.all(
      DISPATCHES.map((dispatch) =>
        start(
          gathering(dispatch),
          { settings: { historyDetail: 'full' } },
          { input: rows(word + dispatch, last) },
        ),
      ),
    );

  beforeEach(() => void (sandbox.api.mended = false));

  test("deletes orphans and a deleted run's pages, once they are old", async () => {
    const run = await start([constant('Echo', '{{ $trigger.result }}')], {}, { input: large('doomed') });
    await run.result();
    await deleteRun(run);
    orphan('old orphan');
    age();
    orphan('new orphan');

    const counted = await client.prune({ dryRun: true });
    expect(['doomed', 'old orphan'].map(isStored)).toEqual([true, true]);
    expect(await sandbox.json('prune')).toEqual({ ...counted, exit: 0 });
    expect(['doomed', 'old orphan', 'new orphan'].map(isStored)).toEqual([false, false, true]);
  });

  test('keeps what ended runs need, and a retry whose first run is gone', async () => {
    const runs = await startEach('ended', { statuses: [400] });
    await Promise.all(runs.map((run) => run.result()));
    const before = await Promise.all(runs.map(readAll));
    age();
    await client.prune();
    // A new client has no page in its cache.
    const reader = await connectWith({}, { address });
    expect(await Promise.all(runs.map(async ({ id }) => readAll(await reader.run(id))))).toEqual(before);
    await reader.close();

    sandbox.api.mended = true;
    const retry = await runs[2].retry();
    expect((await retry.result()).output).toHaveLength(6);
    await deleteRun(runs[2]);
    age();
    await client.prune();
    const items = await sandbox.lines('items', retry.id, 'Send');
    expect(items.map(({ output }) => output.text)).toEqual(rows('endedchunk', {}).map(({ text }) => text));
  });

  test('keeps what running runs, schedules and buffers need', async () => {
    const buffer = [step('Hold', 'buffer', { value: '{{ $trigger.result }}', maxCount: 2 })];
    const held = await start(buffer, { name: 'holding' }, { input: large('buffered') });
    await held.result();
    await deleteRun(held);
    await client.schedules.create(sandbox.pipeline(PLAIN), { cron: '@yearly', input: large('scheduled') });
    const runs = await startEach('running', { hang: true });
    await until(() => sandbox.api.sent('hang').filter(Boolean).length === runs.length);
    await until(async () => (await client.schedules.list()).some(({ cron }) => cron === '@yearly'));

    age();
    const stored = pages();
    await client.prune({ olderThanMs: 0 });
    expect(pages().length).toBeLessThan(stored.length);
    expect(['buffered', 'scheduled'].map(isStored)).toEqual([true, true]);
    sandbox.api.release();
    await Promise.all(runs.map((run) => run.result()));
    for (const { id } of runs) {
      const reader = await connectWith({}, { address });
      const [nodes, items, gathered] = await readAll(await reader.run(id)).finally(() => reader.close());
      expect(nodes).toMatchObject({ Lengths: { status: 'completed' } });
      expect([items, gathered]).toMatchObject([{ length: 6 }, { length: 6 }]);
    }
    const flushed = await (await start(buffer, { name: 'holding' }, { input: 'second' })).result();
    expect(flushed.output).toEqual([large('buffered'), 'second']);
  });

  test('leaves alone a store that another namespace uses, unless told otherwise', async () => {
    const env = { ...process.env, TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: 'other' };
    const PATH = `${path.dirname(binary)}${path.delimiter}${process.env.PATH}`;
    await promisify(execFile)('sh', [path.join(PROJECT, 'deploy/temporal/namespace.sh')], {
      env: { ...env, PATH },
    });
    const other = await connectWith({}, { address, namespace: 'other' });
    try {
      age();
      const stored = pages();
      await expect(other.prune()).rejects.toThrow('has been used by the namespace "default"');
      expect(pages()).toEqual(stored);
      await other.prune({ takeOver: true });
      expect(pages()).toEqual([]);
    } finally {
      await other.close();
    }
  });
});

// Last, since it ends the worker.
test('a worker is healthy until SIGTERM, and then finishes its items', async () => {
  const status = async () => (await fetch(`http://${health}/health`)).status;
  expect(await status()).toBe(200);
  sandbox.api.mended = false;
  await start([each([{ id: 'last', hang: true }], {}, [send()])]);
  await until(() => sandbox.api.sent().includes('last'));
  const exited = worker.kill('SIGTERM');
  await until(async () => (await status()) === 503);
  sandbox.api.release();
  expect((await exited).status).toBe(0);
});

test(
  'dev does the work of detached runs',
  inSandbox(async (own) => {
    const dev = own.start('dev', '--port', '0');
    await until(() => dev.stdout.includes('Temporal: ') || dev.child.exitCode !== null);
    const { stdout } = await own.fanfold('run', own.file(PLAIN), '--detach');
    const embedded = await own.connect();
    expect(await (await embedded.run(stdout.trim())).result()).toMatchObject({ output: 'world' });
    expect(await embedded.prune()).toMatchObject({ deleted: 0 });
    expect((await dev.kill('SIGINT')).status).toBe(0);
  }),
);
