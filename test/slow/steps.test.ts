import { onCluster, until } from '../support/fanfold';
import { DISPATCHES, all, each, range, send, step } from '../support/pipelines';

async function killedOnce(sandbox, nodes: object[], isReady: () => boolean) {
  sandbox.env.FANFOLD_LOST_AFTER_MS = '3000';
  const worker = await sandbox.worker();
  const run = await (await sandbox.connect()).start(sandbox.pipeline(nodes));
  await until(isReady, 'the moment to kill');
  await worker.kill();
  sandbox.api.mended = true;
  await sandbox.worker();
  return { run, report: await run.result() };
}

test.each(DISPATCHES)(
  'under %s a kill repeats no write, and lists those that it leaves unknown',
  onCluster(async (sandbox, dispatch: string) => {
    const { api } = sandbox;
    const body = [
      send({ id: '{{ $item }}' }),
      { ...send({ id: 'second {{ $item }}', hang: '{{ $item >= 6 }}' }), name: 'Second' },
    ];
    const loop = each(range(12), { dispatch, concurrency: 3, errorMode: 'continue' }, body);
    const { run, report } = await killedOnce(sandbox, [loop], () => api.calls.length >= 18);
    const failed = (await all<any>(run.items('Each', { code: 'UNKNOWN_OUTCOME' }))).map(({ index }) => index);
    expect(new Set(api.sent()).size).toBe(api.calls.length);
    expect(failed).toEqual(expect.arrayContaining([6, 7, 8]));
    expect(failed.length).toBeLessThanOrEqual(dispatch === 'chunk' ? 6 : 3);
    expect(report.nodes.Each.items).toMatchObject({ succeeded: 12 - failed.length, failed: failed.length });
  }),
);

test(
  'a bulk request that a kill left unanswered comes again with the same rows under the same key',
  onCluster(async (sandbox) => {
    const { api } = sandbox;
    const config = {
      method: 'POST',
      url: '{{ $vars.api }}',
      body: { rows: '{{ $rows }}', hang: '{{ $rows[0] >= 20 }}' },
      bulk: { size: 10, row: '{{ $item }}' },
    };
    const loop = each(range(95), { concurrency: 3, errorMode: 'continueWithRetry' }, [
      step('Upsert', 'http', config),
    ]);
    const { report } = await killedOnce(sandbox, [loop], () => api.calls.length >= 5);
    const byKey = new Map(api.calls.map(({ headers, body }) => [headers['idempotency-key'], body.rows]));
    expect([...byKey.values()].flat().sort((a, b) => a - b)).toEqual(range(95));
    expect(report.nodes.Each.items).toMatchObject({
      succeeded: 95,
      resent: (api.calls.length - byKey.size) * 10,
    });
  }),
);

test(
  'a wait in a chunk goes on from where it was after a kill',
  onCluster(async (sandbox) => {
    const { api } = sandbox;
    const body = [
      send({ id: 'first' }),
      step('Nap', 'wait', { duration: '14s' }),
      { ...send({ id: 'later' }), name: 'Later' },
    ];
    const isHalfway = () => api.calls.length > 0 && performance.now() - api.calls[0].at > 1000;
    const { run } = await killedOnce(sandbox, [each([1], { dispatch: 'chunk' }, body)], isHalfway);
    expect(api.sent()).toEqual(['first', 'later']);
    expect(api.calls[1].at - api.calls[0].at).toBeGreaterThan(13_900);
    expect(await all(run.items('Each'))).toMatchObject([{ status: 'completed', attemptCount: 1 }]);
  }),
);
