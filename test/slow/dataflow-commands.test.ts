import fs from 'node:fs';
import path from 'node:path';
import { HANDLERS, forEach, send } from '../support/dataflow';
import { PROJECT, inSandbox, until } from '../support/fanfold';
import { mark, range, task, workflow } from '../unit/dataflow/driver';

const EXAMPLE = path.join(PROJECT, 'examples/dataflow');

test.concurrent.each([
  ['activities', 12],
  ['a chunk', 1200],
])(
  'a fan-out in %s survives kill -9, and runs no finished element again',
  inSandbox(async (sandbox, _, total) => {
    const { api } = sandbox;
    sandbox.env.FANFOLD_LOST_AFTER_MS = '3000';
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
    const temporal = await sandbox.temporal();
    await until(async () => {
      const { raw } = await temporal.workflow.getHandle('crash/w.send').describe();
      const [pending, ...others] = raw.pendingActivities!;
      const progress = JSON.parse(
        Buffer.from(pending.heartbeatDetails?.payloads?.[0].data ?? '{}').toString(),
      );
      return pending.activityType!.name === 'runChunk'
        ? progress.checkpoint?.counts.Call?.[0] === total - 1
        : !others.length;
    }, 'all but one element to be recorded');
    await first.kill();

    api.mended = true;
    const { exit, message } = await sandbox.json('resume', 'crash');
    expect((await sandbox.json('show', 'crash')).message).toEqual(message);
    expect([exit, message.context.data]).toEqual([0, { items, count: 1, all: items }]);
    expect(api.sent().slice(total)).toEqual([hung]);
    expect(new Set(api.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(total);
  }),
);

test.concurrent(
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

test.concurrent(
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

test.concurrent(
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

test.concurrent(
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
