import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { simulate } from '../../src';
import { useWorker } from '../support/fanfold';
import { DISPATCHES, all, constant, each, send, step } from '../support/pipelines';

const engine = useWorker({ env: { FANFOLD_SECRET_TOKEN: 'a-long-token' } });

const call = (name: string, method: string, more?: object) =>
  step(
    name,
    'http',
    {
      method,
      url: `{{ $vars.api }}/${method}/${name}/{{ $item }}`,
      query: { at: '{{ $index }}' },
      headers: { 'x-item': '{{ $item }}' },
      ...(method !== 'GET' && { body: { third: '{{ 1 / ($item - 3) }}' } }),
    },
    more,
  );

/** Pipelines whose requests do not depend on replies. The item 3 fails in a write's template. */
const pipelines = fc
  .record({
    items: fc.uniqueArray(fc.integer({ min: 1, max: 5 }), { minLength: 2, maxLength: 4 }),
    errorMode: fc.constantFrom('continue', 'stopOnFirst', 'continueWithRetry'),
    calls: fc.array(
      fc.record({
        method: fc.constantFrom('GET', 'POST', 'PUT', 'DELETE'),
        isForSome: fc.boolean(),
        isInner: fc.boolean(),
      }),
      { minLength: 1, maxLength: 3 },
    ),
  })
  .map(({ items, errorMode, calls }) => (dispatch: string) => {
    const body = calls.map(({ method, isForSome, isInner }, at) => {
      const node = call(`Call${at}`, method, isForSome ? { when: '{{ $item % 2 == 1 }}' } : {});
      return isInner
        ? step(`Inner${at}`, 'forEach', { sourceArray: '{{ [$item, 9] }}' }, { body: [node] })
        : node;
    });
    const after = step('Tell', 'http', {
      method: 'POST',
      url: '{{ $vars.api }}/Tell',
      body: '{{ $node["End Each"].errorCount }}',
    });
    return {
      names: calls.map((_, at) => `Call${at}`),
      nodes: [each(items, { errorMode, dispatch, resultMode: 'all' }, body), after],
    };
  });

/** Without what differs between any two runs. An inner loop has a dispatch only where it is a workflow. */
const comparable = (value: unknown) =>
  JSON.parse(
    JSON.stringify(value, (key, member) =>
      ['id', 'startedAt', 'durationMs', 'dispatch', 'idempotency-key', 'sent'].includes(key)
        ? undefined
        : member,
    ).replace(/127\.0\.0\.1:\d+/g, 'api'),
  );

test.concurrent.each(DISPATCHES)('a dry run and a simulation do what the real run does (%s)', (dispatch) =>
  fc.assert(
    fc.asyncProperty(pipelines, async (make) => {
      const { names, nodes } = make(dispatch);
      const more = { settings: { historyDetail: 'full' } };
      const [real, dry] = await Promise.all([
        engine.run(nodes, more),
        engine.run(nodes, {}, { dryRun: true }),
      ]);
      const requestsOf = async ({ run, report }: typeof real) => {
        const lines = await Promise.all(names.map((name) => all(run.items(name, { status: 'completed' }))));
        return [
          ...lines.flat().map(({ request }) => request),
          ...(report.nodes.Tell.request ? [report.nodes.Tell.request] : []),
        ];
      };
      const recorded = await requestsOf(real);
      expect(comparable(await requestsOf(dry))).toEqual(comparable(recorded));
      const seen = (api: typeof real.api) => api.calls.map(({ url }) => api.url + url).sort();
      expect(seen(real.api)).toEqual(recorded.map(({ url }) => url).sort());
      expect(comparable(seen(dry.api))).toEqual(
        comparable(seen(real.api).filter((line) => line.includes('/GET/'))),
      );

      const mocks = Object.fromEntries(
        [...names, 'Tell'].map((name) => [name, ({ body }: any) => ({ body })]),
      );
      const { report, requests } = await simulate(engine.sandbox.pipeline(nodes, more) as any, { mocks });
      expect(comparable(report)).toEqual(comparable(real.report));
      expect(comparable([...names, 'Tell'].flatMap((name) => requests[name] ?? []))).toEqual(
        comparable(recorded),
      );
    }),
    { numRuns: 3, seed: 1 + DISPATCHES.indexOf(dispatch), endOnFailure: true },
  ),
);

test.concurrent.each(['activity', 'child'])(
  "a dry run calls no activity of a user's own, and needs no worker for it (%s)",
  async (dispatch) => {
    const own = step('Own', 'activity', { name: 'charge', taskQueue: 'nobody', args: ['{{ $item }}'] });
    const { run, report } = await engine.run([each([7], { dispatch }, [own])], {}, { dryRun: true });
    expect(report.status).toBe('completed');
    expect(await all(run.items('Own'))).toMatchObject([
      { request: { args: [7], sent: false }, output: '<Own>' },
    ]);
  },
);

