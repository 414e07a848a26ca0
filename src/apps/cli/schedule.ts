import type { Command } from 'commander';
import { withClient } from './connection';
import {
  command,
  inputOptions,
  pluginOption,
  withInputFlags,
  type InputFlags,
  type JsonFlag,
  type WorkerFlags,
} from './options';
import { print, printJson, say, table } from './output';

interface CreateFlags extends JsonFlag, WorkerFlags, InputFlags {
  cron: string;
  id?: string;
  timezone?: string;
  catchUp: boolean;
}

const CREATE = `schedule create orders.yaml --cron '0 4 * * *' --timezone Europe/Berlin`;
const DELETE = 'schedule delete sync-orders';

export function scheduleCommand(program: Command): void {
  const schedule = command(program, 'schedule', 'Run pipelines on Temporal Schedules', [
    CREATE,
    'schedule list',
    DELETE,
  ]);

  withInputFlags(
    command(schedule, 'create <file>', 'Run the pipeline, as it is now, at these times', [CREATE]),
  )
    .requiredOption('--cron <expression>', `five cron fields, or text such as '@every 10m'`)
    .option('--id <id>', "the schedule's id (default: the pipeline's name)")
    .option('--timezone <name>', 'an IANA time zone (default: UTC)')
    .option('--no-catch-up', 'do not run late for a time that was missed while the server was down')
    .addOption(pluginOption())
    .option('--json', 'print the schedule as JSON')
    .action((file: string, flags: CreateFlags) => {
      const { input, set } = inputOptions(flags);
      return withClient(flags, async (client) => {
        const created = await client.schedules.create(file, { ...flags, input, set });
        if (flags.json) printJson(created);
        else print(`Created the schedule ${created.id}. Its next run: ${created.nextRunAt}.`);
      });
    });

  command(schedule, 'list', 'List the schedules', ['schedule list --json'])
    .option('--json', 'print the list as JSON')
    .action(({ json }: JsonFlag) =>
      withClient({}, async (client) => {
        const schedules = await client.schedules.list();
        const rows = schedules.map(({ id, pipeline, cron, nextRunAt = '' }) => [
          id,
          pipeline,
          cron,
          nextRunAt,
        ]);
        if (json) printJson(schedules);
        else if (!rows.length) say('There are no schedules.');
        else print(table([['ID', 'PIPELINE', 'CRON', 'NEXT RUN'], ...rows]));
      }),
    );

  command(schedule, 'delete <id>', 'Delete a schedule. Its runs stay', [DELETE])
    .option('--json', 'print the id as JSON')
    .action((id: string, { json }: JsonFlag) =>
      withClient({}, async (client) => {
        await client.schedules.delete(id);
        if (json) printJson({ id });
        else say(`Deleted the schedule ${id}.`);
      }),
    );
}
