import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, constant, each, resultOf, send, step } from '../support/pipelines';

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
      const { api, run } = await engine.start([
        before,
        each(items, { dispatch, ...tolerant }, body),
        constant('After', resultOf('Ids')),
      ]);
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
