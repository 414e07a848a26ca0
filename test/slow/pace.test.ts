import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PAUSED_MEMO } from '../../src/protocol/control';
import type { Api } from '../support/api';
import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, all, each, range, resultOf, send, sendAgain, step } from '../support/pipelines';

// When an attempt may start: holds, pauses, limits and their changes. Most of these wait, so they run side by side.

const engine = useWorker({ env: { FANFOLD_CHUNK_MS: '500' } });

/** A pause takes effect within 2 s, and a tuning within 3. */
const TAKES_EFFECT_MS = 3000;
/** Long enough to see a call that should not come. */
const QUIET_MS = 1000;
const QUICKLY = { maxAttempts: 3, initialDelayMs: 1 };
const ITEM_RETRIES = { errorMode: 'continueWithRetry', itemRetryConfig: QUICKLY };
const NODE_RETRIES = { settings: { retryOnFail: true, retry: QUICKLY } };
const POLICIES = {
  'no retries': [{ errorMode: 'continue' }, {}],
  'item retries': [ITEM_RETRIES, {}],
  'node retries': [{}, NODE_RETRIES],
};

const named = (name: string, node: object) => ({ ...node, name });
const called = (api: Api, times: number) => until(() => api.calls.length >= times, `call ${times}`);

/** Waits for a call that should not come, and the longer the slower the machine is. */
async function whileAnotherRuns(dispatch: string) {
  await engine.run([each([{}, {}], { dispatch }, [send()])]);
  await sleep(QUIET_MS);
}

/** A signal goes from a run to its loops through the server, which takes the longer the busier it is. */
async function hasHeardOfPause(workflowId: string) {
  const loop = (await engine.sandbox.temporal()).workflow.getHandle(workflowId);
  await until(async () => (await loop.describe()).memo?.[PAUSED_MEMO], `the pause to reach ${workflowId}`);
}

async function tune(id: string, ...flags: string[]) {
  expect(await engine.sandbox.fanfold('tune', id, ...flags)).toMatchObject({ status: 0 });
}

test.concurrent.each(DISPATCHES)(
  'after a 429 for an hour, only the items in flight were sent, whatever retries them (%s)',
  async (dispatch) => {
    const refused = range(20).map((id) => ({ id, hang: true, statuses: [429], retryAfter: '3600' }));
    const counts = Object.entries(POLICIES).map(async ([policy, [config, settings]]) => {
      const { api, run } = await engine.start([
        each(refused, { dispatch, concurrency: 4, ...config }, [send(undefined, settings)]),
      ]);
      await called(api, 4);
      api.release();
      await whileAnotherRuns(dispatch);
      await run.stop();
      await run.result();
      return [policy, api.calls.length];
    });
    expect(await Promise.all(counts)).toEqual(Object.keys(POLICIES).map((policy) => [policy, 4]));
  },
);

test.concurrent.each(DISPATCHES)(
  "one item's 429 holds the others' retries, later steps and inner loops, until it is over (%s)",
  async (dispatch) => {
    const outcomes = Object.entries(POLICIES).map(async ([policy, [config, settings]]) => {
      const troubles = [{ statuses: [429, 200], retryAfter: '5' }, { statuses: [503, 200] }];
      const items = range(5).map((id) => ({ id, hang: id < 4, ...troubles[id] }));
      const later = named('Later', send({ id: 'later' }, { when: '{{ $index == 2 }}' }));
      const inner = named(
        'Inner',
        each('{{ $index == 3 ? [1] : [] }}', {}, [named('Within', send({ id: 'inner' }))]),
      );
      const { api, run } = await engine.start([
        each(items, { dispatch, concurrency: 4, ...config }, [
          send(undefined, settings),
          later,
          { ...inner, after: 'Send' },
        ]),
      ]);
      await called(api, 4);
      api.mended = true;
      const refusedAt = performance.now();
      api.release(({ id }) => id === 0);
      await sleep(TAKES_EFFECT_MS);
      api.release();
      const { output }: any = await run.result();
      const early = api.calls.slice(4).filter(({ at }) => at < refusedAt + 4950);
      expect([policy, early.map(({ body }) => body.id), output.successCount]).toEqual([
        policy,
        [],
        policy === 'no retries' ? 3 : 5,
      ]);
      expect(api.sent()).toEqual(expect.arrayContaining([4, 'later', 'inner']));
    });
    await Promise.all(outcomes);
  },
);

