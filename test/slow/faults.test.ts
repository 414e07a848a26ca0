import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { Api } from '../support/api';
import { SHORT_HISTORIES, startCluster } from '../support/cluster';
import { inSandbox, onCluster, until, type Sandbox } from '../support/fanfold';
import { DISPATCHES, SENDS_AGAIN, all, constant, each, range, sendAgain, step } from '../support/pipelines';

jest.setTimeout(240_000);

const PLUGIN = path.join(__dirname, '../support/plugin.cjs');
const plugin = require(PLUGIN);
const CONCURRENCY = 4;
const ITEMS = 24;
/** What one lost worker may repeat. */
const BOUND = { activity: CONCURRENCY, child: CONCURRENCY, chunk: 2 * CONCURRENCY };

/** Starts the same loop in each dispatch, and waits until all three are stuck on calls in the middle. */
async function threeLoops(sandbox: Sandbox, item: object = {}) {
  const client = await sandbox.connect();
  const loops = await Promise.all(
    DISPATCHES.map(async (dispatch) => {
      const api = await Api.start();
      const items = range(ITEMS).map((id) => ({ id, hang: id >= 10, ...item }));
      const loop = each(items, { dispatch, concurrency: CONCURRENCY, resultMode: 'all' }, [sendAgain()]);
      const run = await client.start(sandbox.pipeline([loop], {}, api), { id: dispatch });
      await until(
        async () => api.calls.length === 10 + CONCURRENCY && (await all(run.items('Send'))).length === 10,
      );
      return { dispatch, api, run };
    }),
  );
  return {
    loops,
    unstick() {
      for (const { api } of loops) api.mended = (api.release(), true);
    },
    async expectWhole(repeats: (dispatch: keyof typeof BOUND) => number) {
      for (const { dispatch, api, run } of loops) {
        const { status, output }: any = await run.result();
        api.close();
        expect([dispatch, status, output.errorCount]).toEqual([dispatch, 'completed', 0]);
        expect(await all(run.items('Send'))).toMatchObject(
          range(ITEMS).map((index) => ({ index, attemptCount: 1 })),
        );
        expect(new Set(api.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(ITEMS);
        expect(api.calls.length - ITEMS).toBeLessThanOrEqual(repeats(dispatch));
      }
    },
  };
}

test.concurrent(
  'kill -9 of the worker loses nothing, and fails no item',
  onCluster(async (sandbox) => {
    sandbox.env.FANFOLD_LOST_AFTER_MS = '3000';
    const worker = await sandbox.worker();
    const { unstick, expectWhole } = await threeLoops(sandbox);
    await worker.kill();
    unstick();
    await sandbox.worker();
    await expectWhole((dispatch) => BOUND[dispatch]);
  }),
);

test.concurrent(
  'kill -9 of the server loses nothing, and fails no item',
  inSandbox(async (sandbox) => {
    await sandbox.worker();
    const { unstick, expectWhole, loops } = await threeLoops(sandbox);
    expect(await loops[0].run.report()).not.toHaveProperty('noWorker');
    process.kill(sandbox.serverPid(), 'SIGKILL');
    unstick();
    await expectWhole((dispatch) => BOUND[dispatch]);
  }),
);

test.concurrent(
  'a loop at full speed gets no further ahead of the server than its crash window',
  inSandbox(async (sandbox) => {
    const worker = await sandbox.worker();
    const client = await sandbox.connect();
    const loops = await Promise.all(
      DISPATCHES.map(async (dispatch) => {
        const api = await Api.start();
        const total = dispatch === 'chunk' ? 1000 : ITEMS;
        const items = range(total).map((id) => ({ id, hang: id >= 8 }));
        const loop = each(items, { dispatch, concurrency: CONCURRENCY }, [sendAgain()]);
        const run = await client.start(sandbox.pipeline([loop], {}, api));
        await until(() => api.calls.length === 8 + CONCURRENCY);
        return { dispatch, api, run, total };
      }),
    );
    // From here the server records nothing, and the API answers at once. Then all that was not recorded is lost.
    const server = sandbox.serverPid();
    process.kill(server, 'SIGSTOP');
    for (const { api } of loops) api.mended = (api.release(), true);
    await sleep(2000);
    await worker.kill();
    process.kill(server, 'SIGKILL');

    await sandbox.worker();
    for (const { dispatch, api, run, total } of loops) {
      expect((await run.result()).output).toMatchObject({ successCount: total, errorCount: 0 });
      api.close();
      expect(new Set(api.sent()).size).toBe(total);
      expect(api.calls.length - total).toBeGreaterThanOrEqual(CONCURRENCY);
      expect(api.calls.length - total).toBeLessThanOrEqual(BOUND[dispatch]);
    }
  }),
);

test.concurrent(
  'SIGTERM lets the items in flight finish, so a deploy repeats none',
  onCluster(async (sandbox) => {
    const worker = await sandbox.worker();
    const { unstick, expectWhole } = await threeLoops(sandbox);
    const exited = worker.kill('SIGTERM');
    await until(() => worker.stderr.includes('STOPPING'));
    unstick();
    expect((await exited).status).toBe(0);
    await sandbox.worker();
    await expectWhole(() => 0);
  }),
);

test.concurrent(
  'a Stop after a crash keeps every item that had finished',
  onCluster(async (sandbox) => {
    sandbox.env.FANFOLD_LOST_AFTER_MS = '3000';
    const worker = await sandbox.worker();
    const { loops } = await threeLoops(sandbox);
    await worker.kill();
    for (const { run } of loops) await run.stop();
    await sandbox.worker();
    for (const { api, run } of loops) {
      expect(await run.result()).toMatchObject({
        status: 'cancelled',
        output: { successCount: 10, errorCount: 0 },
      });
      api.close();
    }
  }),
);

test.concurrent(
  'a store that cannot be written holds runs up until it is mended',
  onCluster(async (sandbox) => {
    const worker = await sandbox.worker();
    const { unstick, expectWhole } = await threeLoops(sandbox, { padding: 50_000 });
    const store = path.join(sandbox.home, 'store');
    fs.renameSync(store, `${store}.away`);
    // A file in its place, since permissions would not stop root.
    fs.writeFileSync(store, '');
    unstick();
    await until(() => /value store at .* cannot be/.test(worker.stderr));
    fs.rmSync(store);
    // Long enough for the worker to try again while there is no store at all.
    await sleep(1500);
    fs.renameSync(`${store}.away`, store);
    await expectWhole(() => 0);
  }),
);

// Each has its own worker, since one run's crashes would count against another's suspects.
test.concurrent.each(DISPATCHES)(
  'only the item that keeps killing its worker fails, under %s',
  onCluster(async (sandbox, dispatch: string) => {
    sandbox.env.FANFOLD_LOST_AFTER_MS = '3000';
    let worker = await sandbox.worker('--plugin', PLUGIN);
    const client = await sandbox.connect({ plugins: [plugin] });
    const body = [
      sendAgain({ id: '{{ $item }}', delayMs: 50 }),
      step('Crash', 'crash', {}, { when: '{{ $item == 2 }}', ...SENDS_AGAIN }),
    ];
    const run = await client.start(
      sandbox.pipeline([each(range(6), { dispatch, concurrency: 3, errorMode: 'continue' }, body)]),
    );
    await until(async () => {
      if (worker.child.signalCode) worker = sandbox.start('worker', '--plugin', PLUGIN);
      await sleep(300);
      return (await run.report()).status !== 'running';
    });
    const { output } = await run.report();
    expect(output).toMatchObject({ successCount: 5, errors: [{ index: 2, code: 'WORKER_LOST' }] });
  }),
);

test.concurrent(
  'continuing as new every few items changes nothing',
  inSandbox(async (sandbox) => {
    const { address, stop } = await startCluster(SHORT_HISTORIES);
    const connection = await Connection.connect({ address });
    try {
      Object.assign(sandbox.env, { TEMPORAL_ADDRESS: address, FANFOLD_CHUNK_MS: '1' });
      await sandbox.worker();
      const client = await sandbox.connect();
      const items = range(40).map((id) => ({ id, delayMs: 20, statuses: id % 9 === 4 ? [400] : [200] }));
      for (const dispatch of DISPATCHES) {
        const loop = each(
          items,
          { dispatch, concurrency: dispatch === 'chunk' ? 1 : 3, errorMode: 'continue', resultMode: 'all' },
          [sendAgain(), constant('Id', '{{ $item.id }}')],
        );
        const run = await client.start(sandbox.pipeline([loop]), { id: dispatch });
        const { output }: any = await run.result();
        expect(output.results.map((entry: any) => entry.Id)).toEqual(range(40).filter((id) => id % 9 !== 4));
        expect((await all(run.items('Each', { status: 'failed' }))).map(({ index }) => index)).toEqual([
          4, 13, 22, 31,
        ]);
        const { raw } = await new Client({ connection }).workflow.getHandle(`${dispatch}/Each`).describe();
        expect(raw.workflowExecutionInfo!.firstRunId).not.toBe(raw.workflowExecutionInfo!.execution!.runId);
      }
      expect(sandbox.api.calls).toHaveLength(120);
    } finally {
      await connection.close();
      await stop();
    }
  }),
);

test.concurrent(
  'an embedded run whose command was killed is finished by resume, with the plugins that it had',
  inSandbox(async (sandbox) => {
    sandbox.env.FANFOLD_LOST_AFTER_MS = '3000';
    const last = step('Last', 'work', { value: 'done', ticks: 0, failures: 0, transient: false });
    const file = sandbox.file([
      each(
        range(4).map((id) => ({ id, hang: id === 2 })),
        {},
        [sendAgain()],
      ),
      last,
    ]);
    const first = sandbox.start('run', file, '--id', 'killed', '--plugin', PLUGIN);
    await until(() => sandbox.api.calls.length === 3);
    const client = await sandbox.connect();
    await until(async () => (await client.runs())[0]?.items?.succeeded === 2);
    expect(await client.runs()).toMatchObject([
      { status: 'running', items: { total: 4 }, noWorker: undefined },
    ]);
    await first.kill();
    expect(await client.runs()).toMatchObject([{ status: 'running', noWorker: true }]);
    expect(await sandbox.fanfold('show', 'killed')).toMatchObject({
      stdout: expect.stringMatching(/^killed: running, no worker/),
      stderr: expect.stringContaining('fanfold resume killed'),
    });
    sandbox.api.mended = true;
    expect(await sandbox.json('resume', 'killed')).toMatchObject({ exit: 0, output: 'done' });
    expect(sandbox.api.sent()).toEqual([0, 1, 2, 2, 3]);
    expect(await client.runs()).toMatchObject([{ status: 'completed' }]);
    expect((await client.runs())[0].noWorker).toBeUndefined();
  }),
);
