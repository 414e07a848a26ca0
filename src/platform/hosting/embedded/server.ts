import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FileLock } from '../../system/lock';
import { FanfoldError, messageOf } from '../../values/errors';
import { findTemporal, type Notifying } from './binary';
import { DATABASE, freePorts, serverArguments, serverEnvironment, type Ports } from './command';
import { prepareNamespace } from './namespace';

const POLL_MS = 10;
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 5000;
const START_ATTEMPTS = 3;
/**
 * Another program can take a port between our finding it free and the server's binding it. And on rare occasions
 * the server panics as it starts, and starts well the next time.
 */
const MAY_PASS = /address already in use|^panic:/m;
const LOG = 'server.log';

/** Is there until a new database has been seen to work. Temporal cannot finish one that it left half made. */
const UNFINISHED = `${DATABASE}.new`;

/**
 * The dev server of one home, whichever process started it. Callers hold the home's gate to change it.
 *
 * The server inherits an exclusive lock on `server.lock`, which also holds its pid and ports. So that pid is
 * the server's for exactly as long as the lock is held, which no pid file can promise.
 */
export class DevServer {
  private readonly lock: FileLock;
  private child?: ChildProcess;

  constructor(
    private readonly home: string,
    private readonly notify: Notifying['notify'],
  ) {
    this.lock = new FileLock(this.path('server.lock'));
  }

  isRunning(): boolean {
    return this.lock.hasOwner();
  }

  /** Gives the ports once the server is usable, starting it if need be. Those of `inUse` must stay the same. */
  async ensure(inUse?: Ports, whileStarting?: () => Promise<void>): Promise<Ports> {
    const running = this.isRunning() && this.recorded();
    if (running && (await this.becomesReady(running))) return running;

    const binary = await findTemporal({ notify: this.notify });
    for (let attempt = 1; ; attempt++) {
      const ports = { ...(await freePorts()), ...(inUse && { grpc: inUse.grpc, ui: inUse.ui }) };
      await this.spawn(binary, ports);
      await whileStarting?.();
      if (await this.becomesReady(ports)) return ports;
      const log = fs.readFileSync(this.path(LOG), 'utf8');
      if (attempt === START_ATTEMPTS || !MAY_PASS.test(log)) {
        throw this.failure(`${binary} ended with: ${causeIn(log)}`);
      }
    }
  }

  /** Of the server that runs, or that ran last. */
  recorded(): (Ports & { pid: number }) | undefined {
    const bytes = Buffer.alloc(256);
    const length = fs.readSync(this.lock.fd, bytes, 0, bytes.length, 0);
    return length ? (JSON.parse(bytes.toString('utf8', 0, length)) as Ports & { pid: number }) : undefined;
  }

  /**
   * All that the server acknowledged is on disk, so it need not be asked politely. That takes it 1.5 s,
   * during which it would either hold up the user or be in the next command's way.
   */
  kill(): void {
    const pid = this.isRunning() && this.recorded()?.pid;
    try {
      // Its whole group, in case the binary is a script around the real one.
      if (pid) process.kill(-pid, 'SIGKILL');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }

  async stop(): Promise<void> {
    this.kill();
    const deadline = Date.now() + STOP_TIMEOUT_MS;
    while ((this.isRunning() || this.child) && Date.now() < deadline) await sleep(POLL_MS / 2);
    fs.rmSync(this.path('server.pid'), { force: true });
  }

  close(): void {
    this.lock.close();
  }

  private path(name: string): string {
    return join(this.home, name);
  }

  private async spawn(binary: string, ports: Ports): Promise<void> {
    const inherited = new FileLock(this.lock.path);
    const log = fs.openSync(this.path(LOG), 'w');
    try {
      if (this.isRunning()) throw this.failure('a server that left no address is still running in this home');
      await inherited.acquire();
      this.resetUnfinishedDatabase();
      fs.ftruncateSync(inherited.fd);
      const child = spawn(binary, serverArguments(ports), {
        cwd: this.home,
        env: serverEnvironment(),
        // A terminal's Ctrl-C must not reach it.
        detached: true,
        stdio: ['ignore', log, log, inherited.fd],
      });
      if (child.pid === undefined) throw this.failure(messageOf((await once(child, 'error'))[0]));
      fs.writeSync(inherited.fd, JSON.stringify({ ...ports, pid: child.pid }), 0);
      fs.writeFileSync(this.path('server.pid'), `${child.pid}\n`);
      this.child = child;
      child.once('exit', () => {
        if (this.child === child) this.child = undefined;
      });
      child.unref();
    } finally {
      inherited.close();
      fs.closeSync(log);
    }
  }

  private resetUnfinishedDatabase(): void {
    if (fs.existsSync(this.path(DATABASE)) && !fs.existsSync(this.path(UNFINISHED))) return;
    fs.writeFileSync(this.path(UNFINISHED), '');
    for (const suffix of ['', '-wal', '-shm']) fs.rmSync(this.path(DATABASE + suffix), { force: true });
  }

  /** False if the server ends first. */
  private async becomesReady({ http }: Ports): Promise<boolean> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (this.isRunning()) {
      try {
        await prepareNamespace(http);
        fs.rmSync(this.path(UNFINISHED), { force: true });
        return true;
      } catch (error) {
        if (Date.now() > deadline) {
          throw this.failure(`it was not ready after ${START_TIMEOUT_MS / 1000} s (${messageOf(error)})`);
        }
        await sleep(POLL_MS);
      }
    }
    return false;
  }

  private failure(reason: string): FanfoldError {
    return new FanfoldError(
      'EMBEDDED',
      `The embedded Temporal server did not start: ${reason}\nIts log is ${this.path(LOG)}, beside its database.`,
    );
  }
}

/** A Go program says last why it ends, unless a stack trace or its usage follows. */
function causeIn(log: string): string {
  const lines = log.split('\n').filter((line) => line.trim());
  const cause = lines.findLast((line) => /^(error|panic)\b/i.test(line)) ?? lines.at(-1);
  return cause?.slice(0, 1000) ?? 'no message';
}
