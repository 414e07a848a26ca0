import type { Command } from 'commander';
import { withClient } from './connection';
import { command, type JsonFlag } from './options';
import { count, print, printJson, say, table } from './output';

export function errorsCommand(program: Command): void {
  command(program, 'errors <id> [node]', "Group the failures of a run's items by their cause", [
    'errors push-customers-8f3a01c2',
    'errors push-customers-8f3a01c2 Upsert --json',
  ])
    .option('--json', 'print the groups as JSON')
    .action((id: string, node: string | undefined, { json }: JsonFlag) =>
      withClient({}, async (client) => {
        const groups = await (await client.run(id)).errors(node);
        if (json) return printJson(groups);
        if (!groups.length) return say('No item has failed.');
        const rows = groups.map((group) => [
          count(group.count),
          (group.firstPath ?? [group.firstIndex]).join('.'),
          group.node,
          group.code,
          // Blanked, the message of an API that answers in JSON says nothing.
          group.example,
        ]);
        print(table([['COUNT', 'FIRST', 'NODE', 'CODE', 'EXAMPLE'], ...rows]));
      }),
    );
}
