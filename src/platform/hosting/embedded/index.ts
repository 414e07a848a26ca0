import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { FileLock } from '../../system/lock';
import { FanfoldError, messageOf } from '../../values/errors';
import type { Notifying } from './binary';
import type { Ports } from './command';
import { HOST } from './namespace';
import { DevServer } from './server';

export { findTemporal } from './binary';

export interface EmbeddedServer {
  readonly address: string;
  readonly uiUrl: string;
  /** Marks this process as `dev` until it leaves or dies. Throws if another has it. */
  claimDev(): Promise<void>;
  hasDev(): Promise<boolean>;
  /** Stops the server, unless others still use it. */
  leave(): Promise<void>;
}

export interface JoinOptions extends Notifying {
  home: string;
  /** Work for the time that a server takes to start, if this call starts one. */
  whileStarting?: () => Promise<void>;
}

const WATCH_MS = 250;
const WATCH_AFTER_FAILURE_MS = 5000;

/** Joins those who use the home's Temporal dev server, and starts it if it is not running. */
export async function joinServer({ home, notify, whileStarting }: JoinOptions): Promise<EmbeddedServer> {
  let member: Member;
  try {
    mkdirSync(home, { recursive: true });
    member = new Member(resolve(home), notify);
  } catch (cause) {
    throw new FanfoldError(
      'EMBEDDED',
      `${home} cannot be Fanfold's home: ${messageOf(cause)}. Set FANFOLD_HOME to a folder that you can write to.`,
      { cause },
    );
  }
  try {
    await member.join(whileStarting);
    return member;
  } catch (error) {
    await member.leave();
    throw error;
  }
}

/** This process's members, so that one that exits without leaving still takes its server with it. */
const present = new Set<Member>();

function abandonAll(): void {
  for (const member of present) member.abandon();
}

class Member implements EmbeddedServer {
  /** Held to start or stop the server, and to join or leave. */
  private readonly gate: FileLock;
  /** Shared by all who use the server. */
  private readonly members: FileLock;
  private readonly dev: FileLock;
  private readonly server: DevServer;
  private ports!: Ports;
  private isDev = false;
  private timer?: NodeJS.Timeout;
  private reviving?: Promise<void>;
  private leaving?: Promise<void>;

  constructor(
    private readonly home: string,
    private readonly notify: Notifying['notify'],
  ) {
    this.gate = new FileLock(join(home, 'gate.lock'));
    this.members = new FileLock(join(home, 'members.lock'));
    this.dev = new FileLock(join(home, 'dev.lock'));
    this.server = new DevServer(home, notify);
  }

  get address(): string {
    return `${HOST}:${this.ports.grpc}`;
  }

  get uiUrl(): string {
    return `http://${HOST}:${this.ports.ui}`;
  }

  async join(whileStarting: JoinOptions['whileStarting']): Promise<void> {
    if (!present.size) process.on('exit', abandonAll);
    present.add(this);
    await this.gate.holding(async () => {
      const inUse = this.members.isRefused() ? this.server.recorded() : undefined;
      await this.members.acquire({ shared: true });
      this.ports = await this.server.ensure(inUse, whileStarting);
    });
    this.watch(WATCH_MS);
  }

  async claimDev(): Promise<void> {
    if (!(await this.dev.acquireUnlessOwned()))
      throw new FanfoldError('EMBEDDED', `fanfold dev is already running in ${this.home}`);
    this.isDev = true;
  }

  hasDev(): Promise<boolean> {
    return Promise.resolve(this.isDev || this.dev.hasOwner());
  }

  leave(): Promise<void> {
    return (this.leaving ??= this.depart());
  }

  /** As much of leaving as can be done without waiting. */
  abandon(): void {
    if (!this.gate.tryAcquire()) return;
    if (this.resign()) this.server.kill();
    this.gate.release();
  }

  private async depart(): Promise<void> {
    clearTimeout(this.timer);
    await this.reviving;
    try {
      await this.gate.holding(async () => {
        if (this.resign()) await this.server.stop();
      });
    } finally {
      present.delete(this);
      if (!present.size) process.off('exit', abandonAll);
      for (const open of [this.gate, this.members, this.dev, this.server]) open.close();
    }
  }

  /** Gives up the membership, and says whether it was the last. */
  private resign(): boolean {
    this.members.release();
    return !this.members.isRefused();
  }

  private watch(afterMs: number): void {
    if (this.leaving) return;
    this.timer = setTimeout(() => {
      if (this.server.isRunning()) this.watch(WATCH_MS);
      else this.reviving = this.revive();
    }, afterMs).unref();
  }

  /** On the same port, so that clients and workers reconnect by themselves. */
  private async revive(): Promise<void> {
    try {
      await this.gate.holding(async () => {
        if (this.server.isRunning()) return;
        this.notify?.('The embedded Temporal server has stopped. Starting it again.');
        await this.server.ensure(this.ports);
      });
      this.watch(WATCH_MS);
    } catch (error) {
      this.notify?.(messageOf(error));
      this.watch(WATCH_AFTER_FAILURE_MS);
    }
  }
}
