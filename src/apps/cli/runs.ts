import { Option, type Command } from 'commander';
import type { RunFilter, RunSummary } from '../../sdk/client';
import { withClient } from './connection';
import { command, wholeNumber, type JsonFlag } from './options';
import { count, print, printJson, say, table } from './output';
import { duration, statusText } from './summary';

const STATUSES = ['running', 'completed', 'completed_with_errors', 'failed', 'cancelled'];

export function runsCommand(program: Command): void {
  command(program, 'runs', 'List runs', ['runs', 'runs --pipeline push-customers --status failed --json'])
    .option('--pipeline <name>', 'only the runs of this pipeline')
    .addOption(new Option('--status <status>', 'only the runs with this status').choices(STATUSES))
    .option('--limit <n>', 'the most runs to list (default: 100)', wholeNumber)
    .option('--json', 'print the list as JSON')
    .action(({ json, ...filter }: JsonFlag & RunFilter) =>
      withClient({}, async (client) => {
        const runs = await client.runs(filter);
        if (json) printJson(runs);
        else if (!runs.length) say('There are no such runs.');
        else
          print(
            table([
              ['ID', 'PIPELINE', 'STATUS', 'STARTED', 'TOOK', 'ITEMS', 'SUCCEEDED', 'FAILED'],
              ...runs.map(rowOf),
            ]),
          );
      }),
    );
}

function rowOf(run: RunSummary): string[] {
  const { id, pipeline, startedAt, durationMs, items } = run;
  const counts = items ? [items.total, items.succeeded, items.failed].map((number) => count(number)) : [];
  return [
    id,
    pipeline,
    `${statusText(run)}${run.dryRun ? ' (dry run)' : ''}`,
    startedAt.replace(/\.\d+/, ''),
    duration(durationMs),
    ...counts,
  ];
}
