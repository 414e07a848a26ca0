import type { Command } from 'commander';
import type { Run } from '../../sdk/client';
import { withClient } from './connection';
import { dataflowSummary } from './dataflow';
import { command, type JsonFlag } from './options';
import { print, printJson, quoted, say } from './output';
import { causesOf, summaryOf } from './summary';
import { dryRunSummary } from './dry-run';

export function showCommand(program: Command): void {
  command(program, 'show <id>', "Show a run's report", [
    'show push-customers-8f3a01c2',
    'show push-customers-8f3a01c2 --json',
  ])
    .option('--json', 'print the report as JSON')
    .action((id: string, { json }: JsonFlag) =>
      withClient({}, async (client) => {
        const run = await client.anyRun(id);
        const report = await run.report();
        if (json) printJson(report);
        else
          print(
            'nodes' in report
              ? summaryOf(report, await causesOf(run as Run, report))
              : dataflowSummary(report),
          );
        if (!json && 'nodes' in report && report.dryRun && report.status !== 'running')
          print(`\n${await dryRunSummary(run as Run, report)}`);
        if (report.noWorker && !json)
          say(
            client.temporalUiUrl
              ? `To go on: fanfold resume ${quoted(id)}`
              : 'It waits until "fanfold worker" is started.',
          );
      }),
    );
}