test.concurrent.each(DISPATCHES)(
  'a pause holds the retries of items and of nodes, and the next node outside any loop (%s)',
  async (dispatch) => {
    const flaky = (id: string) => ({ id, hang: true, statuses: [503] });
    const loops = (['item retries', 'node retries'] as const).map((name) => {
      const [config, settings] = POLICIES[name];
      return named(
        name,
        each([flaky(name)], { dispatch, ...config }, [named(`Send ${name}`, send(undefined, settings))], {
          after: [],
        }),
      );
    });
    const { api, run } = await engine.start([
      named('First', send({ id: 'first', hang: true })),
      named('Second', send({ id: 'second' })),
      named('Alone', send(flaky('alone'), { after: [], ...NODE_RETRIES })),
      ...loops,
    ]);
    await called(api, 4);
    await run.pause();
    for (const { name } of loops) await hasHeardOfPause(`${run.id}/${name}`);
    await Promise.all([sleep(TAKES_EFFECT_MS), whileAnotherRuns(dispatch)]);
    api.mended = true;
    api.release();
    await whileAnotherRuns(dispatch);
    expect(api.sent().slice(4)).toEqual([]);
    expect((await engine.client.runs()).find(({ id }) => id === run.id)).toMatchObject({
      paused: true,
      noWorker: undefined,
    });
    await run.resume();
    expect([(await run.result()).status, api.calls.length]).toEqual(['completed', 8]);
  },
);

test.concurrent.each(DISPATCHES)(
  'a Stop counts and lists what it interrupted, and a retry runs it (%s)',
  async (dispatch) => {
    const items = range(7).map((id) => ({ id, hang: id === 1 || id === 4 }));
    const { api, run } = await engine.start([each(items, { dispatch, concurrency: 2 }, [sendAgain()])]);
    await called(api, 5);
    await run.stop();
    expect((await run.result()).nodes.Each.items).toEqual({
      total: 7,
      succeeded: 3,
      failed: 0,
      interrupted: 2,
    });
    const listed = async (filter: object) =>
      (await all(run.items('Each', filter))).map(({ index, status }) => `${index} ${status}`);
    expect(await listed({ status: 'interrupted' })).toEqual(['1 interrupted', '4 interrupted']);
    expect(await listed({})).toEqual(['0 completed', '2 completed', '3 completed']);
    api.mended = true;
    expect((await (await run.retry()).result()).nodes.Each.items).toEqual({
      total: 7,
      succeeded: 7,
      failed: 0,
      resent: 2,
    });
    expect(api.sent().slice(5).sort()).toEqual([1, 4, 5, 6]);
  },
);

test.concurrent.each(DISPATCHES)(
  'items that hang, back off or wait hold up no other, and are sent once (%s)',
  async (dispatch) => {
    const total = dispatch === 'chunk' ? 150 : 10;
    const items = range(total).map((id) => ({
      id,
      delayMs: 10,
      hang: id === 0,
      statuses: [id === 1 ? 503 : 200],
    }));
    const anHour = { initialDelayMs: 3_600_000, maxDelayMs: 3_600_000 };
    const body = [send(), step('Wait', 'wait', { duration: '50s' }, { when: '{{ $index == 2 }}' })];
    const { api, run } = await engine.start([
      each(items, { dispatch, concurrency: 4, ...ITEM_RETRIES, itemRetryConfig: anHour }, body),
    ]);
    await until(async () => (await run.report()).nodes.Each?.items?.succeeded === total - 3);
    await run.stop();
    expect([(await run.result()).nodes.Each.items!.succeeded, api.calls.length]).toEqual([total - 3, total]);
  },
);

