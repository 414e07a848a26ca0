import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import type { Client } from '../../sdk/client';
import { withClient, type Interrupts } from './connection';
import { checkFlagsFit, followAny, settingsOf, withDataflowFlags, type DataflowFlags } from './dataflow';
import {
  command,
  inputOptions,
  wholeNumber,
  withInputFlags,
  withWorkerFlags,
  type InputFlags,
  type JsonFlag,
  type WorkerFlags,
} from './options';
import { print, printJson, say } from './output';
import { check } from './validate';
import { realCommand } from './dry-run';

interface Flags extends JsonFlag, WorkerFlags, InputFlags, DataflowFlags {
  id?: string;
  limit?: number;
  dryRun?: boolean;
  continue?: boolean;
  again?: boolean;
  detach?: boolean;
}

export function runCommand(program: Command): void {
  const run = command(program, 'run <file>', 'Run a pipeline, or dataflow-rs workflows', [
    'run pipeline.yaml',
    `run pipeline.yaml --input '{"since": "2026-01-01"}' --json`,
    'run pipeline.yaml --set region=eu --set days=3',
    'run pipeline.yaml --dry-run           # shows what it would send',
    'run pipeline.yaml --limit 10          # a trial on the first items',
    'run pipeline.yaml --continue          # and then the rest',
    'run pipeline.yaml --id nightly-0412   # again after a crash, to resume it',
    'run workflows.json --message message.json --trace --plugin ./handlers.cjs',
  ]);
  run
    .option('--dry-run', 'make the reads, and show the writes without sending them')
    .option('--limit <n>', 'try only the first n items of each outermost loop', wholeNumber)
    .option('--continue', 'go on from the latest run: read the source afresh, and send only the rest')
    .option('--again', 'send everything anew, whatever earlier runs did')
    .option('--id <id>', "the run's id. If that run exists, the command attaches to it");
  withInputFlags(run)
    .option('--detach', "print the run's id and leave it running")
    .option('--json', 'print the report as JSON');
  withDataflowFlags(withWorkerFlags(run)).action(runFile);
}

async function runFile(file: string, flags: Flags, self: Command): Promise<void> {
  const { NotEnabledError, holdsDataflow } = await import('../../sdk/client/validate.js');
  const { formatFinding } = await import('../../language/pipeline/index.js');
  const { id, limit, dryRun, detach, json } = flags;
  const isDataflow = existsSync(file) && holdsDataflow(file);
  const settings = isDataflow ? settingsOf(flags) : undefined;
  const input = inputOptions(flags);
  // A mistake is worth no server. With an id, though, the run may exist, and then the file does not matter.
  const checked = await check(file, flags).catch((error: unknown) => {
    if (id === undefined) throw error;
  });
  if (checked?.enabled) for (const finding of checked.findings) say(formatFinding(finding, file));
  else if (id === undefined) throw new NotEnabledError(checked!.findings, file);

  checkFlagsFit(self, file, isDataflow);

  const start = async (client: Client, interrupts: Interrupts): Promise<void> => {
    const run = settings
      ? await client.startDataflow(file, { ...settings, id, detach })
      : await client.start(file, {
          ...input,
          continue: flags.continue,
          again: flags.again,
          checkLatest: true,
          dryRun,
          id,
          limit,
          detach,
        });
    if (detach) return json ? printJson({ id: run.id, status: (await run.report()).status }) : print(run.id);
    say(`Run ${run.id}`);
    await followAny(run, interrupts, flags);
    if (dryRun && !json) print(`\nTo run it for real: ${realCommand(process.argv.slice(2))}`);
  };
  await withClient(flags, start, { willRun: true });
}
