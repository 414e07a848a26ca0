import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { joinServer, type EmbeddedServer } from '../../src/hosting/embedded';

const COMMAND = join(__dirname, '../../dist/cli/main.js');
const SECRET = 'hunter2-hunter2';
let home: string;
let server: EmbeddedServer;
let connection: Connection;

beforeAll(async () => {
  home = fs.mkdtempSync(join(tmpdir(), 'fanfold-accumulators-'));
  server = await joinServer({ home });
  connection = await Connection.connect({ address: server.address });
});

afterAll(async () => {
  await connection.close();
  await server.leave();
  fs.rmSync(home, { recursive: true });
});

/** Each run is a command of its own, and so has its own worker and task queue. */
async function run(name: string, node: object, input: unknown) {
  const file = join(fs.mkdtempSync(join(home, 'run-')), 'pipeline.json');
  fs.writeFileSync(file, JSON.stringify({ name, nodes: [node] }));
  fs.writeFileSync(`${file}.input`, JSON.stringify(input));
  const env = { PATH: process.env.PATH, FANFOLD_HOME: home, FANFOLD_SECRET_TOKEN: SECRET };
  const args = [COMMAND, 'run', file, '--json', '--input', `@${file}.input`];
  const stdout = await new Promise<string>((resolve, reject) =>
    execFile(process.execPath, args, { env }, (error, out) =>
      error ? reject(new Error(error.message + out)) : resolve(out),
    ),
  );
  return JSON.parse(stdout).output;
}

async function feed(name: string, type: string, config: object, items: unknown[], policy = {}) {
  const loop = {
    name: 'Each',
    type: 'forEach',
    config: { sourceArray: '{{ $trigger.result }}', resultMode: 'all', ...policy },
    body: [{ name: 'Hold', type, config: { value: '{{ $item }}', ...config } }],
  };
  return (await run(name, loop, items)).results.map((entry: any) => entry.Hold);
}

const alone = (type: string, config: object) => ({
  name: 'Hold',
  type,
  config: { value: '{{ $trigger.result }}', ...config },
});

test('a buffer keeps its values between runs, apart from those of other pipelines', async () => {
  const large = { text: 'x'.repeat(300_000), $fanfold: { value: 'not a reference' } };
  expect(await feed('kept', 'buffer', { maxCount: 2 }, [1, [2], large])).toEqual([null, [1, [2]], null]);
  expect(await feed('other', 'buffer', { maxCount: 2 }, [9])).toEqual([null]);
  expect(await feed('kept', 'buffer', { maxCount: 2 }, [null], { dispatch: 'child' })).toEqual([
    [large, null],
  ]);
});

test('commands side by side lose and repeat nothing, while the workflow continues as new', async () => {
  const items = Array.from({ length: 2100 }, (_, index) => index);
  const halves = [items.slice(0, 1000), items.slice(1000)];
  const policy = { dispatch: 'chunk', concurrency: 64 };
  const results = await Promise.all(
    halves.map((half) => feed('busy', 'buffer', { maxCount: 700 }, half, policy)),
  );
  const flushes = results.flat().filter(Boolean);
  expect(flushes.map((flush) => flush.length)).toEqual([700, 700, 700]);
  expect(flushes.flat().sort((a, b) => a - b)).toEqual(items);
  const { count } = await new Client({ connection }).workflow.count(
    'ExecutionStatus = "ContinuedAsNew" AND WorkflowType = "accumulate"',
  );
  expect(count).toBeGreaterThan(1);
});

test('all the runs that wait for a window receive it', async () => {
  const node = alone('aggregator', { windowSize: 3, waitForWindow: true });
  const outputs = await Promise.all([1, -4, 9].map((value) => run('waiting', node, value)));
  expect(outputs).toEqual(Array(3).fill({ count: 3, sum: 6, min: -4, max: 9, avg: 2 }));
});

test('maxWait ends a wait; with nobody waiting, its flush goes to the next value', async () => {
  const config = { maxCount: 10, maxWait: '500ms' };
  expect(await run('timed', alone('buffer', { ...config, waitForFlush: true }), 1)).toEqual([1]);
  expect(await run('timed', alone('buffer', config), 2)).toBeNull();
  await sleep(500);
  expect(await run('timed', alone('buffer', config), 3)).toEqual([2, 3]);
});

test('a secret in a value is hidden before it is recorded', async () => {
  await run('secret', alone('buffer', { value: 'key {{ $secret.TOKEN }}', maxCount: 2 }), null);
  expect(await run('secret', alone('buffer', { maxCount: 2 }), 'next')).toEqual(['key ***', 'next']);
});
