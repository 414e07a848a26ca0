import type { Command } from 'commander';
import { withClient } from './connection';
import { command } from './options';
import { jsonLines, printStream } from './output';

export function resultsCommand(program: Command): void {
  command(program, 'results <id> <node>', "Stream a node's whole output as JSON Lines", [
    `results push-customers-8f3a01c2 'End Each customer' > results.jsonl`,
  ])
    .option('--json', 'the same: the output is always JSON Lines')
    .action((id: string, node: string) =>
      withClient({}, async (client) => printStream(jsonLines((await client.run(id)).results(node)))),
    );
}
