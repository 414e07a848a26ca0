import { existsSync } from 'node:fs';
import { Option, type Command } from 'commander';
import { FanfoldError } from '../../platform/values/errors';
import { withClient } from './connection';
import { command, jsonArgument, repeated, setting } from './options';
import { jsonLines, printJson, printStream, say } from './output';

interface Flags {
  set?: string[];
  drop?: string[];
  carried?: boolean;
}

export function stateCommand(program: Command): void {
  command(program, 'state <pipeline-name>', 'Show or change what a pipeline keeps between runs', [
    'state sync-orders',
    `state sync-orders --set since='"2027-01-01T00:00:00Z"'`,
    'state sync-orders --drop order-17',
  ])
    .option('--set <name=json>', 'change one value (repeatable). Text needs its double quotes', repeated)
    .option('--drop <key>', 'give up on a carried item (repeatable)', repeated)
    .addOption(new Option('--carried', 'list the carried items as JSON Lines').conflicts(['set', 'drop']))
    .option('--json', 'it prints JSON anyway')
    .action((pipeline: string, flags: Flags) => {
      if (/\.(ya?ml|json)$/i.test(pipeline) && existsSync(pipeline))
        throw new FanfoldError(
          'USAGE',
          `State belongs to a pipeline's name, and ${pipeline} is a file. Give the "name" in it.`,
        );
      const set = flags.set
        ?.map(setting)
        .map(([name, json]) => [name, jsonArgument(`The value for ${name}`, json)] as const);
      return withClient({}, async ({ state: states }) => {
        if (flags.carried) return printStream(jsonLines(states.carried(pipeline)));
        const change = { set: Object.fromEntries(set ?? []), drop: flags.drop };
        const state = await (set || flags.drop ? states.change(pipeline, change) : states.get(pipeline));
        if (!state.carried && !Object.keys(state.values).length) say(`Nothing is kept for "${pipeline}".`);
        printJson(state);
      });
    });
}
