import { Option, type Command } from 'commander';
import type { ItemFilter } from '../../sdk/client';
import { withClient } from './connection';
import { command, wholeNumber } from './options';
import { jsonLines, printStream, say } from './output';

const STATUSES = ['completed', 'completed_with_errors', 'failed', 'skipped', 'interrupted'];

export function itemsCommand(program: Command): void {
  command(
    program,
    'items <id> <node>',
    'Say what happened to each item, in a For-Each or a node of its body',
    [
      'items push-customers-8f3a01c2 Upsert --index 14001',
      `items push-customers-8f3a01c2 Upsert --where 'item.email == "a@example.com"'`,
      `items push-customers-8f3a01c2 'Each customer' --status failed --format csv > rejects.csv`,
    ],
  )
    .addOption(new Option('--status <status>', 'only the items with this status').choices(STATUSES))
    .option('--index <n>', 'only this item, counted from 0', wholeNumber)
    .option('--key <key>', 'only the items with this key')
    .option('--where <expression>', 'only the items that satisfy this')
    .option('--code <code>', 'only the failures with this code')
    .option('--resent', 'only the items with a write that was sent again, and may have taken effect twice')
    .option('--with-items', 'give every line its item')
    .addOption(
      new Option('--format <format>', 'the form of the lines').choices(['jsonl', 'csv']).default('jsonl'),
    )
    .option('--json', 'the same as --format jsonl')
    .action(
      (
        id: string,
        node: string,
        { format, status, index, key, where, code, resent, withItems }: ItemFilter & { format: string },
      ) =>
        withClient({}, async (client) => {
          const run = await client.run(id);
          const filter = { status, index, key, where, code, resent, withItems };
          if (index !== undefined && !(await run.item(node, index)))
            say(`Item ${index} has no record in "${node}".`);
          await printStream(
            format === 'csv' ? run.itemsAsCsv(node, filter) : jsonLines(run.items(node, filter)),
          );
        }),
    );
}
