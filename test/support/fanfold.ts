import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type ConnectOptions } from '../../src/client/client';
import { openTarget } from '../../src/hosting/target';
import { Api } from './api';

export const PROJECT = path.resolve(__dirname, '../..');
const COMMAND = path.join(PROJECT, 'dist/cli/main.js');

export async function until(holds: () => unknown, what = String(holds)) {
  for (const giveUpAt = Date.now() + 200_000; !(await holds()); await sleep(20)) {
    if (Date.now() > giveUpAt) throw new Error(`Gave up waiting for ${what}`);
  }
}

/** The built command, running. */
export class Command {
  stdout = '';
  stderr = '';
  readonly exited: Promise<{ status: number | null; stdout: string; stderr: string }>;

  constructor(readonly child: ChildProcess) {
    child.stdout!.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    child.stderr!.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.exited = once(child, 'close').then(([status]) => ({
      status,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  kill(signal: NodeJS.Signals = 'SIGKILL') {
    this.child.kill(signal);
    return this.exited;
  }

  /** What it printed under `--json`, with its exit status as `exit`. */
  async json() {
    const { status, stdout, stderr } = await this.exited;
    if (!stdout) throw new Error(`The command exited with ${status} and printed nothing: ${stderr}`);
    return Object.assign(JSON.parse(stdout), { exit: status });
  }
}

/** A scratch folder with a Fanfold home and an API, in which to run the built command as a user would. */
export class Sandbox {
  readonly folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-test-')));
  readonly home = path.join(this.folder, '.fanfold');
  readonly env: NodeJS.ProcessEnv = { ...process.env, FANFOLD_HOME: this.home, TEMPORAL_ADDRESS: undefined };
  private readonly commands: Command[] = [];
  private client?: Client;

  private constructor(readonly api: Api) {}

  static async open() {
    return new Sandbox(await Api.start());
  }

  /** Text is written as it is, and anything else as JSON. */
  write(name: string, content: unknown) {
    fs.writeFileSync(
      path.join(this.folder, name),
      typeof content === 'string' ? content : JSON.stringify(content),
    );
    return name;
  }

  read(name: string) {
    return fs.readFileSync(path.join(this.folder, name), 'utf8');
  }

  pipeline(nodes: object[], more?: object, api = this.api) {
    return { name: 'test', vars: { api: api.url }, nodes, ...more };
  }

  /** Writes a pipeline, and gives the file's name. */
  file(nodes: object[], more?: object) {
    return this.write('pipeline.json', this.pipeline(nodes, more));
  }

  start(...args: string[]) {
    const command = new Command(
      spawn(process.execPath, [COMMAND, ...args], { cwd: this.folder, env: this.env }),
    );
    this.commands.push(command);
    return command;
  }

  fanfold(...args: string[]) {
    return this.start(...args).exited;
  }

  json(...args: string[]) {
    return this.start(...args, '--json').json();
  }

  async lines(...args: string[]) {
    const { status, stdout, stderr } = await this.fanfold(...args);
    if (status) throw new Error(`The command exited with ${status}: ${stderr}`);
    return stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
  }

  /** Starts `fanfold worker`, and waits until it takes work. */
  async worker(...args: string[]) {
    const worker = this.start('worker', ...args);
    await until(() => worker.stderr.includes('RUNNING') || worker.child.exitCode !== null, 'the worker');
    if (worker.child.exitCode !== null) throw new Error(worker.stderr);
    return worker;
  }

  /** An SDK client on the same server and store. Start a worker first: none can run inside jest. */
  async connect(options: ConnectOptions = {}) {
    const { TEMPORAL_ADDRESS: address, FANFOLD_STORE: store } = this.env;
    const all = { home: this.home, address, store, notify() {}, ...options };
    // `connect` loads the client lazily, which jest forbids once one of several concurrent tests has ended.
    return (this.client ??= await Client.open(await openTarget(all), all));
  }

  serverPid() {
    return Number(fs.readFileSync(path.join(this.home, 'server.pid'), 'utf8'));
  }

  async close() {
    await Promise.all(this.commands.map((command) => command.kill()));
    // Whoever leaves last stops the server, and a killed command has not left.
    if (!this.client && fs.existsSync(path.join(this.home, 'server.pid'))) await this.connect();
    await this.client?.close();
    this.api.close();
    fs.rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** A test's body, run in a sandbox of its own. */
export function inSandbox<Args extends unknown[]>(body: (sandbox: Sandbox, ...args: Args) => Promise<void>) {
  return async (...args: Args) => {
    const sandbox = await Sandbox.open();
    try {
      await body(sandbox, ...args);
    } finally {
      await sandbox.close();
    }
  };
}

/** One worker and one client for all the tests of a file, which spares each the start of a server. */
export function useWorker({ plugin, env }: { plugin?: string; env?: NodeJS.ProcessEnv } = {}) {
  const apis: Api[] = [];
  const shared = {
    sandbox: undefined as unknown as Sandbox,
    client: undefined as unknown as Client,
    /** Starts a pipeline that has an API to itself. */
    async start(nodes: object[], more?: object, options?: object) {
      const api = await Api.start();
      apis.push(api);
      return { api, run: await shared.client.start(shared.sandbox.pipeline(nodes, more, api), options) };
    },
    async run(nodes: object[], more?: object, options?: object) {
      const { api, run } = await shared.start(nodes, more, options);
      return { api, run, report: (await run.result()) as any };
    },
  };
  beforeAll(async () => {
    shared.sandbox = await Sandbox.open();
    Object.assign(shared.sandbox.env, env);
    await shared.sandbox.worker(...(plugin ? ['--plugin', plugin] : []));
    shared.client = await shared.sandbox.connect({ plugins: plugin ? [require(plugin)] : [] });
  });
  afterAll(async () => {
    for (const api of apis) api.close();
    await shared.sandbox.close();
  });
  return shared;
}