test.concurrent(
  'by default only a failed step keeps its request, also one that many rows shared',
  async () => {
    const bulk = { size: 2, row: '{{ $item }}', error: '{{ $row == 2 ? "no" : null }}' };
    const headers = { authorization: 'Bearer {{ $secret.TOKEN }}' };
    const { run, report } = await engine.run([
      each([1, 2], { errorMode: 'continue' }, [
        step('Send', 'http', {
          method: 'POST',
          url: '{{ $vars.api }}/send',
          headers,
          body: '{{ $rows }}',
          bulk,
        }),
      ]),
      step('No', 'fail', { message: 'no {{ 1 + 1 }}' }),
    ]);
    const [good, bad] = await all(run.items('Send'));
    expect(good.request).toBeUndefined();
    expect(bad.request).toMatchObject({ headers: { authorization: 'Bearer ***' }, body: [1, 2] });
    expect(report.nodes.No.request).toEqual({ message: 'no 2' });
  },
);

test.concurrent('a secret is hidden whole, also beside any part of itself', async () => {
  const parts = ['[0:6]', '[2:8]', '[-5:]'].map((slice, at) => [`x-${at}`, `{{ $secret.TOKEN${slice} }}`]);
  const headers = { ...Object.fromEntries(parts), 'x-whole': '{{ $secret.TOKEN }}' };
  const { report } = await engine.run([
    step('Send', 'http', { url: '{{ $vars.api }}/send', headers, successIf: '{{ false }}' }),
  ]);
  expect(report.nodes.Send.request).toMatchObject({
    headers: Object.fromEntries(Object.keys(headers).map((name) => [name, '***'])),
  });
});

test.concurrent('the summary of a dry run says what would be sent, and how to send it', async () => {
  const { sandbox } = engine;
  const body = [
    send({ id: '{{ $item }}' }),
    step('Save', 'writeFile', { path: 'dry.csv', value: { id: '{{ $item }}' } }),
    constant('Sum', '{{ $node["Send"].result.n + 1 }}', { when: '{{ $item == 3 }}' }),
  ];
  const file = sandbox.file([
    step('Read', 'sql', { url: 'sqlite:dry.db', query: 'select 1' }),
    each([1, 2, 3], { rateLimit: { perHour: 1 }, budget: { limit: 1, cost: 1 } }, body),
  ]);
  const { status, stdout } = await sandbox.fanfold(
    'run',
    file,
    '--dry-run',
    '--id',
    'look',
    '--set',
    'a=b c',
  );
  expect(status).toBe(0);
  expect(stdout).toContain(
    `Send would make 3 calls. The first:\n    POST ${sandbox.api.url}/send\n    content-type: application/json\n    {"id":1}`,
  );
  expect(stdout).toContain('Save would commit 2 rows. The first:\n    path: dry.csv');
  expect(stdout).toContain('1 item ended at Sum: it needs the result of "Send"');
  expect(stdout).toMatch(/fanfold run pipeline.json --set 'a=b c'\n$/);
  expect([
    sandbox.api.calls,
    ...['dry.csv', 'dry.db'].map((name) => fs.existsSync(path.join(sandbox.folder, name))),
  ]).toEqual([[], false, false]);

  await expect(engine.client.start(path.join(sandbox.folder, file), { id: 'look' })).rejects.toThrow(
    /taken by a dry run/,
  );
  await expect((await engine.client.run('look')).retry()).rejects.toThrow(/dry run/);
});

test.concurrent(
  'a dry run of a sync holds back its removals and its finally, and leaves the memory alone',
  async () => {
    const remove = step('Remove', 'http', { method: 'DELETE', url: '{{ $vars.api }}/{{ $item }}' });
    const sync = (items: number[], dryRun = false) =>
      engine.run(
        [
          each(
            items,
            { itemKey: '{{ $item }}', remember: true },
            [send(1, { settings: { once: { key: '{{ $item }}' } } })],
            { onRemoved: [remove] },
          ),
        ],
        { name: 'sync', finally: [step('Tell', 'http', { method: 'POST', url: '{{ $vars.api }}/tell' })] },
        { dryRun },
      );
    await sync([1, 2]);
    const dry = await sync([2, 3], true);
    expect(dry.api.calls).toEqual([]);
    expect(await dry.run.calls()).toMatchObject(
      ['Send', 'Remove', 'Tell'].map((node) => ({ node, held: 1, first: { sent: false } })),
    );
    const { stdout } = await engine.sandbox.fanfold('show', dry.run.id);
    expect(stdout).toContain('Each would have 1 added, 0 changed and 1 removed, and leave 1 unchanged.');
    expect((await sync([2, 3])).api.calls.map(({ url }) => url)).toEqual(['/send', '/1', '/tell']);
  },
);

test.concurrent('the first call that a dry run shows is one that would be made', async () => {
  const call = step('Send', 'http', {
    method: 'POST',
    url: '{{ $vars.api }}',
    headers: { a: '{{ $item }}' },
  });
  const config = { itemKey: '{{ $index }}', remember: true, errorMode: 'continue' };
  const night = (items: string[], dryRun: boolean) =>
    engine.run(
      [
        each(items, config, [
          call,
          step('Break', 'fail', { message: 'no' }, { when: '{{ $item == "old" }}' }),
        ]),
      ],
      { name: 'first' },
      { dryRun },
    );
  await night(['old'], false);
  const { run } = await night(['changed', 'new'], true);
  expect(await run.calls()).toMatchObject([{ held: 1, first: { headers: { a: 'new' } } }]);
});
