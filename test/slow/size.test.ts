import { useWorker } from '../support/fanfold';
import { DISPATCHES, all, constant, each, range, send, step } from '../support/pipelines';

// Temporal takes 2 MiB in a payload and 4 MB in a message. None of that may show.

const engine = useWorker();
const INPUT = '{{ $trigger.result }}';

test.each(DISPATCHES)('ten items of 500 KB run at once, and fail with their items (%s)', async (dispatch) => {
  const input = range(10).map((id) => ({
    id,
    text: `${id}`.repeat(500_000),
    statuses: [id % 2 ? 400 : 200],
  }));
  const loop = each(INPUT, { dispatch, concurrency: 10, errorMode: 'continue', resultMode: 'all' }, [
    send(),
    constant('Length', '{{ len($input[0].result.text) }}'),
  ]);
  const { run, report } = await engine.run([loop], {}, { input });
  expect(report.output).toMatchObject({ successCount: 5, errorCount: 5 });
  expect((await all(run.results('Each'))).map((entry: any) => entry.Length)).toEqual(Array(5).fill(500_000));
  expect((await run.item('Send', 9))!.item).toEqual(input[9]);
  expect((await all(run.watch())).filter(({ type }) => type === 'iteration')).toHaveLength(11);
});

test('a 10 MB input, as rows and as one text', async () => {
  const input = {
    rows: range(50_000).map((id) => ({ id, text: 'x'.repeat(90) })),
    text: 'y'.repeat(5_000_000),
  };
  const loop = each('{{ $trigger.result.rows }}', {}, [constant('Id', '{{ $item.id }}')]);
  const { report } = await engine.run(
    [loop, constant('After', ['{{ $node["Id"].result }}', '{{ len($trigger.result.text) }}'])],
    {},
    { input },
  );
  expect(report.output).toEqual([49_999, 5_000_000]);
});

test('a great many failures are counted exactly, and all listed', async () => {
  const { run, report } = await engine.run([
    each('{{ 1..30000 }}', { errorMode: 'continue' }, [step('No', 'fail', { message: 'no {{ $item }}' })]),
  ]);
  expect(report.output).toMatchObject({ errorCount: 30_000 });
  expect(report.output.errors).toMatchObject({ length: 30_000 });
  expect(await run.item('No', 29_999)).toMatchObject({ error: 'no 30000', item: 30_000 });
});

test('what is past a limit is refused by name', async () => {
  const { report } = await engine.run([each('{{ 0..100000000 }}', {}, [constant('One', 1)])]);
  expect(report).toMatchObject({
    status: 'failed',
    code: 'LIMIT',
    error: expect.stringContaining('100,000,000'),
  });
  const script = step('Script', 'javascript', { code: 'return $item.length' });
  expect((await engine.run([each('{{ [0..10000000] }}', {}, [script])])).report.code).toBe('LIMIT');
  await expect(engine.start([constant('One', 1)], {}, { input: ['x'.repeat(17 * 2 ** 20)] })).rejects.toThrow(
    '16 MiB',
  );
});

test('children that each carry a large plan are not all started in one message', async () => {
  const idle = range(400).map((at) =>
    constant(`${'Never '.repeat(30)}${at}`, 1, { after: { node: 'Route', branch: 'false' } }),
  );
  const loop = each(range(40), { dispatch: 'child', concurrency: 40 }, [
    step('Route', 'condition', { if: true }),
    ...idle,
  ]);
  expect((await engine.run([loop])).report.output).toMatchObject({ successCount: 40 });
});
