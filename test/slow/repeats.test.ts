import fs from 'node:fs';
import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, each, resultOf, send, step } from '../support/pipelines';

// What is sent again, and what is not, where nodes depend on each other.

const engine = useWorker();
const GO = { errorMode: 'continue' };
const RETRY = { errorMode: 'continueWithRetry', itemRetryConfig: { initialDelayMs: 20 } };
const TOLERATED = { settings: { onError: 'continueExecution' } };
const REFUSED = { statuses: [422] };
const SOME = [{ id: 'good' }, { id: 'bad', ...REFUSED }];
const post = (name: string, fields: object = {}, more?: object) => ({
  ...send({ id: name, ...fields }, more),
  name,
});
const put = (name: string, body: unknown) =>
  step(name, 'http', { method: 'PUT', url: '{{ $vars.api }}/put', body });
const search = post('Search', { at: '{{ now() }}' }, { settings: { readOnly: true } });
const inner = (sourceArray: unknown, config: object, body: object[]) => ({
  ...each(sourceArray, config, body),
  name: 'Inner',
});

/** What a run sends, and then its retry against an API that has been mended. */
async function twice(nodes: object[], options?: object) {
  const { api, run } = await engine.run(nodes);
  const first = api.sent();
  api.mended = true;
  const report: any = await (await run.retry(options)).result();
  return { api, report, first, second: api.sent().slice(first.length) };
}

test.concurrent.each(DISPATCHES)(
  'a write is not tried again once its fallback has been sent (%s)',
  async (dispatch) => {
    const { api } = await engine.run([
      each([1], { ...RETRY, dispatch }, [
        post('Primary', { statuses: [402, 200] }, TOLERATED),
        post('Backup', {}, { when: '{{ $node["Primary"].error != null }}' }),
        post('Mail', { statuses: [503, 200] }),
      ]),
    ]);
    expect(api.sent()).toEqual(['Primary', 'Backup', 'Mail', 'Mail']);
  },
);

test.concurrent.each(DISPATCHES)(
  'a loop whose inner items have all failed has fallen short (%s)',
  async (dispatch) => {
    const { first, second } = await twice([
      each([1, 2], { dispatch }, [inner([SOME[1]], GO, [send()])]),
      post('Drop'),
    ]);
    expect([first, second]).toEqual([
      ['bad', 'bad'],
      ['bad', 'bad', 'Drop'],
    ]);
  },
);

test.concurrent('one that has made writes of its own has not', async () => {
  const { api } = await engine.run([
    each([1], {}, [post('Order'), inner([SOME[1]], GO, [send()])]),
    post('Close'),
  ]);
  expect(api.sent()).toEqual(['Order', 'bad', 'Close']);
});

test.concurrent('a retry goes on from a fallback, in a loop and outside', async () => {
  const nodes = [
    post('Primary', REFUSED, TOLERATED),
    post('Backup', {}, { when: '{{ $node["Primary"].error != null }}' }),
    post('Mail', REFUSED),
  ];
  for (const whole of [nodes, [each([1], GO, nodes)]]) expect((await twice(whole)).second).toEqual(['Mail']);
});

test.concurrent('a run that continues another does not tell of a clean loop twice', async () => {
  const close = post('Close', {}, { when: '{{ $node["End Each"].errorCount == 0 }}' });
  const { api, run } = await engine.run([each([SOME[0]], {}, [send()]), close, post('Mail', REFUSED)], {
    name: 'clean',
  });
  await run.result();
  api.mended = true;
  const pipeline = engine.sandbox.pipeline(
    [each([SOME[0]], {}, [send()]), close, post('Mail', REFUSED)],
    { name: 'clean' },
    api,
  );
  await until(
    async () => (await engine.client.runs()).some(({ id }) => id === run.id),
    'the run to be listed',
  );
  await (await engine.client.start(pipeline, { continue: true })).result();
  expect(api.sent()).toEqual(['good', 'Close', 'Mail', 'Mail']);
});

test.concurrent('a trial does not move the file that it has loaded a part of', async () => {
  engine.sandbox.write('part.csv', 'a');
  const { report } = await engine.run(
    [each([1, 2], {}, [step('Move', 'moveFile', { from: 'part.csv', to: 'done/' })])],
    {},
    { limit: 1 },
  );
  expect([report.nodes.Move.reason, fs.existsSync(`${engine.sandbox.folder}/part.csv`)]).toEqual([
    'the trial left out items of "Each"',
    true,
  ]);
});

