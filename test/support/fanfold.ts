import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import type { Client as TemporalClient } from '@temporalio/client';
import { Client, type ConnectOptions } from '../../src/sdk/client/client';
// Loaded now, since jest forbids loading it lazily once one of several concurrent tests has ended.
import '../../src/platform/hosting/cluster';
import { openTarget } from '../../src/platform/hosting/target';
import { Api } from './api';
import { newNamespace } from './namespace';
import { until } from './until';

export { until };

export const PROJECT = path.resolve(__dirname, '../..');
const COMMAND = path.join(PROJECT, 'dist/cli/main.js');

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
  private program = COMMAND;

  private constructor(readonly api: Api) {}

  /** Its commands start an embedded server in its home. */
  static async open() {
    return new Sandbox(await Api.start());
  }

  /** Its commands use a namespace of their own on the shared server, and so need a `worker()`. */
  static async onCluster() {
    const sandbox = await Sandbox.open();
    Object.assign(sandbox.env, await newNamespace());
    return sandbox;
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
      spawn(process.execPath, [this.program, ...args], { cwd: this.folder, env: this.env }),
    );
    this.commands.push(command);
    return command;
  }

  /** Starts a command with another build than today's. */
  using<T>(program: string, start: () => T) {
    this.program = program;
    const started = start();
    this.program = COMMAND;
    return started;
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
    const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace, FANFOLD_STORE: store } = this.env;
    const all = { home: this.home, address, namespace, store, notify() {}, ...options };
    // `connect` loads the client lazily, which jest forbids once one of several concurrent tests has ended.
    return (this.client ??= await Client.open(await openTarget(all), all));
  }

  /** Temporal's own client, on the same server and namespace. */
  async temporal() {
    return ((await this.connect()) as any).session.temporal as TemporalClient;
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
export function inSandbox<Args extends unknown[]>(
  body: (sandbox: Sandbox, ...args: Args) => Promise<void>,
  open = Sandbox.open,
) {
  return async (...args: Args) => {
    const sandbox = await open();
    try {
      await body(sandbox, ...args);
    } finally {
      await sandbox.close();
    }
  };
}

/** The same on the shared server, for a test that starts or kills workers, but no server. */
export function onCluster<Args extends unknown[]>(body: (sandbox: Sandbox, ...args: Args) => Promise<void>) {
  return inSandbox(body, Sandbox.onCluster);
}

/** One namespace, one worker and one client for all the tests of a file, on the shared server. */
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
    shared.sandbox = await Sandbox.onCluster();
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
