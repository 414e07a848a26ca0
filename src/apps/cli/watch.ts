import type { Command } from 'commander';
import { withClient } from './connection';
import { command } from './options';
import { jsonLines, printStream } from './output';

export function watchCommand(program: Command): void {
  command(program, 'watch <id>', "Stream a run's live frames as JSON Lines", [
    'watch push-customers-8f3a01c2',
  ])
    .option('--json', 'the same: the output is always JSON Lines')
    .action((id: string) =>
      withClient({}, async (client) => printStream(jsonLines((await client.run(id)).watch()))),
    );
}
