import type { Run } from '../../src';
import type { Api } from '../support/api';
import { onCluster, until, useWorker } from '../support/fanfold';
import { DISPATCHES, all, each, range, send } from '../support/pipelines';

const engine = useWorker();
const post = (name: string, body: object) => ({ ...send(body), name });

/** The second write of items 2 and 3 is never answered. */
const BODY = [
  post('First', { id: 'first {{ $item }}' }),
  post('Second', { id: 'second {{ $item }}', hang: '{{ $item == 2 || $item == 3 }}' }),
];
const HUNG = ['second 2', 'second 3'];
const twice = (api: Api) => api.sent().filter((id, at, ids) => ids.indexOf(id) < at);

const loopOver = (source: unknown, config: object, body: object[] = BODY) =>
  each(source, { concurrency: 2, errorMode: 'continue', ...config }, body);
const flat = (dispatch: string, config: object = {}) => loopOver(range(6), { dispatch, ...config });
const nested = (outer: string, inner: string, config: object = {}) =>
  loopOver([range(6)], { dispatch: outer }, [
    post('Outer', { id: 'outer' }),
    { ...loopOver('{{ $item }}', { dispatch: inner, ...config }), name: 'Inner' },
  ]);

/** Its title, the loop, and the workflow to end by what its id adds to the run's. `~` is a lane. */
const CASES: [string, object, string, ('terminate' | 'cancel')?][] = [
  ...DISPATCHES.flatMap((dispatch): typeof CASES => [
    [`the run (${dispatch})`, flat(dispatch), ''],
    [`the loop (${dispatch})`, flat(dispatch), '/Each'],
    [`a run in an inner loop (${dispatch})`, nested(dispatch, 'auto'), ''],
    [`an item in its inner loop (${dispatch})`, nested('child', dispatch), '/Each/0'],
  ]),
  ['a run whose lane outlives it', loopOver(range(257), { dispatch: 'activity', maxErrorCount: 0 }), ''],
  ['a lane', flat('chunk', { workers: 2 }), '/Each/~'],
  ['an inner loop', nested('child', 'chunk'), '/Each/0/Inner'],
  ['the lane of an inner loop', nested('child', 'chunk', { workers: 2 }), '/Each/0/Inner/~'],
  ['a cancelled item', nested('child', 'activity'), '/Each/0', 'cancel'],
];

async function end({ id }: Run, suffix: string, how: 'terminate' | 'cancel') {
  const { workflow } = await engine.sandbox.temporal();
  if (!suffix.endsWith('~')) return workflow.getHandle(id + suffix)[how]();
  const { raw } = await workflow.getHandle(id + suffix.slice(0, -2)).describe();
  for (const { workflowId } of raw.pendingChildren!) await workflow.getHandle(workflowId!)[how]();
}

test.concurrent.each(
  CASES.map(([title, loop, suffix, how = 'terminate']) => [title, loop, suffix, how] as const),
)(
  'after %s is ended from outside, a retry repeats no write unless it is told to',
  async (_, loop, suffix, how) => {
    const { api, run } = await engine.start([post('Before', { id: 'before' }), loop]);
    await until(() => HUNG.every((id) => api.sent().includes(id)));
    await end(run, suffix, how);
    await run.result();
    api.mended = true;

    const first = await run.retry();
    expect((await first.result()).status).toBe('completed_with_errors');
    expect(twice(api)).toEqual([]);
    const failed = await all(first.items('Second', { status: 'failed' }));
    expect(failed).toEqual(
      expect.arrayContaining(
        [2, 3].map((index) => expect.objectContaining({ index, code: 'UNKNOWN_OUTCOME' })),
      ),
    );

    const second = await first.retry({ unknown: 'resend' });
    expect((await second.result()).status).toBe('completed');
    expect(twice(api).sort()).toEqual(HUNG);
    expect(api.sent()).toEqual(expect.arrayContaining(range(6).map((id) => `second ${id}`)));
    const keys = new Set(api.calls.map(({ headers }) => headers['idempotency-key']));
    expect(keys.size).toBe(new Set(api.sent()).size);
  },
);

test.concurrent(
  'a top-level write that was in flight got no answer, and a wait that was over stays so',
  async () => {
    const wait = { name: 'Wait', type: 'wait', config: { duration: '10ms' } };
    const { api, run } = await engine.start([
      post('A', { id: 'a' }),
      wait,
      post('B', { id: 'b', hang: true }),
    ]);
    await until(() => api.calls.length === 2);
    await end(run, '', 'terminate');
    api.mended = true;
    await expect(run.retry()).rejects.toThrow(/UNKNOWN_OUTCOME/);
    const { status, nodes } = await (await run.retry({ unknown: 'resend' })).result();
    expect([status, nodes.Wait.reused, api.sent()]).toEqual(['completed', true, ['a', 'b', 'b']]);
    expect(api.calls[2].headers['idempotency-key']).toBe(api.calls[1].headers['idempotency-key']);
  },
);

test.concurrent.each([
  ['its node', {}, { retryOnFail: true, retry: { maxAttempts: 50, initialDelayMs: 300, multiplier: 1 } }],
  ['the end of an outage', { errorMode: 'continueWithRetry' }, {}],
])('a loop that loses one lane ends, though an item of another waits for %s', (_, config, settings) =>
  onCluster(async (sandbox) => {
    await Promise.all([sandbox.worker(), sandbox.worker()]);
    const items = range(400).map((id) => ({ id, delayMs: 50, statuses: [id < 4 ? 200 : 503] }));
    const loop = loopOver(items, { dispatch: 'chunk', workers: 2, concurrency: 16, ...config }, [
      send(undefined, { settings }),
    ]);
    const run = await (await sandbox.connect()).start(sandbox.pipeline([loop]));
    await until(() => new Set(sandbox.api.sent()).size >= 20);
    const { workflow } = await sandbox.temporal();
    const { raw } = await workflow.getHandle(`${run.id}/Each`).describe();
    expect(raw.pendingChildren).toHaveLength(2);
    await workflow.getHandle(raw.pendingChildren![0].workflowId!).terminate();
    expect((await run.result()).status).toBe('failed');
  })(),
);