test.concurrent(
  'a write that reads the counts of a loop that needed no repair is like any other',
  async () => {
    const count = (loop: string) => ({ count: `{{ $node["End ${loop}"].count }}` });
    const outside = await twice([
      each([SOME[0]], {}, [send()]),
      post('Ping', REFUSED, TOLERATED),
      post('Invoice', count('Each')),
    ]);
    expect(outside.second).toEqual(['Ping']);

    const body = [
      inner([SOME[0]], {}, [send()]),
      post('Charge', { ...count('Inner'), cents: '{{ $item }}' }),
      post('Mail', REFUSED),
    ];
    const inside = await twice([each([1], GO, body)], { setItems: { 0: 2 } });
    expect([inside.second, inside.report.output.errors[0].code]).toEqual([[], 'ALREADY_DONE']);
  },
);

test.concurrent(
  'outside loops, a read is replayed if a write of it has finished, and else made afresh',
  async () => {
    const of = { found: resultOf('Search') };
    expect((await twice([search, post('Mail', { ...of, ...REFUSED })])).second).toEqual(['Search', 'Mail']);
    const { second, report } = await twice([each(SOME, GO, [send()]), search, post('Charge', of)]);
    expect([second, report.status]).toEqual([['bad'], 'completed']);
  },
);

test.concurrent('a later loop overwrites what it had passed on of a loop that is repaired', async () => {
  const publish = put('Publish', { id: '{{ len($node["End Each"].results) }}' });
  const { api, first, second } = await twice([
    each(SOME, { ...GO, resultMode: 'all' }, [send()]),
    inner([1], {}, [publish]),
  ]);
  expect([first, second]).toEqual([
    ['good', 'bad', 1],
    ['bad', 2],
  ]);
  expect(api.calls[4].headers['idempotency-key']).not.toBe(api.calls[2].headers['idempotency-key']);
});

describe('under inOrderBy the latest version is the last to be saved', () => {
  const ordered = { ...GO, inOrderBy: '{{ 1 }}' };
  const save = put('Save', '{{ $item.save }}');

  test.concurrent('when the outer item makes another attempt', async () => {
    const versions = [{ save: { id: 1, statuses: [503, 200] } }, { save: { id: 2 } }];
    const { api } = await engine.run([
      each([1], RETRY, [inner(versions, ordered, [save]), post('Mail', { statuses: [503, 200] })]),
    ]);
    expect(api.sent()).toEqual([1, 2, 'Mail', 'Mail']);
  });

  test.concurrent('when both versions run again', async () => {
    const versions = [{ save: { id: 1, ...REFUSED } }, { save: { id: 2 } }];
    const { second } = await twice([each(versions, ordered, [save, post('Mail', REFUSED)])]);
    expect(second).toEqual([1, 'Mail', 2, 'Mail']);
  });
});

test.concurrent('a trial rolls back a transaction that makes room for all its items', async () => {
  const sql = (name: string, query: string, url?: string) => step(name, 'sql', { url, query });
  const url = 'sqlite:trial.db';
  const body = [
    sql('Clear', 'delete from t'),
    each([1, 2], {}, [sql('Add', "insert into t values ('new')")]),
  ];
  const nodes = [
    sql('Make', "create table t as select 'old' as a", url),
    step('Replace', 'transaction', { url }, { body }),
    sql('Read', 'select a from t', url),
  ];
  const { report } = await engine.run(nodes, {}, { limit: 1 });
  expect([report.nodes.Replace.status, report.output]).toEqual(['skipped', [{ a: 'old' }]]);
});

test.concurrent.each<[string, object]>([
  ['null in a text', { query: { q: 'customer:{{ null }}' } }],
  ['null in an object', { query: { where: { id: '{{ null }}' } } }],
  ['an empty object', { query: '{{ pick({id: 1}, ["idd"]) }}' }],
  ['null as all that follows the path', { url: '{{ $vars.api }}/x?{{ null }}' }],
])('a DELETE is not sent without its filter: %s', async (_, config) => {
  const { api, report } = await engine.run([
    step('Drop', 'http', { method: 'DELETE', url: '{{ $vars.api }}/x', ...config }),
  ]);
  expect([report.status, api.calls]).toEqual(['failed', []]);
});
