import { inSandbox, onCluster, until } from '../support/fanfold';
import { DISPATCHES, each, send, step } from '../support/pipelines';

jest.setTimeout(240_000);

const signed = step('Send', 'http', {
  method: 'PUT',
  url: '{{ $vars.api }}/send',
  headers: { key: '{{ $secret.TOKEN }}' },
  body: '{{ $item }}',
});

test.concurrent(
  'a worker that lacks a secret starts no item and goes on with none, and the run can be stopped',
  onCluster(async (sandbox) => {
    const { api, env } = sandbox;
    env.FANFOLD_SECRET_TOKEN = 'a-long-token';
    const first = await sandbox.worker();
    const client = await sandbox.connect();
    const start = (nodes: object[]) => client.start(sandbox.pipeline(nodes));
    const open = await Promise.all(
      DISPATCHES.map((dispatch) => start([each([{ hang: true }, {}], { dispatch }, [signed])])),
    );
    await until(() => api.calls.length === open.length);
    await first.kill();
    api.mended = true;

    delete env.FANFOLD_SECRET_TOKEN;
    const lacking = await sandbox.worker();
    const fresh = await start([{ ...send({}), name: 'Before' }, each([{}], {}, [signed])]);
    const stopped = await start([each([{}], {}, [signed])]);
    for (const run of [...open, fresh, stopped])
      await until(async () => (await run.report()).missingSecrets?.join() === 'TOKEN');
    await stopped.stop();
    expect([(await stopped.result()).status, api.calls.length]).toEqual(['cancelled', open.length]);

    env.FANFOLD_SECRET_TOKEN = 'a-long-token';
    await Promise.all([lacking.kill('SIGTERM'), sandbox.worker()]);
    for (const run of [...open, fresh]) expect((await run.result()).status).toBe('completed');
  }),
);

test.concurrent(
  'a command goes by the secrets of the lasting worker that it leaves its run to',
  inSandbox(async (sandbox) => {
    await sandbox.worker();
    sandbox.env.FANFOLD_SECRET_TOKEN = 'a-long-token';
    const { status, stderr } = await sandbox.fanfold('run', sandbox.file([each([{}], {}, [signed])]));
    expect([status, stderr]).toEqual([2, expect.stringMatching(/FANFOLD_SECRET_TOKEN.*fanfold dev/)]);
  }),
);
