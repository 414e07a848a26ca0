import type { Command } from 'commander';
import type { TuneOptions } from '../../sdk/client';
import { FanfoldError } from '../../platform/values/errors';
import { withClient } from './connection';
import { command, wholeNumber, type JsonFlag } from './options';
import { printJson, say } from './output';
import { tellIfUnattended } from './questions';

function number(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new FanfoldError('USAGE', `Expected a number such as 20 or 0.5, not "${text}".`);
}

export function tuneCommand(program: Command): void {
  command(program, 'tune <id>', 'Change the limits of a loop while it runs', [
    'tune push-customers-8f3a01c2 --concurrency 64 --rate 200',
    'tune classify-5b20e7a1 --budget 50',
  ])
    .option('--loop <name>', 'the outermost For-Each, if several are open')
    .option('--concurrency <n>', 'the most items in flight', wholeNumber)
    .option('--rate <n>', 'item attempts a second. 0 lifts the limit', number)
    .option('--workers <n>', 'the most workers that share the loop', wholeNumber)
    .option('--budget <n>', 'the limit of its budget. One above what is spent resumes the run', number)
    .option('--json', 'print the report as JSON')
    .action((id: string, { json, ...options }: TuneOptions & JsonFlag) =>
      withClient({}, async (client) => {
        const run = await client.run(id);
        await run.tune(options);
        const report = await run.report();
        if (json) return printJson(report);
        say(`Tuned ${id}.`);
        tellIfUnattended(client, report);
      }),
    );
}
