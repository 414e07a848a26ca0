import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { Client as TemporalClient, Connection } from '@temporalio/client';
import { temporal as proto } from '@temporalio/proto';
import { Api } from '../support/api';
import { PROJECT, Sandbox, inSandbox, until } from '../support/fanfold';
import { map, mark, range, task, workflow } from '../unit/dataflow/driver';

const EXAMPLE = path.join(PROJECT, 'examples/dataflow');
const HANDLERS = `module.exports.handlers = {
  count: (ctx) => ctx.set('data.count', (ctx.get('data.count') ?? 0) + 1),
  async post(ctx, { url }) {
    const body = JSON.stringify(ctx.get('temp_data.p'));
    const headers = { 'idempotency-key': ctx.idempotencyKey };
    ctx.set('temp_data.out', await (await fetch(url, { method: 'POST', body, headers, signal: ctx.signal })).json());
  },
};`;

const forEach = (max_concurrency: number) => ({
  for_each: {
    over: { var: 'data.items' },
    as: 'p',
    max_concurrency,
    collect: 'temp_data.out',
    into: 'data.all',
  },
});
const send = (body: unknown, more = {}) =>
  task('send', 'http_call', { connector: 'api', method: 'POST', body, output: 'temp_data.out' }, more);

describe('with a worker', () => {
  let sandbox: Sandbox;
  let client: Awaited<ReturnType<Sandbox['connect']>>;
  let temporal: TemporalClient;
  const apis: Api[] = [];
  const notFound: unknown[] = [];
  const empty = http.createServer(({ url }, response) => (notFound.push(url), response.writeHead(404).end()));
  afterEach(() => apis.splice(0).forEach((api) => api.close()));

  beforeAll(async () => {
    sandbox = await Sandbox.open();
    sandbox.env.FANFOLD_SECRET_TOKEN = 'open-sesame';
    const api = { base_url: sandbox.api.url, headers: { authorization: { secret: 'TOKEN' } } };
    await once(empty.listen(0, '127.0.0.1'), 'listening');
    const absent = { base_url: `http://127.0.0.1:${(empty.address() as any).port}` };
    await sandbox.worker(
      '--plugin',
      sandbox.write('h.cjs', HANDLERS),
      '--connectors',
      sandbox.write('c.json', { api, absent }),
    );
    client = await sandbox.connect();
    temporal = new TemporalClient({ connection: await Connection.connect({ address: client.address }) });
  });
  afterAll(async () => {
    empty.close().closeAllConnections();
    await temporal.connection.close();
    await sandbox.close();
  });

  const eventsOf = async (id: string) => (await temporal.workflow.getHandle(id).fetchHistory()).events!;

  /** A fan-out of a handler that posts each item to an API of its own. */
  async function startPosting(items: object[], concurrency: number) {
    const api = await Api.start();
    apis.push(api);
    const tasks = [task('t', 'post', { url: api.url }, forEach(concurrency)), mark('after')];
    return { api, run: await client.startDataflow(workflow(tasks), { message: { data: { items } } }) };
  }

  test('a fan-out of enrich skips a failed request, and ends at a failed expression', async () => {
    const input = {
      connector: 'absent',
      path: { upper: { '+': [{ var: 'temp_data.p' }] } },
      merge_path: 'temp_data.out',
      on_error: 'skip',
    };
    const run = await client.startDataflow(workflow([task('t', 'enrich', input, forEach(1))]), {
      message: { data: { items: [1, 2, 'x', 4] } },
    });
    const { message } = await run.result();
    expect(message!.errors).toMatchObject([
      { code: 'LOGIC_ERROR', element_index: 2 },
      { code: 'WORKFLOW_ERROR' },
    ]);
    expect(notFound).toEqual(['/1', '/2']);
  });

  test('any Temporal client can start a run, and built-ins cost no round trip each', async () => {
    const handle = await temporal.workflow.start('runDataflow', {
      workflowId: 'plain',
      taskQueue: 'fanfold',
      args: [{ workflows: workflow(range(50).map((n) => mark(`t${n}`))), message: { payload: 1 } }],
    });
    const report = await handle.result();
    expect(report).toMatchObject({
      id: 'plain',
      status: 'completed',
      message: { payload: 1, context: { data: { t49: true } } },
    });
    expect((await eventsOf('plain')).length).toBeLessThan(20);
    expect(await (await client.anyRun('plain')).report()).toEqual(report);
  });

  test('the worker refuses workflows that need a handler which it lacks', async () => {
    const file = sandbox.write('unknown.json', workflow([task('t', 'cuont')]));
    const report = await (await client.startDataflow(path.join(sandbox.folder, file))).result();
    expect(report).toMatchObject({
      status: 'failed',
      code: 'INVALID',
      message: null,
      error: expect.stringContaining('"count"'),
    });
  });

  test('a failed run is Failed in Temporal, and still has its message and trace', async () => {
    const tasks = [mark('first'), task('t', 'publish_json', { source: 'none', target: 'x' })];
    const run = await client.startDataflow(workflow(tasks), { trace: true });
    expect(await run.result()).toMatchObject({
      status: 'failed',
      code: 'VALIDATION_ERROR',
      message: { context: { data: { first: true } } },
      trace: { steps: [{ task_id: 'first' }] },
    });
    expect((await temporal.workflow.getHandle(run.id).describe()).status.name).toBe('FAILED');
  });

  test('Temporal retries a transient error, and no history has the secret', async () => {
    const body = { statuses: [503, 503, 200], token: { secret: 'TOKEN' } };
    const tasks = [send(body), send(body, { id: 'each', ...forEach(2) })];
    const run = await client.startDataflow(workflow(tasks), { message: { data: { items: [1] } } });
    expect(await run.result()).toMatchObject({
      status: 'completed',
      message: { context: { data: { all: [{ token: '***' }] } } },
    });
    expect(sandbox.api.calls.map(({ headers }) => headers.authorization)).toEqual(
      Array(6).fill('open-sesame'),
    );

    for (const id of [run.id, `${run.id}/w.each`]) {
      const events = await eventsOf(id);
      expect(events.map((event) => event.activityTaskStartedEventAttributes?.attempt)).toContain(3);
      const text = Buffer.from(proto.api.history.v1.History.encode({ events }).finish()).toString();
      expect(text).toContain('***');
      expect(text).not.toContain('open-sesame');
    }
  });

  test('a message far beyond the size of a payload goes in and comes out', async () => {
    const payload = range(6).map((n) => `${n}`.repeat(1_000_000));
    const tasks = [task('p', 'parse_json', { source: 'payload', target: 'rows' }), task('t', 'count')];
    const { message } = await (
      await client.startDataflow(workflow(tasks), { message: { payload } })
    ).result();
    expect(JSON.stringify(message!.context.data) === JSON.stringify({ rows: payload, count: 1 })).toBe(true);
  });

  test('a pause holds back new calls, and a Stop keeps what was folded', async () => {
    const { api, run } = await startPosting([{ id: 0, hang: true }, { id: 1, hang: true }, { id: 2 }], 1);
    await until(() => api.calls.length === 1);
    await run.pause();
    const loop = temporal.workflow.getHandle(`${run.id}/w.t`);
    await until(async () => (await loop.query<{ paused: boolean }>('progress')).paused);
    api.release();
    await until(async () => (await loop.query<{ succeeded: number }>('progress')).succeeded === 1);
    expect([api.sent(), (await run.report()).status]).toEqual([[0], 'running']);

    await run.resume();
    await until(() => api.calls.length === 2);
    await run.stop();
    const { status, message } = await run.result();
    expect([status, message!.context.data]).toEqual([
      'cancelled',
      { items: expect.anything(), all: [{ id: 0, hang: true }, null, null] },
    ]);
    expect((await temporal.workflow.getHandle(run.id).describe()).status.name).toBe('CANCELLED');
  });

  test('a Stop ends a loop of built-ins that would take days', async () => {
    const tasks = [map('t', [{ path: 'data.n', logic: { var: 'temp_data.i' } }])];
    const run = await client.startDataflow(workflow(tasks, { loop: { counter: 'i', max: 1e12 } }), {
      audit: 'none',
    });
    await until(async () => (await eventsOf(run.id)).some((event) => event.timerFiredEventAttributes));
    await run.stop();
    const { status, message }: any = await run.result();
    expect([status, message.context.data.n > 0]).toEqual(['cancelled', true]);
  });

  test('a run whose history has grown long continues as new', async () => {
    const { api } = sandbox;
    const tasks = [task('t', 'count'), send({ hang: { '==': [{ var: 'data.count' }, 2] }, id: 'long' })];
    const run = await client.startDataflow(workflow(tasks, { loop: { max: 4 } }));
    await until(() => api.sent().filter((id) => id === 'long').length === 2);
    // Temporal suggests it at 4 MB, which is quicker to reach than its 4,096 events.
    for (const filler of range(5))
      await temporal.workflow.getHandle(run.id).signal('resume', `${filler}`.repeat(1e6));
    api.release();

    const { message } = await run.result();
    expect([message!.context.data, message!.audit_trail.length]).toEqual([{ count: 4 }, 8]);
    expect(
      (await eventsOf(run.id))[0].workflowExecutionStartedEventAttributes!.continuedExecutionRunId,
    ).toBeTruthy();
    await until(async () => (await client.runs({ status: 'completed' })).some(({ id }) => id === run.id));
    expect((await client.runs()).filter(({ id }) => id === run.id)).toMatchObject([{ kind: 'dataflow' }]);
  });
});

