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