test.concurrent.each(DISPATCHES)(
  'tune raises and lowers the concurrency, and sets and lifts a rate (%s)',
  async (dispatch) => {
    const items = range(12).map((id) => ({ id, hang: true }));
    const { api, run } = await engine.start([each(items, { dispatch, concurrency: 2 }, [send()])]);
    await called(api, 2);
    await tune(run.id, '--concurrency', '5');
    await called(api, 5);

    // One start in 1,000 s: at most one comes before the rate is lifted.
    await run.tune({ concurrency: 3, rate: 0.001 });
    await sleep(TAKES_EFFECT_MS);
    expect(api.calls).toHaveLength(5);
    api.release();
    await sleep(QUIET_MS);
    expect(api.calls.length).toBeLessThanOrEqual(6);
    await run.tune({ rate: 0 });
    await called(api, 8);
    await sleep(QUIET_MS);
    expect(api.calls).toHaveLength(8);
    api.mended = true;
    api.release();
    expect([(await run.result()).status, api.calls.length]).toEqual(['completed', 12]);
  },
);

test.concurrent.each(DISPATCHES)(
  'a budget counts failed items too, pauses the run, and a higher one resumes it (%s)',
  async (dispatch) => {
    const items = range(10).map((id) => ({
      id,
      cost: id === 0 ? null : 2,
      statuses: [id === 1 ? 400 : 200],
    }));
    const budget = { cost: '{{ $item.cost }}', limit: '{{ $trigger.result }}' };
    const { api, run } = await engine.start(
      [each(items, { dispatch, budget, errorMode: 'continue' }, [send()])],
      {},
      { input: 6 },
    );
    await until(async () => (await run.report()).paused);
    await sleep(QUIET_MS);
    expect(await run.report()).toMatchObject({
      status: 'running',
      pausedBy: 'budget',
      nodes: { Each: { spent: 6 } },
    });
    expect((await engine.client.runs()).find(({ id }) => id === run.id)).toMatchObject({
      pausedBy: 'budget',
      items: { succeeded: 3, failed: 1 },
    });
    expect(api.calls).toHaveLength(4);
    await run.tune({ budget: 50 });
    const report = await run.result();
    expect([report.nodes.Each, report.paused, api.calls.length]).toEqual([
      expect.objectContaining({ spent: 18 }),
      undefined,
      10,
    ]);
  },
);

test.concurrent(
  'limits may come from the input and the vars, and a bad one fails before any item',
  async () => {
    const config = {
      concurrency: '{{ $trigger.result }}',
      workers: '{{ len([$vars.api]) }}',
      rateLimit: { perMinute: '{{ $trigger.result * 6000 }}' },
    };
    const nodes = [
      each(
        range(6).map((id) => ({ id, hang: true })),
        config,
        [send()],
      ),
    ];
    const { api, run } = await engine.start(nodes, {}, { input: 3 });
    await called(api, 3);
    await sleep(QUIET_MS);
    api.mended = true;
    api.release();
    expect([(await run.result()).status, api.mostInFlight]).toEqual(['completed', 3]);

    const bad = await engine.run(nodes, {}, { input: 0 });
    expect([bad.report.status, bad.report.error, bad.api.calls]).toEqual([
      'failed',
      expect.stringMatching(/concurrency|perMinute/),
      [],
    ]);
  },
);

test.concurrent('a loop that fails for a lost page still reports the items that it sent', async () => {
  const { sandbox } = engine;
  sandbox.write(
    'long.jsonl',
    range(2000)
      .map((id) => `"line ${id}.${'-'.repeat(1000)}"\n`)
      .join(''),
  );
  const { api, run } = await engine.start([
    step('Lines', 'readFile', { path: 'long.jsonl' }),
    each(resultOf('Lines'), { concurrency: 16 }, [send({ hang: '{{ $index < 16 }}' })]),
  ]);
  await called(api, 16);
  const store = path.join(sandbox.home, 'store');
  const pages = (fs.readdirSync(store, { recursive: true }) as string[]).filter((name) =>
    /[0-9a-f]{64}$/.test(name),
  );
  for (const page of pages.map((name) => path.join(store, name)))
    if (fs.readFileSync(page).includes('line 1700.')) fs.rmSync(page);
  api.release();

  const { code, nodes } = await run.result();
  const { succeeded } = nodes.Each.items!;
  expect([code, nodes.Each.status, nodes.Send.status, nodes.Send.count]).toEqual([
    'STORE',
    'failed',
    'completed',
    succeeded,
  ]);
  expect(succeeded).toBeGreaterThanOrEqual(Math.max(16, api.calls.length - 16));
  expect(await all(run.items('Each'))).toHaveLength(succeeded);
});
