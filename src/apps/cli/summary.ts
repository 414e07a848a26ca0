import type { ErrorGroup, NodeReport, Run, RunReport, RunSummary } from '../../sdk/client';
import { formatDuration } from '../../platform/values/duration';
import { isObject } from '../../platform/values/collection';
import { ALREADY_DONE, UNKNOWN_OUTCOME } from '../../platform/values/errors';
import { count, quoted, table } from './output';
import { describeSecrets } from '../../platform/values/secret-names';
import { budgetLines, questionLines, waitingText } from './questions';

const MOST_OUTPUT_LINES = 20;
const LONGEST_LINE = 160;
const CAUSES_SHOWN = 5;

export function duration(ms: number | undefined): string {
  if (ms === undefined) return '';
  const step = ms < 1000 ? 1 : ms < 60_000 ? 100 : 1000;
  return formatDuration(Math.round(ms / step) * step);
}

function cut(line: string): string {
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}

function detailOf({ status, items, dispatch, count: ran, failedCount, spent }: NodeReport): string {
  if (!items) {
    if (!ran) return '';
    // Such a node may have been skipped for most items, so "10 of 10" would mislead.
    if (failedCount === ran) return `${count(ran, 'item')} failed here`;
    return `${count(ran)}x${failedCount ? `, ${count(failedCount)} failed` : ''}`;
  }
  const { total, succeeded, failed, skipped, interrupted = 0, afterStop = 0, resent } = items;
  const left = unfinished(items) - interrupted - afterStop;
  const parts = [
    `${count(succeeded)} succeeded`,
    failed && `${count(failed)} failed`,
    skipped && `${count(skipped)} skipped`,
    interrupted && `${count(interrupted)} interrupted`,
    left && `${count(left)} ${status === 'running' ? 'to go' : 'not run'}`,
    afterStop && `${count(afterStop)} ran past the stop`,
    resent && `${count(resent)} resent`,
  ];
  const cost = spent === undefined ? '' : `, costing ${count(spent)}`;
  const changes = (['added', 'changed', 'unchanged', 'removed'] as const).flatMap((change) =>
    items[change] ? `${count(items[change])} ${change}` : [],
  );
  const changed = changes.length ? `; ${changes.join(', ')}` : '';
  return `${count(total, 'item')}: ${parts.filter(Boolean).join(', ')}${cost}${changed} (${dispatch})`;
}

function unfinished({ total, succeeded, failed, skipped = 0 }: NonNullable<NodeReport['items']>): number {
  return total - succeeded - failed - skipped;
}

function causeLines(id: string, causes: ErrorGroup[]): string[] {
  if (!causes.length) return [];
  const rows = causes
    .slice(0, CAUSES_SHOWN)
    .map(({ count: times, node, code, firstIndex, firstPath = [firstIndex], example }) => [
      `${count(times)}x`,
      node,
      code,
      `${times > 1 ? 'first ' : ''}item ${firstPath.join('.')}: ${example}`,
    ]);
  const others = causes.length - rows.length;
  return [
    'Failures by cause:',
    ...table(rows, '  ').split('\n').map(cut),
    ...(others ? [`  and ${count(others, 'more cause')}: fanfold errors ${quoted(id)}`] : []),
  ];
}

function resentLines({ id, nodes }: RunReport): string[] {
  return Object.entries(nodes).flatMap(([name, { resent, items }]) => {
    if (!resent) return [];
    if (!items) return `${name} was sent again, and may have taken effect twice.`;
    const list = `fanfold items ${quoted(id)} ${quoted(name)} --resent`;
    return `${count(items.resent!, 'item')} had a write sent again, which may have taken effect twice: ${list}`;
  });
}

function heldBackLines({ nodes }: RunReport): string[] {
  return Object.entries(nodes).flatMap(([name, { reason, status }]) =>
    reason
      ? `${name} was skipped${status === 'skipped' ? '' : ' for some items'}, since it writes and ${reason}.`
      : [],
  );
}

function stateLines({ stateCommitted, status, trial, dryRun, warnings }: RunReport): string[] {
  if (stateCommitted) return ['The state was committed.'];
  // A run that had no error says why in its warnings, if it had anything to commit.
  const reason =
    (dryRun && 'this was a dry run') ||
    (trial && 'this was a trial') ||
    (status === 'completed' && !warnings && 'the pipeline sets none') ||
    (status !== 'completed' && 'the run left something undone. The next one goes on from it');
  return stateCommitted === false && reason ? [`The state was not committed, since ${reason}.`] : [];
}

function outputLines(output: RunReport['output']): string[] {
  const compact = JSON.stringify(output);
  if (compact.length <= LONGEST_LINE / 2) return [`Output: ${compact}`];
  const lines = JSON.stringify(output, null, 2).split('\n');
  const rest =
    lines.length > MOST_OUTPUT_LINES
      ? [`… and ${count(lines.length - MOST_OUTPUT_LINES, 'more line')}. --json gives all.`]
      : [];
  return ['Output:', ...lines.slice(0, MOST_OUTPUT_LINES).map(cut), ...rest];
}