test.each([
  ['activities', 12],
  ['a chunk', 1200],
])(
  'a fan-out in %s survives kill -9, and runs no finished element again',
  inSandbox(async (sandbox, _, total) => {
    const { api } = sandbox;
    const hung = total - 5;
    const items = range(total).map((id) => ({ id, hang: id === hung }));
    const args = [
      ...[
        'run',
        sandbox.write('w.json', workflow([task('t', 'count'), send({ var: 'temp_data.p' }, forEach(4))])),
        '--id',
        'crash',
      ],
      ...['--message', sandbox.write('m.json', { data: { items } })],
      ...[
        '--plugin',
        sandbox.write('h.cjs', HANDLERS),
        '--connectors',
        sandbox.write('c.json', { api: { base_url: api.url } }),
      ],
    ];
    const first = sandbox.start(...args);
    await until(() => api.calls.length === total);
    const { address } = await sandbox.connect();
    const connection = await Connection.connect({ address });
    await until(async () => {
      const { raw } = await new TemporalClient({ connection }).workflow.getHandle('crash/w.send').describe();
      const [pending, ...others] = raw.pendingActivities!;
      const progress = JSON.parse(
        Buffer.from(pending.heartbeatDetails?.payloads?.[0].data ?? '{}').toString(),
      );
      return pending.activityType!.name === 'runChunk'
        ? progress.checkpoint?.counts.Call?.[0] === total - 1
        : !others.length;
    }, 'all but one element to be recorded').finally(() => connection.close());
    await first.kill();

    api.mended = true;
    const { exit, message } = await sandbox.json('resume', 'crash');
    expect((await sandbox.json('show', 'crash')).message).toEqual(message);
    expect([exit, message.context.data]).toEqual([0, { items, count: 1, all: items }]);
    expect(api.sent().slice(total)).toEqual([hung]);
    expect(new Set(api.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(total);
  }),
);

test(
  'a run can be shown, paused and stopped from another command',
  inSandbox(async (sandbox) => {
    const connectors = sandbox.write('c.json', { api: { base_url: sandbox.api.url } });
    const file = sandbox.write('w.json', workflow([mark('first'), send({ hang: true })]));
    const running = sandbox.start('run', file, '--id', 'slow', '--connectors', connectors, '--json');
    await until(() => sandbox.api.calls.length);
    expect((await sandbox.fanfold('show', 'slow')).stdout).toBe('slow: running\n');
    expect((await sandbox.fanfold('pause', 'slow')).status).toBe(0);
    expect((await sandbox.fanfold('stop', 'slow')).status).toBe(0);
    expect(await running.json()).toMatchObject({
      exit: 130,
      message: { context: { data: { first: true } } },
    });
  }),
);

test(
  'the example runs, and --trace prints its steps and changes',
  inSandbox(async (sandbox) => {
    fs.cpSync(EXAMPLE, sandbox.folder, { recursive: true });
    const { status, stdout } = await sandbox.fanfold(
      ...'run workflows.json --message message.json --plugin handlers.cjs --trace'.split(' '),
    );
    expect(status).toBe(0);
    expect(stdout).toMatch(
      /^pricing +price \[1\] +executed +[\d.]+ ms +temp_data.price = 1200\n +data.prices.1 = 1200$/m,
    );
    expect(stdout).toContain('"total": 2100');
  }),
);

test(
  'the flags reach the run',
  inSandbox(async (sandbox) => {
    const rollout = { bucket_start: 0, bucket_end: 5 };
    const file = sandbox.write('w.json', [
      workflow([mark('a'), mark('b')], { channel: 'c' }),
      workflow([mark('other')], { id: 'other' }),
      workflow([mark('few')], { id: 'few', channel: 'c', rollout }),
    ]);
    const flags =
      '--channel c --routing-bucket 5 --audit 1 --no-capture-changes --redact data.a --no-mapping-contexts --trace-changes';
    const { message, trace } = await sandbox.json('run', file, ...flags.split(' '));
    expect(message).toMatchObject({ audit_trail: [{ task_id: 'b', changes: [] }] });
    expect(message.context.data).toEqual({ a: true, b: true });
    expect(trace.steps).toMatchObject([
      { changes: [], message: { context: { data: { a: null } } } },
      {},
      { workflow_id: 'few' },
    ]);
    expect(trace.steps[0].mapping_contexts).toBeUndefined();
  }),
);

test(
  'a mistake starts nothing, and validate finds it too',
  inSandbox(async (sandbox) => {
    const refused = sandbox.write('refused.json', workflow([mark('t', forEach(1))]));
    expect(await sandbox.json('validate', refused)).toMatchObject({
      exit: 2,
      enabled: false,
      findings: [{ code: 'INVALID_FOR_EACH', node: 't', line: 1 }],
    });
    const good = sandbox.write('good.json', workflow([mark('t')]));
    for (const [args, reason] of [
      [[refused], /INVALID_FOR_EACH/],
      [[good, '--input', '1'], /--input is for pipelines/],
      [[good, '--message', sandbox.write('m.json', { order: 1 })], /no field "order"/],
      [[good, '--connectors', sandbox.write('c.json', { api: {} })], /"api".*base_url/],
    ] as const) {
      expect(await sandbox.fanfold('run', ...args)).toMatchObject({
        status: 2,
        stderr: expect.stringMatching(reason),
      });
    }
    expect(await (await sandbox.connect()).runs()).toEqual([]);
  }),
);
