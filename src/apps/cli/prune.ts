import { InvalidArgumentError, type Command } from 'commander';
import { parseDuration } from '../../platform/values/duration';
import { withClient } from './connection';
import { command, type JsonFlag } from './options';
import { count, print, printJson } from './output';

interface Flags extends JsonFlag {
  olderThan?: number;
  takeOver?: boolean;
  dryRun?: boolean;
}

export function pruneCommand(program: Command): void {
  command(program, 'prune', 'Delete the stored values that no kept run needs', [
    'prune --dry-run',
    'prune --older-than 24h',
  ])
    .option('--older-than <duration>', 'keep all that is younger (default: 10m)', milliseconds)
    .option('--take-over', 'prune although other namespaces have used the store, and lose their values')
    .option('--dry-run', 'count, and delete nothing')
    .option('--json', 'print the counts as JSON')
    .action(({ json, olderThan, takeOver, dryRun }: Flags) =>
      withClient({}, async (client) => {
        const result = await client.prune({ olderThanMs: olderThan, takeOver, dryRun });
        if (json) return printJson(result);
        const size = `${(result.deletedBytes / 2 ** 20).toFixed(1)} MiB`;
        print(
          `${dryRun ? 'Would delete' : 'Deleted'} ${count(result.deleted, 'page')} (${size}), keeping ${count(result.kept)}.`,
        );
      }),
    );
}

function milliseconds(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('It must be seconds, or text such as 30m or 24h.');
  return ms;
}
