import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { HOST } from './namespace';

export const DATABASE = 'temporal.db';

export interface Ports {
  grpc: number;
  ui: number;
  http: number;
}

export const DYNAMIC_CONFIG = {
  'system.enableActivityEagerExecution': true,
  // Without these two, short waits, retries and continue-as-new each take a second.
  'history.timerProcessorMaxTimeShift': '10ms',
  'history.workflowIdReuseMinimalInterval': '0s',
  // The one shard looks for new tasks only 20 times a second, and an item in a child workflow needs four looks.
  'history.transferProcessorMaxPollRPS': 500,
  'history.timerProcessorMaxPollRPS': 500,
  // By default finished tasks are deleted every 30 s. A server that never lives so long redoes them all at each start.
  'history.transferProcessorUpdateAckInterval': '1s',
  'history.timerProcessorUpdateAckInterval': '1s',
  'history.visibilityProcessorUpdateAckInterval': '1s',
};

/** The arguments of `temporal`, run in the home. It picks free loopback ports for its inner services itself. */
export function serverArguments(ports: Ports): string[] {
  return [
    ['server', 'start-dev'],
    ['--ip', HOST],
    ['--port', `${ports.grpc}`],
    ['--ui-port', `${ports.ui}`],
    ['--http-port', `${ports.http}`],
    ['--db-filename', DATABASE],
    ['--sqlite-pragma', 'journal_mode=WAL'],
    ['--sqlite-pragma', 'synchronous=FULL'],
    ['--search-attribute', 'FanfoldPipeline=Keyword'],
    ['--search-attribute', 'FanfoldStatus=Keyword'],
    ...Object.entries(DYNAMIC_CONFIG).map(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${JSON.stringify(value)}`,
    ]),
  ].flat();
}

/** The server outlives the command that starts it, so it gets neither its secrets nor its settings for a cluster. */
export function serverEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(TEMPORAL|FANFOLD)_/.test(name)),
  );
}

export async function freePorts(): Promise<Ports> {
  const listeners = [0, 1, 2].map(() => createServer().listen(0, HOST));
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  const [grpc, ui, http] = listeners.map((listener) => (listener.address() as AddressInfo).port);
  await Promise.all(listeners.map((listener) => once(listener.close(), 'close')));
  return { grpc, ui, http };
}
