import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, all, each, send, step } from '../support/pipelines';

const shared = useWorker();
const post = (name: string, more?: object) => ({ ...send({ id: name, ...more }), name });
const policy = (initialDelayMs: number) => ({
  errorMode: 'continueWithRetry',
  itemRetryConfig: { initialDelayMs },
});

describe.each(DISPATCHES)('under %s', (dispatch) => {
  test.concurrent('a write that got no answer is resent under a policy, and that is reported', async () => {
    const body = [
      post('Charge', { at: '{{ now() }}' }),
      post('Mail', { statuses: [504, 200], at: '{{ now() }}' }),
    ];
    const { api, run, report } = await shared.run([each([1], { dispatch, ...policy(20) }, body)]);
    expect([api.sent(), report.nodes.Each.items]).toEqual([
      ['Charge', 'Mail', 'Mail'],
      { total: 1, succeeded: 1, failed: 0, resent: 1 },
    ]);
    expect(api.calls[2].body).toEqual(api.calls[1].body);
    expect(await all(run.items('Each', { resent: true }))).toMatchObject([{ index: 0, resent: true }]);
  });

  test.concurrent('a Stop between two attempts forgets no write', async () => {
    const { api, run } = await shared.start([
      each([1], { dispatch, ...policy(60_000) }, [post('Charge'), post('Mail', { statuses: [503] })]),
    ]);
    await until(() => api.calls.length === 2, 'the first attempt');
    await run.stop();
    await run.result();
    api.mended = true;
    expect(await (await run.retry()).result()).toMatchObject({ status: 'completed' });
    expect(api.sent()).toEqual(['Charge', 'Mail', 'Mail']);
  });

  test.concurrent('a long wait holds back only what follows it, and repeats nothing', async () => {
    const body = [
      post('First'),
      step('Nap', 'wait', { duration: '3200ms' }),
      post('Later'),
      { ...post('Beside'), after: 'First' },
    ];
    const { api, report } = await shared.run([each([1], { dispatch }, body)], {
      settings: { repeat: 'always' },
    });
    expect([report.status, api.sent()]).toEqual(['completed', ['First', 'Beside', 'Later']]);
    expect(api.calls[2].at - api.calls[0].at).toBeGreaterThan(3150);
  });
});

test.concurrent(
  'outside loops, a write that got no answer is settled by a retry, and keeps its key',
  async () => {
    const { api, run, report } = await shared.run([post('Open'), post('Close', { statuses: [502] })]);
    expect(report).toMatchObject({ status: 'failed', code: 'UNKNOWN_OUTCOME' });
    api.mended = true;
    await expect(run.retry()).rejects.toThrow(/--unknown/);
    const retried = await (await run.retry({ unknown: 'resend' })).result();
    expect(retried).toMatchObject({ status: 'completed', nodes: { Close: { resent: true } } });
    expect(api.sent()).toEqual(['Open', 'Close', 'Close']);
    expect(api.calls[2].headers['idempotency-key']).toBe(api.calls[1].headers['idempotency-key']);
  },
);

test.concurrent('a word on chosen items settles no write outside their loop', async () => {
  const outside = {
    ...post('Outside', { statuses: [504, 200] }),
    settings: { onError: 'continueExecution' },
  };
  const loop = each([1], { errorMode: 'continue' }, [post('Inside', { statuses: [504, 200] })]);
  const { api, run } = await shared.run([outside, loop]);
  const one = await run.retry({ only: [0], unknown: 'done' });
  expect((await one.result()).nodes).toMatchObject({
    Outside: { code: 'UNKNOWN_OUTCOME' },
    Each: { items: { succeeded: 1 } },
  });
  expect(api.sent()).toEqual(['Outside', 'Inside']);
});
