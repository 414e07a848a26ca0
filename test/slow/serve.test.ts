import { setTimeout as sleep } from 'node:timers/promises';
import { once } from 'node:events';
import http from 'node:http';
import { SHORT_HISTORIES, startCluster } from '../support/cluster';
import { inSandbox, onCluster, until, type Sandbox } from '../support/fanfold';
import { constant, resultOf, send, step } from '../support/pipelines';

const HOOK = { type: 'webhook', path: '/in', public: true, runId: 'event-{{ $request.body.id }}' };

async function serve(sandbox: Sandbox, file: string) {
  const command = sandbox.start('serve', file, '--port', '0');
  await until(() => command.stdout.includes('Serving') || command.child.exitCode !== null, 'the address');
  const url = /http:\S+/.exec(command.stdout)?.[0];
  if (!url) throw new Error(command.stderr);
  const deliver = async (id) =>
    (await fetch(`${url}/in`, { method: 'POST', body: JSON.stringify({ id }) })).status;
  return { command, url, deliver };
}

test.concurrent(
  'on the embedded server, what was accepted before a SIGTERM runs, and an approval needs no worker',
  inSandbox(async (sandbox) => {
    const client = await sandbox.connect();
    const file = sandbox.file([step('Check', 'approval'), send(resultOf('Check'))], { triggers: [HOOK] });
    const first = await serve(sandbox, file);
    expect(await first.deliver(1)).toBe(202);
    const run = await client.run('event-1');
    await until(() => run.waitingFor());

    const slow = http.request(`${first.url}/in`, { method: 'POST', headers: { expect: '100-continue' } });
    await once(slow, 'continue');
    const exited = first.command.kill('SIGTERM');
    await until(
      () =>
        fetch(`${first.url}/health`).then(
          () => false,
          () => true,
        ),
      'the port to close',
    );
    const [response] = await once(slow.end('{"id":2}'), 'response');
    expect([response.resume().statusCode, (await exited).status]).toEqual([202, 0]);

    const answers = await Promise.allSettled([1, 2, 3].map((id) => run.approve({ input: { id } })));
    const taken = answers.flatMap(({ status }, at) => (status === 'fulfilled' ? [at + 1] : []));
    expect([taken.length, sandbox.api.calls.length]).toEqual([1, 0]);

    const second = await serve(sandbox, file);
    expect([await second.deliver(1), await second.deliver(2)]).toEqual([200, 200]);
    expect(await run.result()).toMatchObject({ status: 'completed' });
    expect(sandbox.api.sent()).toEqual(taken);
    const late = await client.run('event-2');
    await until(() => late.waitingFor());
  }),
);

test.concurrent(
  'copies share their schedules and ids, and an edit updates the schedules',
  onCluster(async (sandbox) => {
    const [client, temporal] = [await sandbox.connect(), await sandbox.temporal()];
    const schedule = (cron) => ({ type: 'schedule', cron });
    const fileWith = (...triggers) => sandbox.file([constant('One', 1)], { triggers });
    const listed = async () => (await client.schedules.list()).map(({ id, cron }) => `${id} ${cron}`).sort();

    const file = fileWith(HOOK, schedule('0 0 1 1 *'), schedule('0 0 2 1 *'));
    const copies = await Promise.all([serve(sandbox, file), serve(sandbox, file)]);
    const statuses = await Promise.all([...copies, ...copies].map(({ deliver }) => deliver(1)));
    expect(statuses.sort()).toEqual([200, 200, 200, 202]);
    await until(async () => (await listed()).length === 2);
    await temporal.schedule.getHandle('test').pause();

    await serve(sandbox, fileWith(schedule('0 0 3 1 *')));
    expect(await listed()).toEqual(['test 0 0 3 1 *']);
    expect((await temporal.schedule.getHandle('test').describe()).state.paused).toBe(true);

    const refused = await sandbox.fanfold('serve', fileWith(schedule('61 0 3 1 *')), '--port', '0');
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('for the minute') });
    expect(await listed()).toEqual(['test 0 0 3 1 *']);
  }),
);

test.concurrent(
  'state outlives continue-as-new, its runs and prune; and an outage of Temporal is a 503',
  inSandbox(async (sandbox) => {
    const cluster = await startCluster(SHORT_HISTORIES);
    try {
      sandbox.env.TEMPORAL_ADDRESS = cluster.address;
      const worker = await sandbox.worker();
      const [client, temporal] = [await sandbox.connect(), await sandbox.temporal()];
      const nodes = [step('Mark', 'setState', { values: { runs: '{{ $state.runs + 1 }}' } })];
      const file = sandbox.file(nodes, { state: { runs: 0 }, triggers: [HOOK] });
      const { url, deliver } = await serve(sandbox, file);
      for (let id = 0; id < 7; id++) {
        await deliver(id);
        expect(await (await client.run(`event-${id}`)).result()).toMatchObject({ stateCommitted: true });
        await temporal.workflowService.deleteWorkflowExecution({
          namespace: 'default',
          workflowExecution: { workflowId: `event-${id}` },
        });
      }
      const { raw } = await temporal.workflow.getHandle('fanfold-accumulators:state/test').describe();
      expect(raw.workflowExecutionInfo!.firstRunId).not.toBe(raw.workflowExecutionInfo!.execution!.runId);
      await worker.kill('SIGTERM');
      await client.prune({ olderThanMs: 0 });
      expect(await sandbox.json('state', 'test', '--set', 'note="a=b"')).toEqual({
        exit: 0,
        values: { runs: 7, note: 'a=b' },
        carried: 0,
      });

      await cluster.stop();
      expect(await Promise.all([deliver(9), fetch(`${url}/health`).then(({ status }) => status)])).toEqual([
        503, 503,
      ]);
    } finally {
      await cluster.stop();
    }
  }),
);

test.concurrent(
  'the times that were missed while the server was down give one run',
  inSandbox(async (sandbox) => {
    const first = new Date(Math.ceil((Date.now() + 20_000) / 10_000) * 10_000);
    const seconds = first.getUTCSeconds();
    const cron = `${seconds}-${seconds + 3} ${first.getUTCMinutes()} ${first.getUTCHours()} * * * *`;
    const file = sandbox.file([send(1)], { triggers: [{ type: 'schedule', cron }] });
    const served = async () => {
      const command = sandbox.start('serve', file, '--port', '0');
      await until(() => command.stdout.includes('Serving'));
      return command;
    };
    await (await served()).kill('SIGTERM');
    await sleep(first.getTime() + 4000 - Date.now());
    await served();
    const { schedule } = await sandbox.temporal();
    const info = async () => (await schedule.getHandle('test').describe()).info;
    await until(async () => sandbox.api.calls.length > 0 && (await info()).numActionsSkippedOverlap > 0);
    expect(await info()).toMatchObject({ numActionsTaken: 1, numActionsSkippedOverlap: 3 });
  }),
);
