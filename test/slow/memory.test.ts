import { onCluster, until } from '../support/fanfold';
import { each, range, resultOf, send, step } from '../support/pipelines';

const fromFile = (config: object, body: object[], more?: object) => [
  step('Rows', 'readFile', { path: 'rows.json' }),
  each(resultOf('Rows'), config, body, more),
];

test(
  'once makes one call for each key on several workers',
  onCluster(async (sandbox) => {
    await Promise.all([sandbox.worker(), sandbox.worker()]);
    const call = send(
      { id: '{{ $item % 5 }}', delayMs: 300 },
      { settings: { once: { key: '{{ $item % 5 }}' } } },
    );
    const loops = [{ dispatch: 'chunk', workers: 2 }, { dispatch: 'activity' }].map((config) =>
      each(range(60), { ...config, concurrency: 16 }, [call]),
    );
    const client = await sandbox.connect();
    const runs = await Promise.all(loops.map((loop) => client.start(sandbox.pipeline([loop]))));
    for (const run of runs) expect(await run.result()).toMatchObject({ status: 'completed' });
    expect(sandbox.api.sent().sort()).toEqual(range(5));
  }),
);

test(
  'runs take turns at a loop that remembers, and what is gone is removed last',
  onCluster(async (sandbox) => {
    const { api } = sandbox;
    await sandbox.worker();
    const client = await sandbox.connect();
    const config = { itemKey: '{{ $item.id }}', remember: true, concurrency: 4, dispatch: 'chunk' };
    const onRemoved = [{ ...send({ id: 'gone {{ $item.id }}' }), name: 'Archive' }];
    const start = (rows: object[]) =>
      client.start(sandbox.pipeline([each(rows, config, [send()], { onRemoved })]));
    const first = await start([{ id: 'a', hang: true }, { id: 'b' }]);
    await until(() => api.calls.length === 2, 'the first run');
    const second = await start([{ id: 'c', delayMs: 500 }, { id: 'b' }]);
    await until(async () => (await second.report()).waitingForRun === first.id, 'the second run to wait');
    api.release();
    expect((await second.result()).nodes.Each.items).toMatchObject({ added: 1, unchanged: 1, removed: 1 });
    expect(api.sent().slice(2)).toEqual(['c', 'gone a']);
    expect(api.calls[3].at - api.calls[2].at).toBeGreaterThan(490);
  }),
);

test(
  'a trial is not sent again by accident, and a run that was continued is not retried',
  onCluster(async (sandbox) => {
    await sandbox.worker();
    const file = sandbox.file([
      send({ id: 'open' }, { name: 'Open' }),
      ...fromFile({ errorMode: 'continue' }, [send()]),
    ]);
    sandbox.write('rows.json', [{ id: 1 }, { id: 2, statuses: [422] }, { id: 3 }]);
    const trial = await sandbox.json('run', file, '--limit', '2');
    expect(await sandbox.json('run', file)).toMatchObject({ exit: 1, code: 'ALREADY_DONE' });
    sandbox.write('rows.json', [{ id: 0 }, { id: 1 }, { id: 2 }, { id: 3 }]);
    expect(await sandbox.json('run', file, '--continue')).toMatchObject({
      exit: 0,
      output: { successCount: 4 },
    });
    expect(sandbox.api.sent()).toEqual(['open', 1, 2, 0, 2, 3]);
    expect(await sandbox.fanfold('retry', trial.id)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/has continued it/),
    });
  }),
);

