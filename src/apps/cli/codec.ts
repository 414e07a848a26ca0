import type { Command } from 'commander';

/** Gives `--codec` to every command. It sets `FANFOLD_CODEC`, which each client and worker of the process reads. */
export function addCodecFlag(command: Command): void {
  if (command.commands.length) return command.commands.forEach(addCodecFlag);
  command
    .option(
      '--codec <module>',
      'a module whose "codecs" encrypt histories and the store (default: FANFOLD_CODEC)',
    )
    .on('option:codec', (module: string) => {
      if (!module) command.error("error: option '--codec <module>' is empty, so nothing would be encrypted");
      process.env.FANFOLD_CODEC = module;
    });
}
