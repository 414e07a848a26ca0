import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, SENDS_AGAIN, constant, each, resultOf, send, step } from '../support/pipelines';

const engine = useWorker();
const ITEMS = [{ id: 0 }, { id: 1, statuses: [400] }, { id: 2 }];
const tolerant = { errorMode: 'continue', resultMode: 'all' };
const before = { ...send({ id: 'before' }), name: 'Before' };
const ids = (report: any) => report.nodes['End Each'].output.results.map((entry: any) => entry.Send.id);
const keysOf = (api: any, id: unknown) =>
  api.calls.filter(({ body }) => body.id === id).map(({ headers }) => headers['idempotency-key']);

describe.each(DISPATCHES)('dispatch: %s', (dispatch) => {
  test.concurrent(
    'a retry after a Stop runs only the failed and unrun items, and commits the merged batch',
    async () => {
      const items = [...ITEMS, { id: 3, hang: true }, { id: 4 }];
      const body = [send(), step('Ids', 'buildArray', { value: '{{ $item.id }}' })];
      const { api, run } = await engine.start(
        [before, each(items, { dispatch, ...tolerant }, body), constant('After', resultOf('Ids'))],
        SENDS_AGAIN,
      );
      await until(() => api.sent().includes(3));
      await run.stop();
      await run.result();
      api.mended = true;

      const report = await (await run.retry()).result();
      expect(report).toMatchObject({ status: 'completed', retryOf: run.id, output: [0, 1, 2, 3, 4] });
      expect([ids(report), api.sent()]).toEqual([
        [0, 1, 2, 3, 4],
        ['before', 0, 1, 2, 3, 1, 3, 4],
      ]);
      expect(new Set(keysOf(api, 1)).size).toBe(1);
    },
  );
});

test.concurrent('retrying a run again goes on from its last retry', async () => {
  const { api, run } = await engine.run([
    each([...ITEMS, { id: 3, statuses: [400, 200] }], tolerant, [send()]),
  ]);
  await (await run.retry()).result();
  const second = await run.retry({ setItems: { 1: { id: 1, mended: true } } });
  expect(await second.result()).toMatchObject({ id: `${run.id}-retry-2`, status: 'completed' });
  expect(api.sent()).toEqual([0, 1, 2, 3, 1, 3, 1]);
  expect(new Set(keysOf(api, 1)).size).toBe(2);
  await expect(run.retry()).rejects.toThrow(/nothing to run/);
});

test.concurrent('a corrected body runs for the failed items only', async () => {
  const { api, run } = await engine.run([before, each(ITEMS, tolerant, [send()])]);
  const pipeline = engine.sandbox.pipeline(
    [before, each(ITEMS, tolerant, [send({ id: '{{ $item.id * 10 }}' })])],
    {},
    api,
  );
  expect(ids(await (await run.retry({ pipeline })).result())).toEqual([0, 10, 2]);
  expect(api.sent()).toEqual(['before', 0, 1, 2, 10]);
});

test.concurrent('a run that failed before its loop goes on from the node that failed', async () => {
  const { api, run } = await engine.run([
    before,
    { ...send(ITEMS[1]), name: 'Gate' },
    each([{ id: 7 }], tolerant, [send()]),
  ]);
  api.mended = true;
  expect(ids(await (await run.retry()).result())).toEqual([7]);
  expect(api.sent()).toEqual(['before', 1, 1, 7]);
});

test.concurrent('a later loop over other items repeats none of them', async () => {
  const later = { ...each([{ id: 'later' }], {}, [{ ...send(), name: 'Again' }]), name: 'Later' };
  const { api, run } = await engine.run([each(ITEMS, tolerant, [send()]), later]);
  api.mended = true;
  expect(await (await run.retry()).result()).toMatchObject({
    status: 'completed',
    output: { successCount: 1 },
  });
  expect(api.sent()).toEqual([0, 1, 2, 'later', 1]);
});

test.concurrent('it refuses whatever could repeat or lose what succeeded', async () => {
  const loop = each(ITEMS, { errorMode: 'continue' }, [send()]);
  const { api, run } = await engine.run([before, loop]);
  const withNodes = (...nodes: object[]) => run.retry({ pipeline: engine.sandbox.pipeline(nodes, {}, api) });

  await expect(withNodes(before, { ...loop, name: 'Renamed' })).rejects.toThrow(/no top-level node "Each"/);
  await expect(withNodes({ ...send({ id: 'other' }), name: 'Before' }, loop)).rejects.toThrow(
    /"Before" has changed/,
  );
  await expect(withNodes(before, each(ITEMS.slice(1), {}, [send()]))).rejects.toThrow(/source has changed/);
  await expect(withNodes(before, each(ITEMS, tolerant, [send()]))).rejects.toThrow(/results were not kept/);
  await expect(
    withNodes(before, each(ITEMS, {}, [send(), step('All', 'buildArray', { value: 1 })])),
  ).rejects.toThrow(/what it stages/);
  await expect(run.retry({ setItems: { 0: {} } })).rejects.toThrow(/item 0 of "Each" succeeded/);
  await expect(run.retry({ setItems: { 3: {} } })).rejects.toThrow(/has no item 3/);
  expect(api.calls).toHaveLength(4);
});

