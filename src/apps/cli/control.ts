import type { Command } from 'commander';
import type { Run } from '../../sdk/client';
import type { DataflowRun } from '../../sdk/client/dataflow';
import { withClient } from './connection';
import { followAny } from './dataflow';
import { EXIT } from './exit';
import { command, withWorkerFlags, type JsonFlag, type WorkerFlags } from './options';
import { printJson, quoted, say } from './output';
import { budgetLines } from './questions';

type Flags = JsonFlag & WorkerFlags;

async function confirm(run: Run | DataflowRun, message: string, { json }: JsonFlag): Promise<void> {
  if (json) printJson(await run.report());
  else say(message);
}

export function stopCommand(program: Command): void {
  const stop = command(program, 'stop <id>', 'Stop a run, keeping the items that have finished', [
    'stop push-customers-8f3a01c2',
  ]);
  withWorkerFlags(stop.option('--json', 'print the report as JSON')).action((id: string, flags: Flags) =>
    withClient(flags, async (client, interrupts) => {
      const run = await client.anyRun(id);
      await run.stop();
      if (!(await run.pickUp())) return confirm(run, `Stopping ${id}.`, flags);
      say(`The command that ran ${id} is gone, so this one winds it up.`);
      await followAny(run, interrupts, flags);
      process.exitCode = EXIT.completed;
    }),
  );
}

export function pauseCommand(program: Command): void {
  command(program, 'pause <id>', 'Start no more items, and interrupt none', ['pause push-customers-8f3a01c2'])
    .option('--json', 'print the report as JSON')
    .action((id: string, flags: JsonFlag) =>
      withClient({}, async (client) => {
        const run = await client.anyRun(id);
        await run.pause();
        await confirm(run, `Paused. To go on: fanfold resume ${quoted(id)}`, flags);
      }),
    );
}

export function resumeCommand(program: Command): void {
  const resume = command(
    program,
    'resume <id>',
    'Go on after a pause, or pick up an embedded run whose command died',
    ['resume push-customers-8f3a01c2'],
  );
  withWorkerFlags(resume.option('--json', 'print the report as JSON')).action((id: string, flags: Flags) =>
    withClient(flags, async (client, interrupts) => {
      const run = await client.anyRun(id);
      await run.resume();
      if (await run.pickUp()) return followAny(run, interrupts, flags);
      const report = await run.report();
      // Only a higher budget ends such a pause.
      const held = 'nodes' in report ? budgetLines(report) : [];
      if (flags.json) printJson(report);
      else say(held.join('\n') || `Resumed ${id}.`);
    }),
  );
}
