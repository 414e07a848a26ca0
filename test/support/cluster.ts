import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { findTemporal } from '../../src/hosting/embedded';
import { freePorts } from '../../src/hosting/embedded/command';
import { until } from './fanfold';

/** A Temporal server in memory, with none of Fanfold's own set-up but the dynamic config given. */
export async function startCluster(config: Record<string, unknown> = {}) {
  const { grpc } = await freePorts();
  const settings = Object.entries(config).flatMap(([key, value]) => [
    '--dynamic-config-value',
    `${key}=${JSON.stringify(value)}`,
  ]);
  const flags = ['--headless', '--ip', '127.0.0.1', '--port', `${grpc}`, ...settings];
  const server = spawn(await findTemporal(), ['server', 'start-dev', ...flags], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  let said = '';
  server.stdout.on('data', (text) => (said += text));
  await until(() => said.includes('Server:'), 'the server');
  return { address: `127.0.0.1:${grpc}`, stop: () => (server.kill('SIGKILL'), once(server, 'exit')) };
}

/** Makes a workflow continue as new every few items, without the waits that a default server adds. */
export const SHORT_HISTORIES = {
  'limit.historyCount.suggestContinueAsNew': 25,
  'history.workflowIdReuseMinimalInterval': '0s',
  'history.timerProcessorMaxTimeShift': '10ms',
  'history.transferProcessorMaxPollRPS': 500,
};
