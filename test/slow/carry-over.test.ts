import { Api } from '../support/api';
import { useWorker } from '../support/fanfold';
import { DISPATCHES, each, range, send, step } from '../support/pipelines';

const engine = useWorker();
const CARRY = { itemKey: '{{ $item.id }}', carryOver: true, errorMode: 'continue' };
const post = (name: string, body: unknown, more?: object) => ({ ...send(body, more), name });

/** Runs of one pipeline over the items that each is given, against one API. */
async function job(name: string, config: object, body: object[], before: object[] = []) {
  const api = await Api.start();
  const nodes = [...before, each('{{ $trigger.result }}', { ...CARRY, ...config }, body)];
  return {
    async run(input: unknown, options = {}) {
      api.calls = [];
      const run = await engine.client.start(engine.sandbox.pipeline(nodes, { name }, api), {
        input,
        ...options,
      });
      const report: any = await run.result();
      const keys = Object.fromEntries(
        api.calls.map(({ body, headers }) => [body.id, headers['idempotency-key']]),
      );
      return { report, sent: api.sent(), keys };
    },
  };
}

test.concurrent.each(DISPATCHES)(
  'under %s, a carried item keeps its keys and its finished steps',
  async (dispatch) => {
    const { run } = await job(`keys-${dispatch}`, { dispatch }, [
      post('Charge', { id: 'charge {{ $key }}' }, { settings: { repeat: 'never' } }),
      post('Note', { id: 'note {{ $key }}' }),
      post('Mail', { id: 'mail {{ $key }}', statuses: '{{ $item.mail }}' }),
    ]);
    const first = await run([
      { id: 'a', mail: [200] },
      { id: 'b', mail: [400, 400, 200] },
      { id: 'c', mail: [400] },
    ]);
    expect(first.report).toMatchObject({ status: 'completed_with_errors', stateCommitted: true });

    const second = await run([
      { id: 'd', mail: [200] },
      { id: 'c', mail: [200] },
    ]);
    expect(second.sent).toEqual(['mail b', 'mail c', 'charge d', 'note d', 'mail d']);
    const kept = Object.keys(second.keys).filter((id) => Object.values(first.keys).includes(second.keys[id]));
    expect(kept).toEqual(['mail b']);

    const third = await run([]);
    expect(third.keys).toEqual({ 'mail b': first.keys['mail b'] });
    expect(third.report.status).toBe('completed');
  },
);

test.concurrent('nothing commits while a failure cannot be carried', async () => {
  const { run } = await job('left', { maxErrorCount: 2 }, [send()]);
  const bad = (id) => ({ id, statuses: [400] });
  expect((await run([bad('a'), { id: null }])).report).toMatchObject({
    stateCommitted: false,
    warnings: [{ node: 'Each', message: expect.stringContaining('item 1 has no key') }],
  });
  expect((await run(range(5).map(bad))).report).toMatchObject({
    stateCommitted: false,
    output: { partial: true },
  });
  expect((await run([])).sent).toEqual([]);

  const failing = step('Before', 'fail', { message: 'no' }, { settings: { onError: 'continueExecution' } });
  expect((await (await job('beside', {}, [send()], [failing])).run([bad('a')])).report.stateCommitted).toBe(
    false,
  );
});

test.concurrent('several newer items move up together, and the first goes on from the record', async () => {
  const { run } = await job('twice', {}, [
    post('Charge', { id: 'charge {{ $key }}' }, { settings: { repeat: 'untilDone' } }),
    post('Mail', { id: '{{ $item.n }}', statuses: '{{ $item.mail }}' }),
  ]);
  await run([{ id: 'a', n: 1, mail: [400] }]);
  const ok = (id, n) => ({ id, n, mail: [200] });
  expect((await run([ok('a', 2), ok('b', 3), ok('a', 4)])).sent).toEqual([2, 'charge a', 4, 'charge b', 3]);
});

test.concurrent('an item in which an inner one failed is carried, and commits no row twice', async () => {
  const url = 'sqlite:carried.db';
  const lines = step(
    'Lines',
    'forEach',
    { sourceArray: '{{ $item.lines }}', errorMode: 'continue' },
    {
      body: [send(), step('Save', 'bulkInsert', { url, table: 'lines', row: { id: '{{ $item.id }}' } })],
    },
  );
  const table = step('Table', 'sql', { url, query: 'create table if not exists lines (id)' });
  const { run } = await job('inner', {}, [lines], [table]);
  const order = { id: 'b', lines: [{ id: 2 }, { id: 3, statuses: [400, 200] }] };
  expect((await run([{ id: 'a', lines: [{ id: 1 }] }, order])).report.stateCommitted).toBe(true);
  expect((await run([{ id: 'c', lines: [{ id: 4 }] }])).sent).toEqual([3, 4]);
  const { report } = await engine.run([
    step('Read', 'sql', { url, query: 'select id from lines order by id' }),
  ]);
  expect(report.output).toEqual([1, 2, 3, 4].map((id) => ({ id })));
});

test.concurrent('many items are carried, also from a source that is an object', async () => {
  const refuse = step('Refuse', 'fail', { message: 'no' }, { when: '{{ $item.bad }}' });
  const { run } = await job('many', { itemKey: '{{ $key }}' }, [refuse]);
  const rows = (ids, bad) => Object.fromEntries(ids.map((id) => [`k${id}`, { bad, text: 'x'.repeat(200) }]));
  await run(rows(range(3000), true));
  const { report } = await run(
    rows(
      range(1500).map((n) => n * 3),
      false,
    ),
  );
  expect(report.nodes.Each.items).toEqual({ total: 3500, succeeded: 1500, failed: 2000 });
  expect((await run([], { limit: 7 })).report.nodes.Each.items).toMatchObject({ total: 7, failed: 7 });
});
