import fs from 'node:fs';
import path from 'node:path';
import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, all, constant, each, range, resultOf, send, step } from '../support/pipelines';

const engine = useWorker();
const FULL = { settings: { historyDetail: 'full' } };
const bad = { statuses: [400] };

describe.each(DISPATCHES)('dispatch: %s', (dispatch) => {
  test.concurrent(
    'the items of an open run can be read, and a late watcher gets the first five',
    async () => {
      const items = range(9).map((id) => ({ id, hang: id === 7, ...(id === 2 && bad) }));
      const { api, run } = await engine.start([each(items, { dispatch, errorMode: 'continue' }, [send()])]);
      await until(async () => (await all(run.items('Send'))).length === 7);
      expect(await run.item('Send', 2)).toMatchObject({ status: 'failed', code: 'HTTP_400', item: items[2] });
      expect(await run.report()).toMatchObject({
        status: 'running',
        nodes: { Each: { items: { total: 9, succeeded: 6, failed: 1 } } },
      });

      const frames: any[] = [];
      for await (const frame of run.watch()) {
        frames.push(frame);
        if (frame.type === 'progress') api.mended = (api.release(), true);
      }
      expect(frames.slice(0, 6).map(({ type, index }) => index ?? type)).toEqual([0, 1, 2, 3, 4, 'progress']);
      expect(frames.slice(-2)).toMatchObject([
        { type: 'iteration', index: 8, output: { id: 8 } },
        { type: 'end', status: 'completed_with_errors' },
      ]);
      expect(await run.item('Send', 9)).toBeUndefined();
    },
  );

  test.concurrent('items in nested loops have their paths', async () => {
    const inner = { ...each('{{ $item }}', { errorMode: 'continue' }, [send()]), name: 'Inner' };
    const { run } = await engine.run(
      [each([[{ id: 'a' }, bad], [], [{ id: 'b' }]], { dispatch }, [inner])],
      FULL,
    );
    expect(await all(run.items('Send'))).toMatchObject([
      { path: [0, 0], status: 'completed', output: { id: 'a' } },
      { path: [0, 1], index: 1, status: 'failed' },
      { path: [2, 0], item: { id: 'b' } },
    ]);
    expect(await all(run.items('Inner', { status: 'failed' }))).toMatchObject([
      { path: [0, 1], error: expect.stringMatching(/^Send: HTTP 400/) },
    ]);
    expect(await run.item('Send', [2, 0])).toMatchObject({ output: { id: 'b' } });
  });

  test.concurrent('items that ran past a stop are marked, and add nothing to the result', async () => {
    const { api, run } = await engine.start([
      each([{ ...bad, hang: true }, { id: 1 }], { dispatch, concurrency: 2 }, [send(), constant('Next', 1)]),
    ]);
    await until(async () => api.calls.length === 2 && (await run.item('Each', 1)));
    api.release();
    expect((await run.result()).output).toMatchObject({ successCount: 0, errorCount: 1, partial: true });
    expect(await all(run.items('Next'))).toMatchObject([
      { index: 0, status: 'skipped' },
      { index: 1, status: 'completed', afterStop: true },
    ]);
  });
});

test.concurrent('a rejects file reads back as the failed rows', async () => {
  const rows = [
    { id: '1', status: 'a "b",\nc' },
    { id: '2', status: 'fine' },
    { id: '3', note: '-7.50' },
  ];
  const { run } = await engine.run([
    each(rows, { errorMode: 'continue' }, [
      step('Check', 'fail', { message: '=bad' }, { when: '{{ $index != 1 }}' }),
    ]),
  ]);
  engine.sandbox.write('rejects.csv', (await all(run.itemsAsCsv('Check', { status: 'failed' }))).join(''));
  const { report } = await engine.run([step('Rows', 'readFile', { path: 'rejects.csv' })]);
  expect(report.output).toMatchObject([
    { ...rows[0], index: '0', _status: 'failed', error: '=bad' },
    { ...rows[2], index: '2' },
  ]);
});

test.concurrent('a large output is a reference in the report, and is streamed whole', async () => {
  const loop = each('{{ 1..12 }}', { resultMode: 'all', concurrency: 4 }, [
    send({ id: '{{ $item }}', padding: 100_000 }),
  ]);
  const { run, report } = await engine.run([loop, constant('Copy', resultOf('End Each'))]);
  expect(report.nodes['End Each'].output).toMatchObject({
    successCount: 12,
    results: { length: 12, reference: { node: 'End Each' } },
  });
  expect(report.output.bytes).toBeGreaterThan(1_200_000);
  expect(
    (await all(run.results('End Each'))).map((entry: any) => [entry.Send.id, entry.Send.padded.length]),
  ).toEqual(range(12).map((at) => [at + 1, 100_000]));
});

test.concurrent('an unknown run or node suggests the nearest', async () => {
  const { run } = await engine.run(
    [each([1], {}, [constant('Convert', 1)])],
    { name: 'listed' },
    { id: 'nightly-import' },
  );
  await expect(all(run.items('Convrt'))).rejects.toThrow('Did you mean "Convert"?');
  await until(async () => (await engine.client.runs({ pipeline: 'listed', status: 'completed' })).length);
  await expect(engine.client.run('nightly-imprt')).rejects.toThrow('Did you mean "nightly-import"?');
});

test('a missing page is an error, and never an empty answer', async () => {
  const { run } = await engine.run([each('{{ 1..3000 }}', {}, [constant('Text', 'on a lost page')])], FULL);
  const store = path.join(engine.sandbox.home, 'store');
  for (const name of fs.readdirSync(store, { recursive: true }) as string[]) {
    const file = path.join(store, name);
    if (name.includes('/') && /^fanfold\/1\n\[\[.*on a lost page/.test(fs.readFileSync(file, 'utf8')))
      fs.rmSync(file);
  }
  expect(await engine.sandbox.fanfold('items', run.id, 'Text')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/is missing/),
  });
});
