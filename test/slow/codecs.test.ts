import fs from 'node:fs';
import path from 'node:path';
import { temporal as proto } from '@temporalio/proto';
import { Client } from '../../src/sdk/client/client';
import { openTarget } from '../../src/platform/hosting/target';
import { PROJECT, onCluster, until, type Sandbox } from '../support/fanfold';
import { DISPATCHES, all, constant, each, range, send, step } from '../support/pipelines';

const MARKER = 'quince-and-marzipan';
const CODEC = `
const { aesGcmCodec } = require(${JSON.stringify(PROJECT)});
exports.codecs = [aesGcmCodec({ keys: { first: Buffer.alloc(32, 1) } })];
`;

/** All that Temporal and the store hold, as anyone with access to them sees it. */
async function everything(sandbox: Sandbox) {
  const { workflowService: service, options } = await sandbox.temporal();
  const { namespace } = options;
  const { DescribeWorkflowExecutionResponse: Description } = proto.api.workflowservice.v1;
  const held: Uint8Array[] = [];
  for (const { execution } of (await service.listWorkflowExecutions({ namespace })).executions) {
    const { history } = await service.getWorkflowExecutionHistory({ namespace, execution });
    held.push(proto.api.history.v1.History.encode(history!).finish());
    held.push(Description.encode(await service.describeWorkflowExecution({ namespace, execution })).finish());
  }
  for (const file of fs.readdirSync(sandbox.home, { recursive: true, withFileTypes: true }))
    if (file.isFile()) held.push(fs.readFileSync(path.join(file.parentPath, file.name)));
  return Buffer.concat(held).toString('latin1');
}

test(
  'with a codec nothing is readable, earlier runs still are, and a client without it says so',
  onCluster(async (sandbox) => {
    const codec = path.join(sandbox.folder, sandbox.write('codec.cjs', CODEC));
    const plain = await sandbox.connect();
    const plainWorker = await sandbox.worker();
    const earlier = [constant('Big', 'e'.repeat(50_000))];
    await (await plain.start(sandbox.pipeline(earlier), { id: 'earlier' })).result();
    await plainWorker.kill();

    await sandbox.worker('--codec', codec);
    const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace } = sandbox.env;
    const options = { home: sandbox.home, address, namespace, codecs: require(codec).codecs, notify() {} };
    const client = await Client.open(await openTarget(options), options);
    try {
      const input = range(3).map((id) => ({ id, text: MARKER, filler: 'x'.repeat(20_000) }));
      const refuse = step(
        'Refuse',
        'fail',
        { code: 'NO', message: '{{ $item.text }}' },
        { when: '{{ $index == 2 }}' },
      );
      for (const dispatch of DISPATCHES) {
        const body = [step('Hold', 'buffer', { value: '{{ $item.text }}', maxCount: 50 }), refuse];
        const run = await client.start(
          sandbox.pipeline([each('{{ $trigger.result }}', { dispatch }, body)]),
          {
            id: dispatch,
            input,
          },
        );
        expect(await run.result()).toMatchObject({
          status: 'failed',
          error: expect.stringContaining(MARKER),
        });
      }
      // A chunk that is under way has its finished items in a heartbeat.
      const items = [{ text: MARKER }, { text: MARKER, hang: true }];
      const open = await client.start(sandbox.pipeline([each(items, { dispatch: 'chunk' }, [send()])]));
      await until(async () => (await all(open.items('Each')).catch(() => [])).length === 1);
      await client.schedules.create(sandbox.pipeline([constant('Said', MARKER)]), {
        cron: '0 0 1 1 *',
        input,
      });
      await until(async () => (await client.schedules.list()).length && (await client.runs()).length === 5);

      const held = await everything(sandbox);
      expect(held).toContain('binary/encrypted');
      expect(held.includes(MARKER)).toBe(false);

      const lacking = { code: 'CODEC', message: expect.stringMatching(/--codec/) };
      await expect((await plain.run('chunk')).report()).rejects.toMatchObject(lacking);
      await expect((await plain.run(open.id)).result()).rejects.toMatchObject(lacking);
      await expect(plain.start(sandbox.pipeline(earlier))).rejects.toMatchObject(lacking);
      await expect(plain.prune({ olderThanMs: 0 })).rejects.toMatchObject(lacking);
      await expect(plain.schedules.list()).rejects.toMatchObject(lacking);

      await open.stop();
      await open.result();
      await client.prune({ olderThanMs: 0 });
      expect(await (await client.run('earlier')).report()).toMatchObject({ output: 'e'.repeat(50_000) });
      expect(
        await sandbox.lines('items', 'chunk', 'Each', '--status', 'failed', '--codec', codec),
      ).toMatchObject([{ item: input[2] }]);
    } finally {
      await client.close();
    }
  }),
);

test(
  "a user's worker shares the codec, and a worker that lacks it harms no run",
  onCluster(async (sandbox) => {
    const codec = path.join(sandbox.folder, sandbox.write('codec.cjs', CODEC));
    sandbox.using(require.resolve('../support/own-worker.cjs'), () =>
      sandbox.start(sandbox.api.url, 'billing', codec),
    );
    const first = await sandbox.worker('--codec', codec);
    const client = await sandbox.connect({ codecs: require(codec).codecs });
    const args = [{ id: '{{ $index }}', hang: '{{ $index == 20 }}' }, MARKER];
    const body = [step('Charge', 'activity', { name: 'charge', taskQueue: 'billing', args })];
    const run = await client.start(
      sandbox.pipeline([each(range(40), { concurrency: 4, resultMode: 'all' }, body)]),
    );
    await until(() => sandbox.api.calls.length === 40);
    await first.kill();

    const lacking = await sandbox.worker();
    sandbox.api.release();
    await until(() => /Unknown encoding/.test(lacking.stderr));
    await lacking.kill();
    await sandbox.worker('--codec', codec);
    const { status, output }: any = await run.result();
    expect(status).toBe('completed');
    expect(output.results.map(({ Charge }) => Charge.receipt)).toEqual(range(40).map((id) => MARKER + id));
    expect(sandbox.api.calls).toHaveLength(40);
    expect((await everything(sandbox)).includes(MARKER)).toBe(false);
  }),
);