/** A LoopResult without results says no more than the table does. */
function isOnlyCounts(output: RunReport['output']): boolean {
  return isObject(output) && output.results === null && 'successCount' in output;
}

export function statusText({
  status,
  paused,
  pausedBy,
  noWorker,
}: Pick<RunSummary, 'status' | 'paused' | 'pausedBy' | 'noWorker'>): string {
  return `${paused ? 'paused' : status}${pausedBy ? ` by its ${pausedBy}` : ''}${noWorker ? ', no worker' : ''}`;
}

export async function causesOf(run: Run, { nodes }: RunReport): Promise<ErrorGroup[]> {
  const hasFailures = Object.values(nodes).some(({ items, failedCount }) => items?.failed || failedCount);
  // A run that failed for its store must still get its summary.
  return hasFailures ? run.errors().catch(() => []) : [];
}

/** A report for a person. */
export function summaryOf(report: RunReport, causes: ErrorGroup[]): string {
  const { id, durationMs, error, output } = report;
  const nodes = Object.entries(report.nodes);
  const isExplained = (name: string, node: NodeReport): boolean =>
    error?.endsWith(node.error!) ||
    (node.error!.startsWith('Failed for') && causes.some((cause) => cause.node === name));
  const rows = nodes.map(([name, node]) => [
    name,
    node.status,
    node.reused ? 'reused' : duration(node.durationMs),
    detailOf(node),
  ]);
  const blocks = [
    [
      `${id}${report.dryRun ? ' (a dry run)' : report.trial ? ' (a trial)' : ''}: ${statusText(report)}${durationMs === undefined ? '' : ` after ${duration(durationMs)}`}`,
    ],
    [table(rows, '  ')],
    causeLines(id, causes),
    resentLines(report),
    heldBackLines(report),
    report.trialFolder ? [`A trial replaces no file. What it writes goes to ${report.trialFolder}`] : [],
    report.missingSecrets
      ? [`It waits for a worker that has ${describeSecrets(report.missingSecrets)}.`]
      : [],
    nodes.flatMap(([name, node]) =>
      node.error && !isExplained(name, node) ? [`${name}: ${node.error}`] : [],
    ),
    nodes.flatMap(([name, { output: result }]) =>
      isObject(result) &&
      'successCount' in result &&
      typeof result.stopReason === 'string' &&
      !error?.endsWith(result.stopReason)
        ? [`${name}: the loop ended early: ${result.stopReason}`]
        : [],
    ),
    report.waitingFor ? questionLines(id, report.waitingFor) : [],
    report.waitingForRun ? [`It waits for the run ${report.waitingForRun}, whose turn it is.`] : [],
    budgetLines(report),
    report.waiting ? [`It is ${waitingText(report.waiting)}.`] : [],
    stateLines(report),
    (report.warnings ?? []).map(({ node, message }) => `Warning: ${node}: ${message}`),
    error ? [`Error: ${error}`] : [],
    output === null || isOnlyCounts(output) ? [] : outputLines(output),
  ];
  return blocks
    .map((lines) => lines.join('\n'))
    .filter(Boolean)
    .join('\n\n');
}

/** What to try after a run that left items undone. */
export function hintsFor({ id, nodes, trial }: RunReport, causes: ErrorGroup[]): string[] {
  const entries = Object.entries(nodes);
  const loop = entries.find(([, { items }]) => items && (items.failed || unfinished(items)));
  // A loop inside another has a count, and no items of its own in the report.
  const inner = entries.findLast(
    ([, { dispatch, items, status }]) => dispatch && !items && status === 'completed_with_errors',
  );
  const [name] = loop?.[1].items!.failed ? loop : (inner ?? []);
  const retry = `fanfold retry ${quoted(id)}`;
  const unknown = causes.filter(({ code }) => code === UNKNOWN_OUTCOME);
  const areAllUnknown = unknown.length > 0 && unknown.length === causes.length;
  const isWorthRetrying = (loop && unfinished(loop[1].items!)) || (name && !areAllUnknown);
  return [
    ...(name ? [`See the failed items:  fanfold items ${quoted(id)} ${quoted(name)} --status failed`] : []),
    ...(isWorthRetrying ? [`Run only what is left: ${retry}`] : []),
    ...(trial ? ['Run the rest: the same command, with --continue in place of --limit'] : []),
    ...(unknown.length
      ? [
          `Once you know whether those of unknown outcome took effect: ${retry} --unknown done, or --unknown resend`,
        ]
      : []),
    ...(causes.some(({ code }) => code === ALREADY_DONE)
      ? [
          `For the writes that had succeeded with another request: ${retry} --changed resend, or --changed keep`,
        ]
      : []),
  ];
}
