// A Temporal server with the embedded one's settings, for the benchmark and the soak test to use as a cluster.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePorts, serverArguments } from '../dist/platform/hosting/embedded/command.js';
import { findTemporal } from '../dist/platform/hosting/embedded/index.js';
import { prepareNamespace } from '../dist/platform/hosting/embedded/namespace.js';

/** Its database is in `folder`. After `kill`, `start` brings it back on the same ports. */
export async function startServer(folder) {
  const binary = await findTemporal();
  const ports = await freePorts();
  // With no UI, that port is free for the metrics.
  const flags = [...serverArguments(ports), '--headless', '--metrics-port', `${ports.ui}`];
  let child, exited;
  process.on('exit', () => child.kill('SIGKILL'));
  const server = {
    address: `127.0.0.1:${ports.grpc}`,
    metricsUrl: `http://127.0.0.1:${ports.ui}/metrics`,
    async start() {
      child = spawn(binary, flags, { cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] });
      exited = once(child, 'close');
      let said = '';
      child.stderr.on('data', (text) => (said = `${said}${text}`.slice(-2000)));
      while (
        !(await prepareNamespace(ports.http).then(
          () => true,
          () => false,
        ))
      ) {
        if (child.exitCode !== null) throw new Error(`Temporal did not start: ${said}`);
        await sleep(20);
      }
    },
    signal: (name) => child.kill(name),
    kill: () => (child.kill('SIGKILL'), exited),
  };
  await server.start();
  return server;
}
