import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Run } from '../../sdk/client';
import type { DataflowOptions, DataflowRun } from '../../sdk/client/dataflow';
import type {
  Change,
  ExecutionStep,
  ExecutionTrace,
  OperatorFamily,
  TraceOptions,
} from '../../formats/dataflow';
import type { DataflowReport } from '../../formats/dataflow/protocol';
import { FanfoldError } from '../../platform/values/errors';
import type { Json } from '../../platform/values/value';
import type { Interrupts } from './connection';
import { EXIT } from './exit';
import { follow, stopOnInterrupt } from './follow';
import { jsonArgument, repeated, wholeNumber, type JsonFlag } from './options';
import { count, print, printJson, quoted, table } from './output';
import { statusText } from './summary';

const MOST_STEPS = 500;
const MOST_CHANGES = 20;
const MOST_ERRORS = 20;
const MOST_DATA_LINES = 200;
const LONGEST_VALUE = 48;

export interface DataflowFlags extends JsonFlag {
  message?: string;
  channel?: string;
  routingBucket?: number;
  audit?: 'all' | 'none' | number;
  operatorFamilies?: OperatorFamily[];
  captureChanges?: boolean;
  trace?: boolean;
  traceChanges?: boolean;
  traceTimings?: boolean;
  snapshots?: boolean;
  mappingContexts?: boolean;
  maxSnapshotBytes?: number;
  redact?: string[];
  snapshotAuditTrail?: TraceOptions['snapshot_audit_trail'];
}

function auditMode(text: string): DataflowFlags['audit'] {
  if (text === 'all' || text === 'none') return text;
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be all, none or a number of entries.');
}

/** The names are checked with the other settings. */
export function familiesOption(): Option {
  return new Option(
    '--operator-families <names|none>',
    'for dataflow-rs workflows: the only extra operators, such as ext-string,datetime (default: all)',
  ).argParser((text) => (text === 'none' ? [] : text.split(',').map((name) => name.trim())));
}

function dataflowOptions(): Option[] {
  const tracing = [
    new Option('--trace-changes', "add each task's own changes to its step"),
    new Option('--trace-timings', 'trace only timings and changes'),
    new Option('--no-snapshots', 'leave the message out of each step'),
    new Option('--no-mapping-contexts', 'leave out the context before each mapping'),
    new Option(
      '--max-snapshot-bytes <n>',
      'the budget for all snapshots, or 0 for no limit (default: 64 MiB)',
    ).argParser(wholeNumber),
    new Option('--redact <path>', 'show this context path as null in snapshots (repeatable)').argParser(
      repeated,
    ),
    new Option('--snapshot-audit-trail <scope>', 'how much of it a snapshot has').choices([
      'full',
      'own',
      'none',
    ]),
  ];
  return [
    new Option('--message <file>', 'JSON with payload, data, metadata and temp_data, each optional'),
    new Option('--channel <name>', "run only this channel's active workflows"),
    new Option('--routing-bucket <n>', 'the bucket, 0 to 99, that rollouts are checked against').argParser(
      wholeNumber,
    ),
    new Option('--audit <all|none|n>', 'the audit entries to keep: all, none or the last n').argParser(
      auditMode,
    ),
    familiesOption(),
    new Option('--no-capture-changes', 'keep audit entries without their changes'),
    new Option('--trace', 'record every step. The flags below imply it'),
    ...tracing.map((option) => option.implies({ trace: true })),
  ];
}

export function withDataflowFlags(to: Command): Command {
  for (const option of dataflowOptions()) to.addOption(option.helpGroup('For dataflow-rs workflows:'));
  return to;
}

/** A flag that is for the other kind of file would otherwise be dropped without a word. */
export function checkFlagsFit(command: Command, file: string, isDataflow: boolean): void {
  const unfit = isDataflow
    ? ['--input', '--set', '--limit', '--dry-run', '--continue', '--again'].map((flag) => new Option(flag))
    : dataflowOptions();
  const given = unfit.find((option) => command.getOptionValueSource(option.attributeName()) === 'cli');
  if (!given) return;
  const reason = isDataflow
    ? `is for pipelines, and ${file} holds dataflow workflows. They take --message <file>`
    : `is for dataflow workflows, and ${file} has none: a workflow has "tasks"`;
  throw new FanfoldError('USAGE', `${given.long} ${reason}.`);
}

