import { setTimeout as sleep } from 'node:timers/promises';
import { useWorker } from '../support/fanfold';
import { api, inTurn, json, type Route } from '../support/http-node';

const engine = useWorker();
const QUICK = { initialDelayMs: 50, jitterFactor: 0.5 };
const OUTCOMES = {
  result: '{{ $response.body[$rowIndex] }}',
  error: '{{ $response.body[$rowIndex]?.error }}',
};

/** With a `maxWait` of an hour, a request that waits for rows which cannot come fails its test. */
const upsert = (bulk: object, rest = {}, name = 'Upsert') => ({
  name,
  type: 'http',
  config: {
    method: 'POST',
    url: `${api.url}/${name}`,
    body: '{{ $rows }}',
    bulk: { row: '{{ $item }}', maxWait: '1h', ...bulk },
  },
  ...rest,
});
const each = (count: number, config: object, body: object[], name = 'Each') => ({
  name,
  type: 'forEach',
  config: { sourceArray: `{{ 0..${count - 1} }}`, resultMode: 'all', ...config },
  body,
});
const sent = () => api.calls.map(({ body }) => JSON.parse(body));
const byRow =
  (outcome: (row: any) => unknown): Route =>
  (response, request, body) =>
    json(JSON.parse(body).map(outcome))(response, request, body);

test('each row has its own outcome, and those that are retried are grouped afresh', async () => {
  const errors = {
    1: 'no such country',
    3: { message: 'locked', transient: true },
    6: { message: 'busy', transient: true },
    7: { code: 42 },
  };
  api.routes['*'] = byRow((row) => {
    const error = errors[row];
    if (error?.transient) delete errors[row];
    return row === 8 ? null : { row, error };
  });
  const policy = { concurrency: 2, errorMode: 'continueWithRetry', itemRetryConfig: { initialDelayMs: 500 } };
  const { run, report } = await engine.run([each(10, policy, [upsert({ size: 5, ...OUTCOMES })])]);
  expect(report.output.errors).toMatchObject([
    { index: 1, code: 'REJECTED', error: expect.stringContaining('no such country') },
    { index: 7, code: '42' },
    { index: 8, code: 'UNKNOWN_OUTCOME' },
  ]);
  expect(sent().sort()).toEqual([
    [0, 1, 2, 3, 4],
    [3, 6],
    [5, 6, 7, 8, 9],
  ]);

  api.routes['*'] = byRow((row) => ({ row }));
  const { output } = (await (await run.retry({ unknown: 'resend' })).result()) as any;
  expect([sent().slice(3).flat().sort(), output.results.map(({ Upsert }) => Upsert.row)]).toEqual([
    [1, 7, 8],
    [...Array(10).keys()],
  ]);
});

test.each([
  ['its item', { errorMode: 'continueWithRetry', itemRetryConfig: QUICK }, {}],
  ['the node', {}, { settings: { retryOnFail: true, retry: QUICK } }],
])('a request that fails and is retried by %s goes again whole, under its key', async (_, policy, rest) => {
  api.routes['*'] = inTurn(json(null, 503), json(null));
  const row = { id: '{{ $item }}', key: '{{ $idempotencyKey }}' };
  const { report } = await engine.run([each(4, policy, [upsert({ size: 10, row }, rest)])]);
  expect(report.output).toMatchObject({ successCount: 4, results: Array(4).fill({ Upsert: null }) });
  const [first, second] = api.calls.map(({ body, headers }) => [body, headers['idempotency-key']]);
  expect([api.calls.length, second, new Set(sent()[0].map(({ key }) => key)).size]).toEqual([2, first, 4]);
});

test('concurrency counts the requests of all its nodes, also when they are not full', async () => {
  let [inFlight, peak] = [0, 0];
  api.routes['*'] = async (response) => {
    peak = Math.max(peak, ++inFlight);
    await sleep(60);
    inFlight--;
    response.end();
  };
  const body = [
    upsert({ size: 10, maxWait: '1ms' }),
    upsert({ size: 3 }, { when: '{{ $item % 2 == 0 }}' }, 'Even'),
  ];
  const { report } = await engine.run([each(45, { concurrency: 2 }, body)]);
  expect([report.output.successCount, peak, sent().flat().length]).toEqual([45, 2, 45 + 23]);
});

test('a request does not wait longer than maxWait for a slow item', async () => {
  const wait = { name: 'Wait', type: 'wait', config: { duration: 1 }, when: '{{ $item == 0 }}' };
  await engine.run([each(3, {}, [wait, upsert({ size: 3, maxWait: '200ms' })])]);
  expect(sent()).toEqual([[1, 2], [0]]);
});

test.each(['activity', 'child', 'chunk'])(
  'an inner loop under %s groups the rows of one outer item',
  async (dispatch) => {
    const inner = upsert({ size: 2 });
    inner.config.url += '/{{ $outer }}';
    await engine.run([each(2, { dispatch, itemName: 'outer' }, [each(3, {}, [inner], 'Inner')])]);
    expect(api.calls.map(({ url, body }) => url + body)).toEqual([
      '/Upsert/0[0,1]',
      '/Upsert/0[2]',
      '/Upsert/1[0,1]',
      '/Upsert/1[2]',
    ]);
  },
);

test('rows that wait for each other, by inOrderBy, go in requests of their own', async () => {
  await engine.run([each(6, { inOrderBy: '{{ $item % 2 }}' }, [upsert({ size: 5 })])]);
  for (const parity of [0, 1]) {
    const parts = sent().map((rows) => rows.filter((row) => row % 2 === parity));
    expect(parts.filter((rows) => rows.length)).toEqual([[parity], [parity + 2], [parity + 4]]);
  }
});

test('the nodes before and after a request run once for each item, and see its own values', async () => {
  const set = (name: string, value: string) => ({ name, type: 'set', config: { value } });
  api.routes['*'] = byRow((row) => row);
  const body = [
    set('Made', '{{ $item }} at {{ now() }}'),
    upsert({ size: 3, row: '{{ $node["Made"].result }}', result: OUTCOMES.result }),
    each(2, {}, [set('Index', '{{ $index }}')], 'Inner'),
  ];
  const { results } = (await engine.run([each(4, {}, body)])).report.output;
  expect(results.map(({ Made }) => Made)).toEqual(sent().flat().sort());
  for (const result of results) {
    expect(result.Upsert).toBe(result.Made);
    expect(result['End Inner'].results).toMatchObject([{ Index: 0 }, { Index: 1 }]);
  }
});

test('at a timeout, a request in flight is seen through, and a retry goes on after it', async () => {
  api.routes['*'] = async (response) => {
    await sleep(2500);
    response.end();
  };
  const body = [upsert({ size: 2 }, {}, 'First'), upsert({ size: 2 }, {}, 'Second')];
  const inner = { ...each(2, {}, body, 'Inner'), settings: { timeout: '2s' } };
  const { run } = await engine.run([each(1, { dispatch: 'chunk' }, [inner])]);
  expect(api.calls.map(({ url }) => url)).toEqual(['/First']);

  api.routes['*'] = json(null);
  await (await run.retry()).result();
  expect(api.calls.map(({ url }) => url)).toEqual(['/First', '/Second']);
});
