import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import type { Client as TemporalClient } from '@temporalio/client';
import { temporal as proto } from '@temporalio/proto';
import { Api } from '../support/api';
import { HANDLERS, forEach, send } from '../support/dataflow';
import { Sandbox, until } from '../support/fanfold';
import { map, mark, range, task, workflow } from '../unit/dataflow/driver';

describe('with a worker', () => {
  let sandbox: Sandbox;
  let client: Awaited<ReturnType<Sandbox['connect']>>;
  let temporal: TemporalClient;
  const apis: Api[] = [];
  const notFound: unknown[] = [];
  const empty = http.createServer(({ url }, response) => (notFound.push(url), response.writeHead(404).end()));
  afterEach(() => apis.splice(0).forEach((api) => api.close()));

  beforeAll(async () => {
    sandbox = await Sandbox.onCluster();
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
    temporal = await sandbox.temporal();
  });
  afterAll(async () => {
    empty.close().closeAllConnections();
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
