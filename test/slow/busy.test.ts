import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, each, range, step } from '../support/pipelines';

const engine = useWorker();
const TWICE = { maxAttempts: 2, initialDelayMs: 1 };
const RETRIES = { errorMode: 'continueWithRetry', itemRetryConfig: TWICE };

/** `answer` gives a call's status, and may give its headers and body. */
async function serve(answer: (call: any, number: number) => any) {
  const calls: any[] = [];
  const server = http.createServer(async (request, response) => {
    const call: any = {
      url: request.url,
      key: request.headers['idempotency-key'],
      body: await text(request),
    };
    const [status, headers, body = {}] = await answer(call, calls.push(call));
    call.status = status;
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const post = (more?: object) => step('Call', 'http', { method: 'POST', url, body: '{{ $item }}', ...more });
  return { calls, url, post };
}

async function waitingOf(run) {
  let waiting;
  await until(async () => ({ waiting } = await run.report()).waiting, 'the report to say that it waits');
  return waiting;
}

test.concurrent.each([
  ...DISPATCHES.map((dispatch) => [dispatch, { dispatch }, {}]),
  // The one worker turns the second lane away until that is cancelled. Only in some runs do the two cross.
  ...range(6).map((run) => [`shared lanes ${run}`, { dispatch: 'chunk', workers: 2 }, {}]),
  ['bulk', {}, { body: '{{ $rows }}', bulk: { size: 2, row: '{{ $item }}' } }],
] as [string, object, any][])(
  'an outage is waited out, and writes that got no answer go again under their keys (%s)',
  async (_, config, more) => {
    let isBack = false;
    const { calls, post } = await serve((_, number) => [number <= 4 || isBack ? 200 : 502]);
    const settings = { ...RETRIES, concurrency: 8, ...config };
    const { run } = await engine.start([each(range(24), settings, [post(more)])]);
    expect((await waitingOf(run)).reason).toBe('the server of "Call" is down');
    isBack = true;
    const { nodes, waiting } = await run.result();

    const itemsIn = (some: any[]) => new Set(some.flatMap(({ body }) => JSON.parse(body)));
    const [missed, taken] = [502, 200].map((status) =>
      itemsIn(calls.filter((call) => call.status === status)),
    );
    expect(taken.size).toBeGreaterThanOrEqual(20);
    expect(nodes.Each.items).toMatchObject({ succeeded: taken.size, resent: missed.size });
    expect(new Set(calls.map(({ key, body }) => key + body)).size).toBe(more.bulk ? 12 : 24);
    expect(waiting).toBeUndefined();
  },
);

test.concurrent.each(DISPATCHES)('under auto, what is one too many is sent again (%s)', async (dispatch) => {
  let inFlight = 0;
  const { calls, post } = await serve(async () => {
    if (inFlight === 2) return [429];
    inFlight++;
    await until(() => calls.length > 2, 'a third call');
    inFlight--;
    return [200];
  });
  const { run } = await engine.start([each(range(12), { dispatch, concurrency: 'auto' }, [post()])]);
  expect((await run.result()).nodes.Each.items).toEqual({ total: 12, succeeded: 12, failed: 0 });
  expect(calls.length).toBeGreaterThan(12);
});

test.concurrent(
  'a paged read goes on from the page that met a limit, with no attempt and no time used',
  async () => {
    const { calls, url } = await serve(({ url }, number) => {
      const page = Number(url.slice(1));
      if (number === 2 || number === 4) return [429, { 'retry-after': '4' }];
      return [200, {}, { rows: [page], next: page < 3 ? `/${page + 1}` : null }];
    });
    const paginate = { items: '{{ $response.body.rows }}', next: '{{ $response.body.next }}' };
    const settings = { timeout: '5s', retryOnFail: true, retry: TWICE };
    const { run } = await engine.start([step('Read', 'http', { url: `${url}/1`, paginate }, { settings })]);
    expect((await run.result()).output).toEqual([1, 2, 3]);
    expect(calls.map(({ url }) => url)).toEqual(['/1', '/2', '/2', '/3', '/3']);
  },
);

test.concurrent('a node outside loops says that it waits', async () => {
  const { calls, url } = await serve(() => [429, { 'retry-after': '600' }]);
  const { run } = await engine.start([step('Read', 'http', { url }, { settings: { retryOnFail: true } })]);
  expect((await waitingOf(run)).reason).toBe('the server of "Read" is at its limit');
  await run.stop();
  await run.result();
  expect(calls).toHaveLength(1);
});

test.concurrent.each(DISPATCHES)('a success that says none remain holds the loop (%s)', async (dispatch) => {
  const { calls, post } = await serve(() => [200, { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 600 }]);
  const { run } = await engine.start([each(range(3), { dispatch }, [post()])]);
  expect(Date.parse((await waitingOf(run)).until)).toBeGreaterThan(Date.now() + 500_000);
  await run.stop();
  await run.result();
  expect(calls).toHaveLength(1);
});
