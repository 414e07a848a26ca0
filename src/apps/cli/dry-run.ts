import { isObject } from '../../platform/values/collection';
import type { Json, JsonObject } from '../../platform/values/value';
import type { NodeCalls, Run, RunReport } from '../../sdk/client';
import { count, quoted } from './output';

const MOST_LINES = 24;
const LONGEST_LINE = 200;
const LONGEST_COMPACT = 72;
/** Every request has these. */
const USUAL_HEADERS = ['user-agent', 'accept-encoding', 'idempotency-key'];

function valueLines(value: Json): string[] {
  if (typeof value === 'string') return value.trimEnd().split('\n');
  const compact = JSON.stringify(value);
  return compact.length <= LONGEST_COMPACT ? [compact] : JSON.stringify(value, null, 2).split('\n');
}

function fieldLines(fields: [string, Json][]): string[] {
  return fields.flatMap(([name, value]) =>
    valueLines(value).map((line, at) => (at ? `  ${line}` : `${name}: ${line}`)),
  );
}

function requestLines({ sent: _, ...request }: JsonObject): string[] {
  const { method, url, headers, body } = request;
  const lines =
    typeof method === 'string' && typeof url === 'string' && isObject(headers)
      ? [
          `${method} ${url}`,
          ...fieldLines(
            Object.entries(headers as JsonObject).filter(([name]) => !USUAL_HEADERS.includes(name)),
          ),
          ...((body ?? null) === null ? [] : valueLines(body)),
        ]
      : fieldLines(Object.entries(request));
  const rest = lines.length > MOST_LINES ? [`… and ${count(lines.length - MOST_LINES, 'more line')}`] : [];
  return [...lines.slice(0, MOST_LINES), ...rest].map(
    (line) => `    ${line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line}`,
  );
}

function callLines({ node, reads, held, isCommit, first }: NodeCalls): string[] {
  const parts = [
    held !== undefined &&
      (isCommit ? `would commit ${count(held, 'row')}` : `would make ${count(held, 'call')}`),
    reads && `made ${count(reads, 'read')}`,
  ];
  const heading = `${node} ${parts.filter(Boolean).join(', and ')}`;
  if (!first) return [`${heading}.`];
  return [`${heading}${(held ?? reads) > 1 ? '. The first' : ''}:`, ...requestLines(first)];
}

function changeLines({ nodes }: RunReport): string[] {
  return Object.entries(nodes).flatMap(([name, { items }]) => {
    const { added, changed, removed, unchanged } = items ?? {};
    if ((added ?? changed ?? removed ?? unchanged) === undefined) return [];
    const [toAdd, toChange, toRemove, same] = [added, changed, removed, unchanged].map((number = 0) =>
      count(number),
    );
    return `${name} would have ${toAdd} added, ${toChange} changed and ${toRemove} removed, and leave ${same} unchanged.`;
  });
}

function doubtLines({ nodes, status }: RunReport, calls: NodeCalls[]): string[] {
  const ended = Object.entries(nodes).flatMap(([name, { dryRun, count: ran }]) =>
    dryRun?.ended
      ? `${ran === undefined ? 'The run' : count(dryRun.ended, 'item')} ended at ${name}: ${dryRun.reason}.`
      : [],
  );
  const mayMissAWrite = status !== 'completed' && calls.some(({ held }) => held !== undefined);
  return [
    ...ended,
    ...(ended.length ? ['The real run goes on from there, and so may send more than is shown.'] : []),
    ...(mayMissAWrite
      ? ['A read does not see the writes that were held back, and may have failed for that.']
      : []),
  ];
}

/** What a person reads before saying yes. */
export async function dryRunSummary(run: Run, report: RunReport): Promise<string> {
  const calls = await run.calls();
  const blocks = [
    ['This was a dry run: nothing was written.'],
    ...calls.map(callLines),
    changeLines(report),
    doubtLines(report, calls),
  ];
  return blocks
    .filter(({ length }) => length)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

/** The command that was given, without what made it a dry run. Its id is taken now. */
export function realCommand(args: string[]): string {
  const isDropped = (arg: string, at: number): boolean =>
    /^--(dry-run$|id$|id=)/.test(arg) || args[at - 1] === '--id';
  return ['fanfold', ...args.filter((arg, at) => !isDropped(arg, at)).map(quoted)].join(' ');
}
