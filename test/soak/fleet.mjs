import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';

const COMMAND = path.join(import.meta.dirname, '../../dist/cli/main.js');

/** `fanfold worker` processes, one in each slot. */
export class Fleet {
  /** Set if a worker has ended by itself. */
  error;
  #slots = [];

  constructor(folder, variables) {
    this.folder = folder;
    this.env = { ...process.env, ...variables };
    process.on('exit', () => this.#slots.forEach(({ child }) => child.kill('SIGKILL')));
  }

  start(slot) {
    const child = spawn(process.execPath, [COMMAND, 'worker'], {
      cwd: this.folder,
      env: this.env,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const exited = once(child, 'exit').then(([status, signal]) => {
      if (signal !== 'SIGKILL')
        this.error ??= new Error(`Worker ${slot} ended by itself, with ${status ?? signal}.`);
    });
    const running = new Promise((resolve) =>
      child.stderr.on('data', (text) => {
        fs.appendFileSync(path.join(this.folder, `worker-${slot}.log`), text);
        if (text.includes('RUNNING')) resolve();
      }),
    );
    this.#slots[slot] = { child, exited, ready: Promise.race([running, exited]) };
    return this.ready(slot);
  }

  ready(slot) {
    return this.#slots[slot].ready;
  }

  /** A worker that cannot reach the server as it starts gives up, as it should. */
  allReady() {
    return Promise.all(this.#slots.map(({ ready }) => ready));
  }

  signal(slot, name) {
    this.#slots[slot].child.kill(name);
  }

  async replace(slot) {
    this.signal(slot, 'SIGKILL');
    await this.#slots[slot].exited;
    void this.start(slot);
  }

  stop() {
    return Promise.all(this.#slots.map(({ child, exited }) => (child.kill('SIGKILL'), exited)));
  }
}
