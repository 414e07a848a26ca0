import type { NodeReport, RunReport, RunSummary } from '../client';
import { formatDuration } from '../values/duration';
import { isObject } from '../values/collection';
import type { JsonObject } from '../values/value';
import { count, quoted, table } from './output';
import { questionLines } from './questions';

const MOST_OUTPUT_LINES = 20;
const LONGEST_LINE = 160;
const ERRORS_SHOWN = 5;

export function duration(ms: number | undefined): string {
  if (ms === undefined) return '';
  const step = ms < 1000 ? 1 : ms < 60_000 ? 100 : 1000;
  return formatDuration(Math.round(ms / step) * step);
}

function cut(line: string): string {
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}

function detailOf({ status, items, dispatch, count: ran, failedCount }: NodeReport): string {
  if (!items) return ran ? `${count(ran)}x${failedCount ? `, ${count(failedCount)} failed` : ''}` : '';
  const { total, succeeded, failed } = items;
  const left = total - succeeded - failed;
  const parts = [
    `${count(succeeded)} succeeded`,
    failed && `${count(failed)} failed`,
    left && `${count(left)} ${status === 'running' ? 'to go' : 'not run'}`,
  ];
  return `${count(total, 'item')}: ${parts.filter(Boolean).join(', ')} (${dispatch})`;
}

/** The first errors of a LoopResult. */
function itemErrors({ output }: NodeReport): string[] {
  const { errors, errorCount } = (isObject(output) ? output : {}) as {
    errors?: JsonObject[];
    errorCount?: number;
  };
  if (!Array.isArray(errors) || !errorCount) return [];
  const lines = errors
    .slice(0, ERRORS_SHOWN)
    .map((entry) => cut(`  item ${entry.index as number}: ${entry.error as string}`));
  return errorCount > lines.length ? [...lines, `  and ${count(errorCount - lines.length)} more`] : lines;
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

/** A report for a person. */
export function summaryOf(report: RunReport): string {
  const { id, durationMs, error, output } = report;
  const nodes = Object.entries(report.nodes);
  const rows = nodes.map(([name, node]) => [
    name,
    node.status,
    node.reused ? 'reused' : duration(node.durationMs),
    detailOf(node),
  ]);
  const blocks = [
    [`${id}: ${statusText(report)}${durationMs === undefined ? '' : ` after ${duration(durationMs)}`}`],
    [table(rows, '  ')],
    nodes.flatMap(([, node]) => (node.count === undefined ? itemErrors(node) : [])),
    nodes.flatMap(([name, node]) =>
      node.error && !error?.endsWith(node.error) ? [`${name}: ${node.error}`] : [],
    ),
    report.waitingFor ? questionLines(id, report.waitingFor) : [],
    report.stateCommitted === undefined
      ? []
      : [`The state was ${report.stateCommitted ? '' : 'not '}committed.`],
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
export function hintsFor({ id, nodes }: RunReport): string[] {
  const [name, node] =
    Object.entries(nodes).find(([, { items }]) => items && items.succeeded < items.total) ?? [];
  if (!name) {
    const [inner] = Object.entries(nodes).find(([, { failedCount }]) => failedCount) ?? [];
    return inner
      ? [`See the failed items: fanfold items ${quoted(id)} ${quoted(inner)} --status failed`]
      : [];
  }
  const failed = node!.items!.failed
    ? [`See the failed items:  fanfold items ${quoted(id)} ${quoted(name)} --status failed`]
    : [];
  return [...failed, `Run only what is left: fanfold retry ${quoted(id)}`];
}