export function settingsOf(flags: DataflowFlags): DataflowOptions {
  const { message, traceTimings = false } = flags;
  const trace: Partial<TraceOptions> = {
    snapshots: flags.snapshots && !traceTimings,
    mapping_contexts: flags.mappingContexts && !traceTimings,
    // The table is made from them.
    changes: flags.traceChanges || traceTimings || !flags.json,
    max_snapshot_bytes: flags.maxSnapshotBytes,
    redact_paths: flags.redact,
    snapshot_audit_trail: flags.snapshotAuditTrail,
  };
  return {
    message:
      message === undefined
        ? undefined
        : (jsonArgument('--message', `@${message.replace(/^@/, '')}`, 'plain') as DataflowOptions['message']),
    channel: flags.channel,
    routing_bucket: flags.routingBucket,
    audit: flags.audit,
    operator_families: flags.operatorFamilies,
    capture_changes: flags.captureChanges,
    trace: flags.trace && trace,
  };
}

/** Stays with a run of either kind until it ends, prints its report, and sets the exit status by it. */
export async function followAny(
  run: Run | DataflowRun,
  interrupts: Interrupts,
  { json }: JsonFlag,
): Promise<void> {
  if ('watch' in run) return follow(run, interrupts, { json });
  stopOnInterrupt(run, interrupts);
  const report = await run.result();
  if (report.code === 'INVALID' && !report.message) throw new FanfoldError('INVALID', report.error!);
  process.exitCode = EXIT[report.status];
  if (json) printJson(report);
  else print(dataflowSummary(report));
}

function brief(value: Json): string {
  const text = JSON.stringify(value);
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE - 1)}…` : text;
}

function changeText({ path, old_value, new_value, removed }: Change): string {
  if (removed) return `${path} removed (was ${brief(old_value)})`;
  return `${path} = ${brief(new_value)}${old_value === null ? '' : ` (was ${brief(old_value)})`}`;
}

/** The first so many, and a line that counts the rest. */
function firstOf<T, Line>(
  all: T[],
  most: number,
  lines: (each: T) => Line[],
  rest: (text: string) => Line,
): Line[] {
  const shown = all.slice(0, most).flatMap(lines);
  return all.length > most ? [...shown, rest(`… and ${count(all.length - most)} more`)] : shown;
}

function stepRows(step: ExecutionStep): string[][] {
  const { workflow_id, task_id, result, duration_us, loop_counter, element_index, changes } = step;
  const task = `${task_id ?? '(all)'}${loop_counter === undefined ? '' : ` #${loop_counter}`}${element_index === undefined ? '' : ` [${element_index}]`}`;
  const time = duration_us === undefined ? '' : `${(duration_us / 1000).toFixed(2)} ms`;
  const [first = changes ? '(none)' : '', ...more] = firstOf(
    changes ?? [],
    MOST_CHANGES,
    (change) => [changeText(change)],
    String,
  );
  return [[workflow_id, task, result, time, first], ...more.map((change) => ['', '', '', '', change])];
}

function traceTable({ steps }: ExecutionTrace): string {
  const rows = firstOf(steps, MOST_STEPS, stepRows, (text) => ['', '', '', '', `${text} steps`]);
  return table([['Workflow', 'Task', 'Result', 'Time', 'Changes'], ...rows]);
}

/** A report for people. `--json` has all that this leaves out. */
export function dataflowSummary(report: DataflowReport): string {
  const { id, error, message, trace } = report;
  const parts = trace ? [traceTable(trace)] : [];
  if (message) {
    const lines = JSON.stringify(message.context.data ?? null, null, 2).split('\n');
    const rest = (text: string): string => `${text} lines: fanfold show ${quoted(id)} --json`;
    parts.push(`data: ${firstOf(lines, MOST_DATA_LINES, (line) => [line], rest).join('\n')}`);
  }
  if (message?.errors.length) {
    const rows = firstOf(
      message.errors,
      MOST_ERRORS,
      ({ code, message, element_index }) => [
        [code, `${element_index === undefined ? '' : `[${element_index}] `}${message}`],
      ],
      (text) => ['', text],
    );
    parts.push(`${count(message.errors.length, 'error')}:\n${table(rows, '  ')}`);
  }
  return [...parts, `${id}: ${statusText(report)}${error ? `. ${error}` : ''}`].join('\n\n');
}
