import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { findTemporal } from '../../src/platform/hosting/embedded';
import { freePorts } from '../../src/platform/hosting/embedded/command';
import { until } from './until';

/** A Temporal server in memory, with none of Fanfold's own set-up but the dynamic config given. */
export async function startCluster(config: Record<string, unknown> = {}) {
  const { grpc, http: metrics } = await freePorts();
  const settings = Object.entries(config).flatMap(([key, value]) => [
    '--dynamic-config-value',
    `${key}=${JSON.stringify(value)}`,
  ]);
  const flags = ['--headless', '--ip', '127.0.0.1', '--port', `${grpc}`, '--metrics-port', `${metrics}`];
  const server = spawn(await findTemporal(), ['server', 'start-dev', ...flags, ...settings], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const exited = once(server, 'exit');
  let said = '';
  server.stdout.on('data', (text) => (said += text));
  await until(() => said.includes('Server:') || server.exitCode !== null, 'the server');
  if (server.exitCode !== null) throw new Error(`Temporal did not start: ${said}`);
  return {
    address: `127.0.0.1:${grpc}`,
    metricsUrl: `http://127.0.0.1:${metrics}/metrics`,
    stop: () => (server.kill('SIGKILL'), exited),
  };
}

/** Makes a workflow continue as new every few items, without the waits that a default server adds. */
export const SHORT_HISTORIES = {
  'limit.historyCount.suggestContinueAsNew': 25,
  'history.workflowIdReuseMinimalInterval': '0s',
  'history.timerProcessorMaxTimeShift': '10ms',
  'history.transferProcessorMaxPollRPS': 500,
};