test(
  'a run that continues another repeats nothing that it did around its loop',
  onCluster(async (sandbox) => {
    await sandbox.worker();
    const url = 'sqlite:around.db';
    const request = (name: string, method: string) =>
      step(name, 'http', { method, url: '{{ $vars.api }}/send', body: { id: name } });
    const file = sandbox.file([
      step('Table', 'sql', { url, query: 'create table if not exists log (what text)' }),
      request('Clear', 'DELETE'),
      step(
        'Begin',
        'transaction',
        { url },
        { body: [step('Log', 'sql', { query: "insert into log values ('begun')" })] },
      ),
      ...fromFile({ errorMode: 'continue' }, [send()]),
      step('Copy', 'bulkInsert', {
        url,
        table: 'log',
        row: '{{ map($node["Rows"].result, {what: "row " + string(.id)}) }}',
      }),
      request('Publish', 'PUT'),
      step('Logged', 'sql', { url, query: 'select what from log' }),
    ]);
    sandbox.write('rows.json', [{ id: 1 }, { id: 2, statuses: [422] }]);
    await sandbox.json('run', file);
    expect(await sandbox.json('run', file)).toMatchObject({ code: 'ALREADY_DONE' });
    sandbox.write('rows.json', [{ id: 1 }, { id: 2 }, { id: 3 }]);
    const { output } = await sandbox.json('run', file, '--continue');
    expect(sandbox.api.sent()).toEqual(['Clear', 1, 2, 'Publish', 2, 3, 'Publish']);
    expect(output).toEqual(['begun', 'row 1', 'row 2', 'row 3'].map((what) => ({ what })));
  }),
);

test(
  'a write is not sent again by accident from a transaction that rolled back, or from a run that had no items',
  onCluster(async (sandbox) => {
    await sandbox.worker();
    const body = [send(), send({ id: 'mail', statuses: [422] }, { name: 'Mail' })];
    const file = sandbox.file([
      send({ id: 'open' }, { name: 'Open' }),
      ...fromFile({}, [step('Both', 'transaction', { url: 'sqlite:both.db' }, { body })]),
    ]);
    expect(await sandbox.json('run', file)).toMatchObject({ code: 'FILE' });
    sandbox.write('rows.json', [{ id: 1 }]);
    await sandbox.json('run', file, '--continue');
    expect(await sandbox.json('run', file)).toMatchObject({ code: 'ALREADY_DONE' });
    expect(sandbox.api.sent()).toEqual(['open', 1, 'mail']);
  }),
);

test(
  'a pipeline with state goes on from its uncommitted run, in each environment apart',
  onCluster(async (sandbox) => {
    await sandbox.worker();
    const nodes = [
      each([{ id: 1 }, { id: 2, statuses: [422] }], { errorMode: 'continue' }, [send()]),
      step('Mark', 'setState', { values: { n: 1 } }),
    ];
    const pipeline = sandbox.pipeline(nodes, { environments: { a: {}, b: {} } });
    const client = await sandbox.connect();
    for (const env of ['a', 'a', 'b'])
      expect(await (await client.start(pipeline, { env })).result()).toMatchObject({
        environment: env,
        stateCommitted: false,
      });
    expect(sandbox.api.sent()).toEqual([1, 2, 2, 1, 2]);
  }),
);

test(
  'what a trial has sent is not sent again after an edit or an empty run, and a dry run goes on from it',
  onCluster(async (sandbox) => {
    await sandbox.worker();
    const keyed = { itemKey: '{{ $item.id }}' };
    const rows = [{ id: 1 }, { id: 2 }, { id: 3 }];
    const open = send({ id: 'open', rows: '{{ len($node["Rows"].result) }}' }, { name: 'Open' });
    const run = (nodes: object[], source: object[], ...flags: string[]) => {
      sandbox.write('rows.json', source);
      return sandbox.json('run', sandbox.file(nodes, { name: 'edited' }), ...flags);
    };
    const nodes = fromFile(keyed, [send()]);
    await run(nodes, rows, '--limit', '2');
    expect(await run(nodes, [])).toMatchObject({ exit: 0 });
    for (const edited of [
      nodes,
      fromFile(keyed, [send(undefined, { name: 'Create' })]),
      fromFile({ ...keyed, remember: true }, [send()]),
    ])
      expect(await run(edited, rows)).toMatchObject({ code: 'ALREADY_DONE' });
    expect(await run(nodes, rows, '--continue', '--dry-run')).toMatchObject({ exit: 0 });
    await run(fromFile(keyed, [send()], { name: 'Each row' }), rows, '--continue');
    expect(sandbox.api.sent()).toEqual([1, 2, 3]);

    const opening = [nodes[0], open, nodes[1]];
    await run(opening, rows, '--limit', '1');
    expect(await run(opening, rows.slice(0, 2))).toMatchObject({
      code: 'ALREADY_DONE',
      error: expect.stringContaining('--again'),
    });
    expect(sandbox.api.sent().slice(3)).toEqual(['open', 1]);
  }),
);
