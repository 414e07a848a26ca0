import { Option, type Command } from 'commander';
import { FanfoldError } from '../../platform/values/errors';
import type { Json } from '../../platform/values/value';
import { withClient } from './connection';
import { follow } from './follow';
import { command, jsonArgument, repeated, withWorkerFlags, type JsonFlag, type WorkerFlags } from './options';
import { say } from './output';

interface Flags extends JsonFlag, WorkerFlags {
  pipeline?: string;
  setItem?: string[];
  items?: string;
  only?: string[];
  code?: string[];
  unknown?: 'resend' | 'done';
  changed?: 'resend' | 'keep';
}

export function retryCommand(program: Command): void {
  const retry = command(
    program,
    'retry <id>',
    'Run only the items that failed or did not run, and merge the results',
    [
      'retry push-customers-8f3a01c2',
      'retry push-customers-8f3a01c2 --pipeline corrected.yaml',
      'retry push-customers-8f3a01c2 --items rejects.csv',
      `retry push-customers-8f3a01c2 --set-item '17={"id": 18, "email": "a@example.com"}'`,
    ],
  )
    .option('--pipeline <file>', 'a corrected pipeline')
    .option(
      '--set-item <index=json>',
      'a corrected item (repeatable). An inner item: 8.3=<json>. With several loops: <loop>:<index>=<json>',
      repeated,
    )
    .option('--items <file>', 'corrected items: what `items --status failed` wrote, edited')
    .option('--only <index or key>', 'run only this failure (repeatable)', repeated)
    .option('--code <code>', 'run only the failures with this code (repeatable)', repeated)
    .addOption(
      new Option(
        '--unknown <what>',
        'for a step with UNKNOWN_OUTCOME: send it again, or take it as done',
      ).choices(['resend', 'done']),
    )
    .addOption(
      new Option(
        '--changed <what>',
        'for a step with ALREADY_DONE: send it anew, or keep its first result',
      ).choices(['resend', 'keep']),
    )
    .option('--json', 'print the report as JSON');
  withWorkerFlags(retry).action((id: string, flags: Flags) => {
    const setItems = Object.fromEntries((flags.setItem ?? []).map(correctionOf));
    return withClient(flags, async (client, interrupts) => {
      const { pipeline, items, only, code: codes, unknown, changed } = flags;
      const run = await (
        await client.run(id)
      ).retry({ pipeline, setItems, items, only, codes, unknown, changed });
      say(`Run ${run.id}`);
      await follow(run, interrupts, flags);
    });
  });
}

function correctionOf(text: string): [place: string, item: Json] {
  const [, place, json] = /^(.*?\d+)=(.*)$/s.exec(text) ?? [];
  if (!place) throw new FanfoldError('USAGE', `--set-item takes <index>=<json>, not "${text}".`);
  return [place, jsonArgument(`The item given for ${place}`, json)];
}
