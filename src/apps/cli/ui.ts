import path from 'node:path';
import type { Command } from 'commander';
import type { Client } from '../../sdk/client';
import { untilSignal } from './exit';
import { command, executionOptions, wholeNumber, withWorkerFlags, type WorkerFlags } from './options';
import { print, say } from './output';

export interface UiFlags extends WorkerFlags {
  port?: number;
}

export function withUiFlags(to: Command): Command {
  return withWorkerFlags(
    to.option('--port <port>', "the web app's port on loopback. 0 takes a free one", wholeNumber),
  );
}

export function uiCommand(program: Command): void {
  const ui = command(program, 'ui', 'Serve the web app on loopback', [
    'ui',
    'ui --root pipelines --port 8300',
  ]);
  withUiFlags(ui).action((flags: UiFlags) => serveUntil(untilSignal(), flags));
}

/** Serves the web app, and says where. */
export async function serveUntil(
  end: Promise<unknown>,
  flags: UiFlags,
  onReady?: (client: Client) => void,
): Promise<void> {
  const { connect, loadPlugins } = await import('../../sdk/client/index.js');
  const { homeOf, openHome } = await import('../../platform/hosting/home.js');
  const plugins = [await loadPlugins(flags.plugin ?? [])];
  const client = await connect({ ...executionOptions(flags), notify: say });
  try {
    const { serveUi } = await import('../ui/index.js');
    const server = await serveUi({
      client,
      plugins,
      token: (await openHome(homeOf())).token,
      root: path.resolve(flags.root ?? '.'),
      port: flags.port,
    });
    print(`Web app: ${server.url}`);
    onReady?.(client);
    await end.finally(() => server.close());
  } finally {
    await client.close();
  }
}
