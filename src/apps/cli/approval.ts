import type { Command } from 'commander';
import type { Run } from '../../sdk/client';
import { withClient } from './connection';
import { command, jsonArgument, type JsonFlag } from './options';
import { printJson, say } from './output';
import { tellIfUnattended } from './questions';

interface Flags extends JsonFlag {
  node?: string;
  input?: string;
  reason?: string;
}

function withAnswerFlags(to: Command): Command {
  return to
    .option('--node <name>', 'which approval is meant (default: the one that the report shows)')
    .option('--json', 'print the report as JSON');
}

function answer(id: string, flags: Flags, verb: string, give: (run: Run) => Promise<string>): Promise<void> {
  return withClient({}, async (client) => {
    const run = await client.run(id);
    const node = await give(run);
    const report = await run.report();
    if (flags.json) return printJson(report);
    say(`${verb} "${node}".`);
    tellIfUnattended(client, report);
  });
}

export function approveCommand(program: Command): void {
  const approve = command(program, 'approve <id>', 'Let a run that waits at an approval go on', [
    'approve billing-8f3a01c2',
    `approve billing-8f3a01c2 --input '{"by": "finance"}'`,
  ]).option('--input <json or @file>', "the approval's result (default: null)");
  withAnswerFlags(approve).action((id: string, flags: Flags) => {
    const input = flags.input === undefined ? undefined : jsonArgument('--input', flags.input);
    return answer(id, flags, 'Approved', (run) => run.approve({ node: flags.node, input }));
  });
}

export function rejectCommand(program: Command): void {
  const reject = command(program, 'reject <id>', 'Fail the approval that a run waits at', [
    `reject billing-8f3a01c2 --reason 'the total is too high'`,
  ]).option('--reason <text>', "it becomes part of the approval's error");
  withAnswerFlags(reject).action((id: string, flags: Flags) =>
    answer(id, flags, 'Rejected', (run) => run.reject({ node: flags.node, reason: flags.reason })),
  );
}
