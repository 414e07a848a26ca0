import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { Session } from '../../src/sdk/client/session';
import { findTemporal, joinServer, type EmbeddedServer } from '../../src/platform/hosting/embedded';
import { openTarget } from '../../src/platform/hosting/target';
import { until } from '../support/until';

const BUILT = join(__dirname, '../../dist/platform/hosting/embedded');
const originalEnv = { ...process.env };
let binary: string;
let folder: string;
let home: string;
let cleanups: (() => unknown)[];

beforeAll(async () => {
  binary = await findTemporal();
}, 600_000);

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'fanfold-embedded-'));
  home = join(folder, 'my home? #1');
  cleanups = [];
});

afterEach(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
  process.env = { ...originalEnv };
  fs.rmSync(folder, { recursive: true, force: true });
});

async function enter(notify?: (line: string) => void) {
  const server = await joinServer({ home, notify });
  cleanups.push(() => server.leave());
  return server;
}

async function clientOf({ address }: EmbeddedServer) {
  const connection = await Connection.connect({ address });
  cleanups.push(() => connection.close());
  return new Client({ connection });
}

/** Another process that joins, prints the address, and then runs `script`. */
async function otherCommand(script: string) {
  const code = `require(${JSON.stringify(BUILT)}).joinServer({ home: ${JSON.stringify(home)} }).then(async (server) => {
    const say = () => console.log(server.address, fs.readFileSync(${JSON.stringify(join(home, 'server.pid'))}, 'utf8'));
    ${script} })`;
  const child = spawn(process.execPath, ['-e', code], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  cleanups.push(kill);
  const [address, pid] = String((await once(child.stdout, 'data'))[0]).split(' ');
  return { address, pid: Number(pid), exited, kill };
}

function script(name: string, text: string) {
  fs.writeFileSync(join(folder, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return join(folder, name);
}

const serverPid = () => Number(fs.readFileSync(join(home, 'server.pid'), 'utf8'));

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

const startWorkflow = (client: Client, workflowId: string) =>
  client.workflow.start('nothing', {
    workflowId,
    taskQueue: 'none',
    searchAttributes: { FanfoldPipeline: ['p'], FanfoldStatus: ['running'] },
  });

describe('the embedded server', () => {
  test('is usable as soon as it is joined, with its retention, search attributes and UI', async () => {
    const server = await enter();
    const client = await clientOf(server);
    await startWorkflow(client, 'first');
    await until(async () => (await client.workflow.count('FanfoldPipeline = "p"')).count === 1);
    const { config } = await client.workflowService.describeNamespace({ namespace: 'default' });
    expect(Number(config!.workflowExecutionRetentionTtl!.seconds)).toBe(30 * 86_400);
    await until(() =>
      fetch(server.uiUrl).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    expect([server.address, new URL(server.uiUrl).host]).toEqual(
      Array(2).fill(expect.stringMatching(/^127\.0\.0\.1:/)),
    );
  });

  test('is shared by all who join at once, and stopped by the last to leave', async () => {
    const [first, second, third] = await Promise.all([enter(), enter(), enter()]);
    const pid = serverPid();
    expect(new Set([first.address, second.address, third.address]).size).toBe(1);
    await Promise.all([first.leave(), second.leave(), second.leave()]);
    expect(isAlive(pid)).toBe(true);
    await third.leave();
    await until(() => !isAlive(pid));
    expect(fs.existsSync(join(home, 'server.pid'))).toBe(false);
  });

  test('keeps its runs for a command that joins as the last one leaves', async () => {
    const first = await enter();
    await startWorkflow(await clientOf(first), 'kept');
    const [, second] = await Promise.all([first.leave(), enter()]);
    const client = await clientOf(second);
    expect((await client.workflow.getHandle('kept').describe()).status.name).toBe('RUNNING');
    await until(async () => (await client.workflow.count()).count === 1);
  });

  test('is reused after a killed command, whose claim to be dev ends with it', async () => {
    const other = await otherCommand('await server.claimDev(); say(); setInterval(() => {}, 1000);');
    const during = await enter();
    expect(await during.hasDev()).toBe(true);
    await expect(during.claimDev()).rejects.toThrow('fanfold dev is already running');
    await during.leave();
    await other.kill();

    const after = await enter();
    expect([after.address, serverPid(), await after.hasDev()]).toEqual([other.address, other.pid, false]);
    await after.claimDev();
    expect([await after.hasDev(), await (await enter()).hasDev()]).toEqual([true, true]);
  });

  test.each(['', 'process.exit(1)'])('ends with a process that never leaves (%s)', async (ending) => {
    const other = await otherCommand(`say(); ${ending}`);
    await other.exited;
    await until(() => !isAlive(other.pid));
  });

  test('is started again, once and on the same port, if it is killed while in use', async () => {
    const lines: string[] = [];
    const [server] = await Promise.all([
      enter((line) => lines.push(line)),
      enter((line) => lines.push(line)),
    ]);
    await startWorkflow(await clientOf(server), 'survivor');
    process.kill(serverPid(), 'SIGKILL');
    await until(() => lines.length);

    const late = await enter();
    expect(late.address).toBe(server.address);
    expect((await (await clientOf(late)).workflow.getHandle('survivor').describe()).status.name).toBe(
      'RUNNING',
    );
    expect(lines).toEqual([expect.stringContaining('Starting it again')]);
  });

  test('spares the process that a stale pid now belongs to, even if no server can start', async () => {
    const bystander = spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)'], { detached: true });
    cleanups.push(() => bystander.kill());
    const leaveStaleFiles = () => {
      fs.mkdirSync(home, { recursive: true });
      fs.writeFileSync(join(home, 'server.pid'), `${bystander.pid}`);
      fs.writeFileSync(
        join(home, 'server.lock'),
        JSON.stringify({ grpc: 1, ui: 2, http: 3, pid: bystander.pid }),
      );
    };
    leaveStaleFiles();
    const server = await enter();
    expect(serverPid()).not.toBe(bystander.pid);
    await server.leave();

    leaveStaleFiles();
    process.env.TEMPORAL_CLI_PATH = join(folder, 'missing');
    await expect(enter()).rejects.toThrow(/TEMPORAL_CLI_PATH is .*missing, which is not an executable file/);
    await sleep(50);
    expect([bystander.exitCode, bystander.signalCode]).toEqual([null, null]);
  });

  test('is waited for while it is too busy to answer', async () => {
    const target = await openTarget({ home });
    cleanups.push(() => target.server!.leave());
    process.kill(serverPid(), 'SIGSTOP');
    // Longer than a cluster gets.
    const thawed = sleep(6000).then(() => process.kill(serverPid(), 'SIGCONT'));
    cleanups.push(() => thawed);
    const session = await Session.open(target, {});
    cleanups.push(() => session.close());
    expect((await session.temporal.workflow.count()).count).toBe(0);
  });

  test('is stopped even if its home was deleted meanwhile', async () => {
    const server = await enter();
    const pid = serverPid();
    fs.rmSync(home, { recursive: true });
    await server.leave();
    await until(() => !isAlive(pid));
  });

  test('is started again if it panics as it starts, but not for ever', async () => {
    const panic = 'echo "panic: runtime error: nil pointer dereference"; exit 2';
    process.env.TEMPORAL_CLI_PATH = script('panics', panic);
    await expect(enter()).rejects.toThrow(/did not start: .*panic: runtime error/);

    process.env.TEMPORAL_CLI_PATH = script(
      'panics-once',
      `if [ ! -e panicked ]; then touch panicked; ${panic}; fi; exec "${binary}" "$@"`,
    );
    await enter();
    expect([fs.existsSync(join(home, 'panicked')), isAlive(serverPid())]).toEqual([true, true]);
  });

  test('recovers from a first start that was cut short, and never discards a database that has worked', async () => {
    process.env.TEMPORAL_CLI_PATH = script(
      'dies',
      'echo half a schema > temporal.db; echo "Error: disk on fire"; echo Usage:',
    );
    await expect(enter()).rejects.toThrow(/did not start: .*Error: disk on fire\nIts log is .*server\.log/);
    process.env.TEMPORAL_CLI_PATH = binary;
    await (await enter()).leave();

    const damaged = 'not a database '.repeat(100);
    fs.writeFileSync(join(home, 'temporal.db'), damaged);
    fs.rmSync(join(home, 'temporal.db-wal'), { force: true });
    await expect(enter()).rejects.toThrow(/not a database/);
    expect(fs.readFileSync(join(home, 'temporal.db'), 'utf8')).toBe(damaged);
  });

  test('names a home that cannot be made', async () => {
    fs.writeFileSync(home, '');
    await expect(enter()).rejects.toThrow(/cannot be Fanfold's home.*FANFOLD_HOME/);
  });
});

describe('finding the binary', () => {
  beforeEach(() => {
    delete process.env.TEMPORAL_CLI_PATH;
    Object.assign(process.env, { PATH: folder, XDG_CACHE_HOME: join(folder, 'cache') });
  });

  test('takes TEMPORAL_CLI_PATH before PATH', async () => {
    const onPath = script('temporal', '');
    expect(await findTemporal()).toBe(onPath);
    process.env.TEMPORAL_CLI_PATH = binary;
    expect(await findTemporal()).toBe(binary);
  });

  test('installs it once, saying so, however many ask', async () => {
    script(
      'mamba',
      `PATH=/usr/bin:/bin; echo "$*" >> '${folder}/calls'; mkdir -p "$5/bin"; cp "$0" "$5/bin/temporal"`,
    );
    const notify = jest.fn();
    const found = [
      ...(await Promise.all([findTemporal({ notify }), findTemporal({ notify })])),
      await findTemporal({ notify }),
    ];
    expect(found).toEqual(Array(3).fill(join(folder, 'cache/fanfold/temporal')));
    expect(notify.mock.calls).toEqual([
      [expect.stringContaining('Installing the Temporal CLI from conda-forge')],
    ]);
    expect(fs.readFileSync(join(folder, 'calls'), 'utf8')).toMatch(
      /^create .* conda-forge temporalio-cli\n$/,
    );
  });

  test('says why an install failed, and what to do', async () => {
    script('conda', 'echo no network >&2; exit 1');
    await expect(findTemporal()).rejects.toThrow(/could not be installed: no network\n.*TEMPORAL_CLI_PATH/);
  });

  test("the SDK's download leaves just the binary in its folder", async () => {
    // With the file in place already, the SDK does all but fetch it.
    const name = `temporal-sdk-typescript-${require('@temporalio/worker/package.json').version}`;
    script(name, `exec '${binary}' "$@"`);
    await promisify(execFile)(process.execPath, [join(BUILT, 'download.js'), folder]);
    expect(fs.readdirSync(folder)).toEqual([name]);
  });
});
