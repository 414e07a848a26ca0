import type { Command } from 'commander';

/** The commands that take a pipeline or its name. */
const COMMANDS = ['run', 'validate', 'state', 'serve', 'create', 'dev', 'ui'];

/** Gives them `--env`. It sets `FANFOLD_ENV`, which each client of the process reads. */
export function addEnvironmentFlag(command: Command): void {
  command.commands.forEach(addEnvironmentFlag);
  if (!COMMANDS.includes(command.name())) return;
  command
    .option('--env <name>', "one of the pipeline's environments (default: FANFOLD_ENV)")
    .on('option:env', (name: string) => {
      if (!name) command.error("error: option '--env <name>' is empty");
      process.env.FANFOLD_ENV = name;
    });
}
