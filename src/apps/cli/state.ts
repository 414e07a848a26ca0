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
  remembered?: boolean;
  forget?: string[];
  move?: string[];
  forgetLoop?: string[];
}

const CHANGES = ['set', 'drop', 'forget', 'move', 'forgetLoop'];

export function stateCommand(program: Command): void {
  command(program, 'state <pipeline-name>', 'Show or change what a pipeline keeps between runs', [
    'state sync-orders',
    `state sync-orders --set since='"2027-01-01T00:00:00Z"'`,
    'state sync-orders --drop order-17',
    'state sync-contacts --remembered --env production',
  ])
    .option('--set <name=json>', 'change one value (repeatable). Text needs its double quotes', repeated)
    .option('--drop <key>', 'give up on a carried item (repeatable)', repeated)
    .addOption(new Option('--carried', 'list the carried items as JSON Lines').conflicts(CHANGES))
    .addOption(
      new Option('--remembered', 'list the keys of remember and once as JSON Lines').conflicts([
        ...CHANGES,
        'carried',
      ]),
    )
    .option('--forget <key>', 'forget one of those, so that it is new again (repeatable)', repeated)
    .option('--move <old=new>', "give a loop's memory to its new name", repeated)
    .option('--forget-loop <name>', "forget all of a loop's memory", repeated)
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
        if (flags.remembered) return printStream(jsonLines(states.remembered(pipeline)));
        const moves = [
          ...(flags.move ?? []).map(setting),
          ...(flags.forgetLoop ?? []).map((loop) => [loop, null] as const),
        ];
        const move = moves.length ? Object.fromEntries<string | null>(moves) : undefined;
        const change = { set: Object.fromEntries(set ?? []), drop: flags.drop, forget: flags.forget, move };
        const isChange = CHANGES.some((flag) => flag in flags);
        const state = await (isChange ? states.change(pipeline, change) : states.get(pipeline));
        if (!isChange && !state.carried && !Object.keys(state.values).length)
          say(`"${pipeline}" has no state. --remembered lists what its loops remember.`);
        printJson(state);
      });
    });
}
