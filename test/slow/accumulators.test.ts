import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { joinServer, type EmbeddedServer } from '../../src/platform/hosting/embedded';
import { alone, feeding, heldIn } from '../support/accumulators';

const COMMAND = join(__dirname, '../../dist/cli/main.js');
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
  const env = { PATH: process.env.PATH, FANFOLD_HOME: home };
  const args = [COMMAND, 'run', file, '--json', '--input', `@${file}.input`];
  const stdout = await new Promise<string>((resolve, reject) =>
    execFile(process.execPath, args, { env }, (error, out) =>
      error ? reject(new Error(error.message + out)) : resolve(out),
    ),
  );
  return JSON.parse(stdout).output;
}

test.concurrent(
  'commands side by side lose and repeat nothing, while the workflow continues as new',
  async () => {
    const items = Array.from({ length: 2100 }, (_, index) => index);
    const halves = [items.slice(0, 1000), items.slice(1000)];
    const policy = { dispatch: 'chunk', concurrency: 64 };
    const results = await Promise.all(
      halves.map((half) => run('busy', feeding('buffer', { maxCount: 700 }, policy), half).then(heldIn)),
    );
    const flushes = results.flat().filter(Boolean);
    expect(flushes.map((flush) => flush.length)).toEqual([700, 700, 700]);
    expect(flushes.flat().sort((a, b) => a - b)).toEqual(items);
    const { count } = await new Client({ connection }).workflow.count(
      'ExecutionStatus = "ContinuedAsNew" AND WorkflowType = "accumulate"',
    );
    expect(count).toBeGreaterThan(1);
  },
);

test.concurrent('all the runs that wait for a window receive it', async () => {
  const node = alone('aggregator', { windowSize: 3, waitForWindow: true });
  const outputs = await Promise.all([1, -4, 9].map((value) => run('waiting', node, value)));
  expect(outputs).toEqual(Array(3).fill({ count: 3, sum: 6, min: -4, max: 9, avg: 2 }));
});
