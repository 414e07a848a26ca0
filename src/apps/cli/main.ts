import { Command, CommanderError } from 'commander';
import { FanfoldError } from '../../platform/values/errors';
import { addCodecFlag } from './codec';
import { approveCommand, rejectCommand } from './approval';
import { pauseCommand, resumeCommand, stopCommand } from './control';
import { devCommand } from './dev';
import { errorsCommand } from './errors';
import { EXIT, exit, isUsageError } from './exit';
import { itemsCommand } from './items';
import { say } from './output';
import { pruneCommand } from './prune';
import { resultsCommand } from './results';
import { retryCommand } from './retry';
import { runCommand } from './run';
import { runsCommand } from './runs';
import { scheduleCommand } from './schedule';
import { serveCommand } from './serve';
import { showCommand } from './show';
import { stateCommand } from './state';
import { uiCommand } from './ui';
import { tuneCommand } from './tune';
import { validateCommand } from './validate';
import { watchCommand } from './watch';
import { workerCommand } from './worker';
import { addEnvironmentFlag } from './environment';

const COMMANDS = [
  runCommand,
  validateCommand,
  runsCommand,
  showCommand,
  resultsCommand,
  itemsCommand,
  errorsCommand,
  watchCommand,
  stopCommand,
  pauseCommand,
  resumeCommand,
  tuneCommand,
  retryCommand,
  approveCommand,
  rejectCommand,
  stateCommand,
  workerCommand,
  devCommand,
  uiCommand,
  scheduleCommand,
  serveCommand,
  pruneCommand,
];

async function main(): Promise<number> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- it lies outside the compiled sources
  const { version } = require('../../../package.json') as { version: string };
  const program = new Command('fanfold')
    .description('Runs declarative pipelines on Temporal. With no TEMPORAL_ADDRESS, it runs its own server.')
    .version(version)
    .exitOverride()
    .addHelpText(
      'after',
      '\nExample:\n  fanfold run pipeline.yaml\n\nEach command has examples under --help.',
    );
  for (const add of COMMANDS) add(program);
  addCodecFlag(program);
  addEnvironmentFlag(program);

  try {
    await program.parseAsync();
    return Number(process.exitCode ?? EXIT.completed);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode && EXIT.nothingStarted;
    say(error instanceof FanfoldError ? error.message : describeFault(error));
    return isUsageError(error) ? EXIT.nothingStarted : EXIT.failed;
  }
}

/** An error that Fanfold did not foresee. Its stack helps only those who can mend the code. */
function describeFault(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  if (process.env.FANFOLD_LOG_LEVEL === 'debug') return error.stack ?? error.message;
  const cause = error.cause instanceof Error ? `: ${error.cause.message}` : '';
  return `${error.message}${cause} (FANFOLD_LOG_LEVEL=debug shows where)`;
}

void main().then(exit);
