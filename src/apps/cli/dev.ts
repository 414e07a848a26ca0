import type { Command } from 'commander';
import { plainLog } from '../../platform/hosting/logging';
import { FanfoldError } from '../../platform/values/errors';
import { untilSignal } from './exit';
import { command, executionOptions } from './options';
import { print, say } from './output';
import { serveUntil, withUiFlags, type UiFlags } from './ui';

export function devCommand(program: Command): void {
  const dev = command(
    program,
    'dev',
    "Keep the embedded server, a worker, Temporal's UI and the web app running",
    ['dev', 'dev --plugin ./my-nodes.js   # then, elsewhere: fanfold run pipeline.yaml --detach'],
  );
  dev.option(
    '--trust-local',
    "give secrets, files and plugins also to runs started without the home's token",
  );
  withUiFlags(dev).action(async (flags: UiFlags & { trustLocal?: boolean }) => {
    const { clusterVariable } = await import('../../platform/hosting/target.js');
    const variable = clusterVariable();
    if (variable) {
      throw new FanfoldError(
        'USAGE',
        `dev runs the embedded server, but ${variable} is set. For a cluster, use "worker" and "ui".`,
      );
    }
    const asked = untilSignal();
    const { createWorker } = await import('../../worker.js');
    const worker = await createWorker({
      ...executionOptions(flags),
      trustLocal: flags.trustLocal,
      notify: say,
      log: plainLog(say),
      temporalLogLevel: 'ERROR',
    });
    const running = worker.run();
    try {
      await serveUntil(Promise.race([asked, running]), flags, (client) => {
        print(`Temporal's UI: ${client.temporalUiUrl}`);
        print(`Temporal: ${client.address}`);
        say('Commands that share this home now leave their runs to this worker. Ctrl-C ends it.');
      });
    } finally {
      worker.shutdown();
      await running;
    }
  });
}