test.concurrent("it refuses if a later loop's items would shift", async () => {
  const later = {
    ...each('{{ $node["End Each"].results }}', {}, [{ ...send(), name: 'Again' }]),
    name: 'Later',
  };
  const { run } = await engine.run([each(ITEMS, tolerant, [send()]), later]);
  await expect(run.retry()).rejects.toThrow(/its source comes from "End Each"/);
});

test.concurrent('a trial takes only the first items', async () => {
  const { api, report } = await engine.run([each(ITEMS, tolerant, [send()])], {}, { limit: 1 });
  expect([report.status, api.sent()]).toEqual(['completed', [0]]);
});

describe('rows are committed once, and none is lost', () => {
  const table = (name: string) => {
    const url = `sqlite:${name}.db`;
    return {
      url,
      create: step('Create', 'sql', { url, query: 'create table done (id integer)' }),
      insert: (row: unknown = { id: '{{ $item.id }}' }) =>
        step('Insert', 'bulkInsert', { url, table: 'done', row }),
      read: step('Read', 'sql', {
        url,
        query: 'select group_concat(id) as ids from (select id from done order by id)',
      }),
    };
  };
  const inner = (config: object, body: object[]) => ({
    ...each('{{ $item }}', { errorMode: 'continue', ...config }, body),
    name: 'Inner',
  });
  const failOuter = (more?: object) =>
    step(
      'Check',
      'fail',
      { message: 'some failed' },
      { when: '{{ $node["End Inner"]._metadata.errorCount > 0 }}', ...more },
    );
  async function retried(nodes: object[]) {
    const { api, run } = await engine.run(nodes);
    api.mended = true;
    return (await (await run.retry()).result()).output;
  }

  test.concurrent('when a child batch runs again with more items', async () => {
    const { create, insert, read } = table('child');
    const write = step('Write', 'writeFile', { path: 'child.jsonl', value: '{{ $item.id }}' });
    const loop = each([ITEMS], {}, [inner({ batchMode: 'always' }, [send(), insert(), write]), failOuter()]);
    expect(await retried([create, loop, read])).toEqual([{ ids: '0,1,2' }]);
    expect(engine.sandbox.read('child.jsonl')).toBe('0\n2\n1\n');
  });

  test.concurrent('when a failed item had committed some of its inner rows', async () => {
    const { create, insert, read } = table('joined');
    const loop = each([ITEMS, [{ id: 3 }]], {}, [
      inner({}, [send(), insert()]),
      failOuter({ settings: { onError: 'continueExecution' } }),
    ]);
    expect(await retried([create, loop, read])).toEqual([{ ids: '0,1,2,3' }]);
  });

  test.concurrent('when they are inserted after the loop', async () => {
    const { create, insert, read } = table('after');
    const loop = each([...ITEMS, { id: 1 }], tolerant, [
      send(),
      step('Rows', 'buildArray', { value: { id: '{{ $item.id }}' } }),
    ]);
    expect(await retried([create, loop, insert(resultOf('Rows')), read])).toEqual([{ ids: '0,1,1,2' }]);
  });

  test.concurrent('when an item fails in a transaction that would retry it', async () => {
    const { url, create, read } = table('attempts');
    const body = [
      step('Add', 'sql', { query: 'insert into done values (1)' }),
      send({ statuses: [503, 200] }),
    ];
    const transaction = step(
      'Both',
      'transaction',
      { url },
      {
        body: [each([1], { errorMode: 'continueWithRetry' }, body)],
        settings: { onError: 'continueExecution' },
      },
    );
    const { report } = await engine.run([create, transaction, read]);
    expect([report.output, report.nodes['End Each'].output.errorCount]).toEqual([[{ ids: null }], 1]);
  });

  test.concurrent('when a file was begun before the loop', async () => {
    const write = (name: string, value: unknown) => step(name, 'writeFile', { path: 'begun.jsonl', value });
    await retried([write('Head', 'head'), each(ITEMS, tolerant, [send(), write('Row', '{{ $item.id }}')])]);
    expect(engine.sandbox.read('begun.jsonl')).toBe('"head"\n0\n1\n2\n');
  });

  test.concurrent('when a later loop without side effects reads them', async () => {
    const later = {
      ...each('{{ $node["End Each"].results }}', {}, [
        step('Ids', 'buildArray', { value: '{{ $item.Send.id }}' }),
      ]),
      name: 'Later',
    };
    expect(
      await retried([each(ITEMS, tolerant, [send()]), later, constant('After', resultOf('Ids'))]),
    ).toEqual([0, 1, 2]);
  });
});

test.concurrent('a request that was interrupted is sent again under its key', async () => {
  const { api, run } = await engine.start([send({ id: 0, hang: true })], SENDS_AGAIN);
  await until(() => api.calls.length);
  await run.stop();
  await run.result();
  api.mended = true;
  await (await run.retry()).result();
  expect(keysOf(api, 0)).toEqual([keysOf(api, 0)[0], keysOf(api, 0)[0]]);
});
